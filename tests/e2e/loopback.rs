//! An HTTP server on loopback that keeps the path and body of each request that it takes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub struct Endpoint {
    pub url: String,
    /// While this is false, it hangs up on every request.
    pub is_up: Arc<Mutex<bool>>,
    /// These are the statuses of its next answers. After them it accepts everything.
    pub statuses: Arc<Mutex<VecDeque<u16>>>,
    pub requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Endpoint {
    pub fn start(is_up: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let endpoint = Self {
            url,
            is_up: Arc::new(is_up.into()),
            statuses: Arc::default(),
            requests: Arc::default(),
        };
        let ours = endpoint.clone();
        std::thread::spawn(move || {
            for stream in listener
                .incoming()
                .flatten()
                .filter(|_| *ours.is_up.lock().unwrap())
            {
                let mut reader = BufReader::new(&stream);
                let head: Vec<String> = reader
                    .by_ref()
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let length = head
                    .iter()
                    .find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
                ours.requests
                    .lock()
                    .unwrap()
                    .push((head[0].split(' ').nth(1).unwrap().into(), body));
                let status = ours.statuses.lock().unwrap().pop_front().unwrap_or(204);
                _ = (&stream).write_all(
                    format!("HTTP/1.1 {status} X\r\nContent-Length: 0\r\n\r\n").as_bytes(),
                );
            }
        });
        endpoint
    }

    pub fn bodies(&self, path: &str) -> Vec<String> {
        self.requests
            .lock()
            .unwrap()
            .iter()
            .filter(|(to, _)| to == path)
            .map(|(_, body)| body.clone())
            .collect()
    }
}
