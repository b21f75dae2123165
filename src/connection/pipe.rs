//! The task that owns a socket: it writes frames in order and matches replies to them.

use std::collections::VecDeque;
use std::io::{self, IoSlice};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use bytes::{BufMut, Bytes};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Socket, tls};
use crate::buffer::BufferPool;
use crate::record::MAX_BATCH_BYTES;
use crate::{Code, Error, Result};

/// A fetch returns its first batch whole, whatever was asked for.
const MAX_FRAME_BYTES: usize = MAX_BATCH_BYTES + (4 << 20);
/// How much of a frame's claimed length is allocated before its bytes arrive.
const TRUSTED_FRAME_BYTES: usize = 8 << 20;
const QUEUED_REQUESTS: usize = 32;

struct Request {
    correlation_id: i32,
    pieces: Vec<Bytes>,
    reply: oneshot::Sender<Bytes>,
}

struct Status {
    last_traffic: Mutex<Instant>,
    closed: AtomicBool,
    failure: OnceLock<Error>,
}

type Awaited = Mutex<VecDeque<(i32, oneshot::Sender<Bytes>)>>;

pub struct Pipe {
    requests: mpsc::Sender<Request>,
    status: Arc<Status>,
    owner: AbortOnDropHandle<()>,
}

impl Pipe {
    pub fn new(socket: Box<dyn Socket>, pool: BufferPool) -> Self {
        let (requests, mut queue) = mpsc::channel(QUEUED_REQUESTS);
        let status =
            Arc::new(Status { last_traffic: Instant::now().into(), closed: false.into(), failure: OnceLock::new() });
        let shared = status.clone();
        let owner = tokio::spawn(async move {
            let (reader, writer) = tokio::io::split(socket);
            let awaited = Awaited::default();
            let outcome = tokio::select! {
                biased;
                outcome = write_requests(writer, &mut queue, &awaited, &shared) => outcome,
                outcome = read_replies(reader, &awaited, &pool, &shared) => outcome,
            };
            // Set while `awaited` and `queue` still live, so that whoever loses a reply finds the reason.
            if let Err(error) = outcome {
                shared.failure.get_or_init(|| error);
            }
        });
        Self { requests, status, owner: AbortOnDropHandle::new(owner) }
    }

    pub fn is_open(&self) -> bool {
        !self.requests.is_closed() && !self.status.closed.load(Ordering::Relaxed)
    }

    pub fn close(&self) {
        self.status.closed.store(true, Ordering::Relaxed);
        self.owner.abort();
    }

    /// When bytes last moved, in either direction.
    pub fn last_traffic(&self) -> Instant {
        *self.status.last_traffic.lock()
    }

    pub async fn exchange(&self, correlation_id: i32, pieces: Vec<Bytes>) -> Result<Bytes> {
        let (reply, answer) = oneshot::channel();
        let failure =
            || self.status.failure.get().cloned().unwrap_or_else(|| lost(io::ErrorKind::UnexpectedEof.into()));
        self.requests.send(Request { correlation_id, pieces, reply }).await.map_err(|_| failure())?;
        answer.await.map_err(|_| failure())
    }
}

fn lost(cause: io::Error) -> Error {
    if let Some(error) = tls::rejection(&cause) {
        return error;
    }
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => Error::transient(Code::Disconnected, "the connection was closed"),
        _ => Error::transient(Code::Disconnected, format!("the connection was lost: {cause}")),
    }
}

async fn write_requests(
    mut socket: impl AsyncWrite + Unpin,
    queue: &mut mpsc::Receiver<Request>,
    awaited: &Awaited,
    status: &Status,
) -> Result<()> {
    while let Some(request) = queue.recv().await {
        awaited.lock().push_back((request.correlation_id, request.reply));
        let mut slices: Vec<_> = request.pieces.iter().map(|piece| IoSlice::new(piece)).collect();
        let mut unwritten = &mut slices[..];
        while !unwritten.is_empty() {
            match socket.write_vectored(unwritten).await.map_err(lost)? {
                0 => return Err(lost(io::ErrorKind::WriteZero.into())),
                written => IoSlice::advance_slices(&mut unwritten, written),
            }
            *status.last_traffic.lock() = Instant::now();
        }
        socket.flush().await.map_err(lost)?;
    }
    Ok(())
}

async fn read_replies(
    mut socket: impl AsyncRead + Unpin,
    awaited: &Awaited,
    pool: &BufferPool,
    status: &Status,
) -> Result<()> {
    loop {
        let length = socket.read_u32().await.map_err(lost)?;
        let size = length as usize;
        if !(4..=MAX_FRAME_BYTES).contains(&size) {
            return Err(implausible_length(length));
        }
        let mut frame = pool.take(size.min(TRUSTED_FRAME_BYTES));
        while frame.len() < size {
            let missing = size - frame.len();
            if frame.len() == frame.capacity() {
                frame.reserve_exact(missing.min(frame.len()));
            }
            if socket.read_buf(&mut (&mut frame).limit(missing)).await.map_err(lost)? == 0 {
                return Err(lost(io::ErrorKind::UnexpectedEof.into()));
            }
            *status.last_traffic.lock() = Instant::now();
        }
        match awaited.lock().pop_front() {
            Some((correlation_id, reply)) if frame.starts_with(&correlation_id.to_be_bytes()) => {
                // The caller may have lost interest.
                let _ = reply.send(pool.share(frame));
            }
            _ => return Err(Error::transient(Code::Protocol, "a reply matches no request")),
        }
    }
}

fn implausible_length(length: u32) -> Error {
    // The start of a TLS alert.
    if length >> 16 == 0x1503 {
        return Error::failed(Code::Tls, "the listener speaks TLS, and this connection does not")
            .with_hint("give a --config with security.protocol=SSL or SASL_SSL, or set KAFKA_SSL=true");
    }
    Error::failed(Code::Protocol, format!("the reply claims {length} bytes, which no Kafka broker would send"))
        .with_hint("check that the address is that of a Kafka listener")
}
