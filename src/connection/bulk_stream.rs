//! A TCP stream that wakes its reader once for much of a large frame, and not for every segment.
//!
//! It sets the socket's low-water mark, `SO_RCVLOWAT`, by the size of the buffer that a read offers. So a reader may
//! offer [`MIN_BULK_BYTES`] or more only if it knows that so much is on its way.

use std::io::{self, IoSlice};
use std::os::fd::AsRawFd;
use std::pin::Pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::{Instant, Sleep};

use super::Socket;

const MIN_BULK_BYTES: usize = 128 << 10;
// TLS offers its buffer whatever is on its way.
const _: () = assert!(super::tls::READ_AHEAD_BYTES < MIN_BULK_BYTES);
/// Linux grows the socket's buffer to hold the mark, and a higher one gains little.
const MAX_MARK_BYTES: usize = 1 << 20;
/// The system's default.
const ANY_BYTE: usize = 1;
/// After this long, the reader gets whatever has come. A slow link would otherwise look like a silent broker.
const MAX_BULK_WAIT: Duration = Duration::from_millis(50);

/// Before Linux 4.18, lowering the mark did not wake a reader whose bytes had already come.
static IS_MARK_RELIABLE: LazyLock<bool> = LazyLock::new(|| {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    release.split('.').next().and_then(|major| major.parse::<u32>().ok()).is_some_and(|major| major >= 5)
});

pub struct BulkStream {
    stream: TcpStream,
    mark: usize,
    /// A read is waiting for bulk, until `wait_end`.
    is_waiting: bool,
    wait_end: Pin<Box<Sleep>>,
}

impl BulkStream {
    /// The plain `stream` on a system where the mark cannot be relied on.
    pub fn around(stream: TcpStream) -> Box<dyn Socket> {
        if !*IS_MARK_RELIABLE {
            return Box::new(stream);
        }
        let wait_end = Box::pin(tokio::time::sleep(MAX_BULK_WAIT));
        Box::new(Self { stream, mark: ANY_BYTE, is_waiting: false, wait_end })
    }

    /// How many bytes a read with this much `room` should wait for, if it finds none.
    fn bytes_to_await(&mut self, context: &mut Context<'_>, room: usize) -> usize {
        if room < MIN_BULK_BYTES {
            return ANY_BYTE;
        }
        if !std::mem::replace(&mut self.is_waiting, true) {
            self.wait_end.as_mut().reset(Instant::now() + MAX_BULK_WAIT);
        }
        if self.wait_end.as_mut().poll(context).is_ready() { ANY_BYTE } else { room.min(MAX_MARK_BYTES) }
    }

    #[expect(unsafe_code, reason = "no crate wraps SO_RCVLOWAT")]
    fn set_mark(&mut self, bytes: usize) -> io::Result<()> {
        let value = bytes as libc::c_int;
        let (address, length) = ((&raw const value).cast(), size_of_val(&value) as libc::socklen_t);
        // SAFETY: the descriptor is open while `self.stream` lives. The call reads `length` bytes at `address`, which
        // are those of `value`, and keeps no pointer.
        let outcome =
            unsafe { libc::setsockopt(self.stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_RCVLOWAT, address, length) };
        if outcome == 0 {
            self.mark = bytes;
        }
        // A sandbox may refuse the option altogether. That costs only speed, while a mark left too high would hang.
        if self.mark <= bytes { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

impl AsyncRead for BulkStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        // The mark is set before the read. Bytes that came while it was lower are acknowledged only once they are read,
        // and a broker with a small send buffer would wait for that.
        let awaited = self.bytes_to_await(context, buffer.remaining());
        if awaited != self.mark {
            self.set_mark(awaited)?;
        }
        let outcome = ready!(Pin::new(&mut self.stream).poll_read(context, buffer));
        self.is_waiting = false;
        Poll::Ready(outcome)
    }
}

impl AsyncWrite for BulkStream {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, pieces)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;
    use tokio::time::timeout;

    use super::*;

    /// Only a hang takes this long.
    const HANG: Duration = Duration::from_secs(60);

    async fn pair() -> (Box<dyn Socket>, TcpStream) {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let stream = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let peer = listener.accept().await.unwrap().0;
        peer.set_nodelay(true).unwrap();
        (BulkStream::around(stream), peer)
    }

    #[tokio::test]
    async fn a_trickle_reaches_a_reader_that_waits_for_bulk_and_so_does_the_end() {
        let (mut stream, mut peer) = pair().await;
        let mut buffer = vec![0; 1 << 20];
        for _ in 0..3 {
            let (read, written) = tokio::join!(biased; timeout(HANG, stream.read(&mut buffer)), peer.write_all(b"abc"));
            assert_eq!((read.unwrap().unwrap(), written.unwrap()), (3, ()));
        }
        let (read, ()) = tokio::join!(biased; timeout(HANG, stream.read(&mut buffer)), async { drop(peer) });
        assert_eq!(read.unwrap().unwrap(), 0);
    }

    #[tokio::test]
    async fn every_frame_arrives_whatever_its_size_and_pieces() {
        let (mut stream, mut peer) = pair().await;
        let mut random = fastrand::Rng::with_seed(2);
        for round in 0..300 {
            let edge = random.choice([1, 100, MIN_BULK_BYTES, MAX_MARK_BYTES, 2 * MAX_MARK_BYTES]).unwrap();
            let frame = vec![round as u8; edge + random.usize(..3)];
            let piece_bytes = random.usize(frame.len().div_ceil(20)..=frame.len());
            let writing = async {
                for piece in frame.chunks(piece_bytes) {
                    peer.write_all(piece).await.unwrap();
                    tokio::task::yield_now().await;
                }
            };
            let mut received = vec![0; frame.len()];
            let (read, ()) = tokio::join!(biased; timeout(HANG, stream.read_exact(&mut received)), writing);
            read.unwrap().unwrap();
            assert!(received == frame, "round {round}");
        }
    }
}
