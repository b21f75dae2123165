//! The two ends of a connection, and the client process that owns one of them.

use std::io;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, BufReader, DuplexStream, ReadBuf};
use tokio::time::Instant;

const SOCKET_BUFFER_BYTES: usize = 256 * 1024;

/// One run of a client. Once it is killed, none of its leftover tasks can send another byte.
#[derive(Clone, Debug)]
pub struct Process {
    pub id: u32,
    alive: Arc<AtomicBool>,
}

impl Process {
    pub fn new(id: u32) -> Self {
        Self { id, alive: Arc::new(AtomicBool::new(true)) }
    }

    pub fn kill(&self) {
        self.alive.store(false, Relaxed);
    }

    pub fn is_alive(&self) -> bool {
        self.alive.load(Relaxed)
    }
}

/// The client's end.
pub struct Socket {
    stream: DuplexStream,
    peer: Peer,
}

/// The broker's end.
pub(super) struct Link {
    pub stream: BufReader<DuplexStream>,
    pub peer: Peer,
}

/// Who is at the other end. Only the checker may use this: a broker cannot know it.
#[derive(Clone)]
pub(super) struct Peer {
    pub process: Process,
    closed_at: Arc<OnceLock<Instant>>,
}

impl Peer {
    pub fn hang_up(&self) {
        self.closed_at.get_or_init(Instant::now);
    }

    /// The latest time at which a request that is read now can have been sent. It may have waited behind another.
    pub fn sent_by(&self) -> Instant {
        self.closed_at.get().copied().unwrap_or_else(Instant::now)
    }

    pub fn is_gone(&self) -> bool {
        self.closed_at.get().is_some() || !self.process.is_alive()
    }
}

pub(super) fn pair(process: &Process) -> (Socket, Link) {
    let (client, broker) = tokio::io::duplex(SOCKET_BUFFER_BYTES);
    let peer = Peer { process: process.clone(), closed_at: Arc::default() };
    (Socket { stream: client, peer: peer.clone() }, Link { stream: BufReader::new(broker), peer })
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.peer.hang_up();
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buf)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if !self.peer.process.is_alive() {
            return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into()));
        }
        Pin::new(&mut self.stream).poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
