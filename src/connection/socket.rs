//! Where byte streams come from: TCP, or a simulation.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

/// Load balancers forget a silent connection without telling either end, Azure's after four minutes. The system's own
/// default, two hours, would come too late.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));
/// `ENFILE` and `EMFILE`, which have these numbers on every Unix and no `io::ErrorKind`.
const OUT_OF_DESCRIPTORS: [i32; 2] = [23, 24];
/// How long descriptors count as scarce after they have run out.
const SHORTAGE_TIME: Duration = Duration::from_secs(600);

/// The limit is on the process, so every client in it has to know.
static RAN_OUT_OF_DESCRIPTORS_AT: Mutex<Option<Instant>> = Mutex::new(None);

pub trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

pub trait Connector: Send + Sync {
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Socket>>>;
}

pub struct TcpConnector;

impl Connector for TcpConnector {
    fn connect<'a>(&'a self, host: &'a str, port: u16) -> BoxFuture<'a, io::Result<Box<dyn Socket>>> {
        Box::pin(async move {
            let stream = open(host, port).await.inspect_err(|cause| {
                if is_out_of_descriptors(cause) {
                    *RAN_OUT_OF_DESCRIPTORS_AT.lock() = Some(Instant::now());
                }
            })?;
            #[cfg(target_os = "linux")]
            return Ok(super::bulk_stream::BulkStream::around(stream));
            #[cfg(not(target_os = "linux"))]
            Ok(Box::new(stream) as Box<dyn Socket>)
        })
    }
}

async fn open(host: &str, port: u16) -> io::Result<TcpStream> {
    // A static binary in an empty container has no /etc/hosts by which to resolve `localhost`.
    let stream = if host.eq_ignore_ascii_case("localhost") {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            Ok(stream) => stream,
            Err(refused) => TcpStream::connect((Ipv6Addr::LOCALHOST, port)).await.map_err(|_| refused)?,
        }
    } else {
        TcpStream::connect((host, port)).await?
    };
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
    Ok(stream)
}

pub fn is_out_of_descriptors(cause: &io::Error) -> bool {
    cause.raw_os_error().is_some_and(|number| OUT_OF_DESCRIPTORS.contains(&number))
}

/// Whether a socket has lately failed to open for want of a file descriptor.
pub fn is_short_of_descriptors() -> bool {
    RAN_OUT_OF_DESCRIPTORS_AT.lock().is_some_and(|moment| moment.elapsed() < SHORTAGE_TIME)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_socket_is_probed_after_a_minute_of_silence() {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let stream = open("localhost", listener.local_addr().unwrap().port()).await.unwrap();
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        assert_eq!(socket.tcp_keepalive_time().unwrap(), Duration::from_secs(60));
    }
}
