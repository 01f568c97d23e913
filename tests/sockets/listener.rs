//! An HTTP server on loopback that plays a studio's backend.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

/// Starts one, and returns its URL. `answer` gives the status and the body for each request's body.
pub fn listen(answer: impl Fn(&[u8]) -> (u16, String) + Send + Sync + 'static) -> String {
    let (listener, answer) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(answer));
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (stream, answer) in listener.incoming().flatten().zip(std::iter::repeat(answer)) {
            std::thread::spawn(move || serve(BufReader::new(stream), &*answer));
        }
    });
    url
}

fn serve(mut stream: BufReader<TcpStream>, answer: &dyn Fn(&[u8]) -> (u16, String)) -> Option<()> {
    loop {
        let head =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let length = head
            .filter_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.last()?];
        stream.read_exact(&mut body).ok()?;
        let (status, body) = answer(&body);
        let response =
            format!("HTTP/1.1 {status} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        stream.get_mut().write_all(response.as_bytes()).ok()?;
    }
}
