//! A plain HTTP server on loopback, to stand in for a source of credentials.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone, Debug)]
pub struct Request {
    /// Such as `GET /path?query`.
    pub target: String,
    headers: Vec<String>,
    pub body: String,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Mock {
    /// Where `answer` gives nothing, the request is refused with an echo of its body.
    pub fn start(answer: impl Fn(&Request) -> Option<String> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = mock.requests.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let Ok(request) = read_request(&socket) else { continue };
                let (status, body) = match answer(&request) {
                    Some(body) => (200, body),
                    None => (400, serde_json::json!({ "error": request.body }).to_string()),
                };
                requests.lock().unwrap().push(request);
                let length = body.len();
                let _ = write!(
                    socket,
                    "HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}"
                );
            }
        });
        mock
    }

    /// Those since the last call.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn read_request(socket: &TcpStream) -> io::Result<Request> {
    let mut stream = BufReader::new(socket);
    let mut lines = (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let target = lines.next().ok_or(io::ErrorKind::UnexpectedEof)?.trim_end_matches(" HTTP/1.1").into();
    let mut request = Request { target, headers: lines.collect(), body: String::new() };
    let length = request.header("content-length").map_or(0, |length| length.parse().unwrap());
    stream.take(length).read_to_string(&mut request.body)?;
    Ok(request)
}
