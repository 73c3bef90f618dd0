//! Stands on loopback between the command and the tests' S3 server, as a slow or a faulty link.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// A slow link passes on this much after each pause, which is 200 kB/s.
const PIECE_BYTES: usize = 4000;
const PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Link {
    is_slow: bool,
    refuses_deletes: bool,
    /// The first line of each.
    requests: Vec<String>,
}

pub struct Proxy {
    pub endpoint: String,
    link: Arc<Mutex<Link>>,
}

impl Proxy {
    pub fn before(endpoint: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Self {
            endpoint: format!("http://{}", listener.local_addr().unwrap()),
            link: Arc::default(),
        };
        let (server, link) = (endpoint.replace("http://", ""), proxy.link.clone());
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, link) = (TcpStream::connect(&server).unwrap(), link.clone());
                thread::spawn(move || serve(&client, &server, &link));
            }
        });
        proxy
    }

    pub fn slow_down(&self) {
        self.link.lock().unwrap().is_slow = true;
    }

    pub fn refuse_deletes(&self, refuses: bool) {
        self.link.lock().unwrap().refuses_deletes = refuses;
    }

    pub fn requests(&self) -> Vec<String> {
        self.link.lock().unwrap().requests.clone()
    }
}

fn serve(client: &TcpStream, server: &TcpStream, link: &Mutex<Link>) {
    thread::scope(|scope| {
        scope.spawn(|| pass_on(server, client, link));
        let mut requests = BufReader::new(client);
        while matches!(forward(&mut requests, server, link), Ok(true)) {}
        let _ = server.shutdown(Shutdown::Both);
    });
}

/// Passes on or refuses one request, and tells whether there was one.
fn forward(
    requests: &mut BufReader<&TcpStream>,
    mut server: &TcpStream,
    link: &Mutex<Link>,
) -> io::Result<bool> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if requests.read_line(&mut head)? == 0 {
            return Ok(false);
        }
    }
    let first_line = head.lines().next().unwrap_or_default();
    link.lock().unwrap().requests.push(first_line.to_owned());
    let length = head
        .lines()
        .find_map(|it| it.strip_prefix("content-length: "));
    let mut client = *requests.get_ref();
    let mut body = requests.take(length.map_or(0, |it| it.parse().unwrap()));
    let is_delete = first_line.starts_with("DELETE") || first_line.contains("?delete");
    if is_delete && link.lock().unwrap().refuses_deletes {
        io::copy(&mut body, &mut io::sink())?;
        client.write_all(b"HTTP/1.1 403 Forbidden\r\ncontent-length: 0\r\n\r\n")?;
    } else {
        server.write_all(head.as_bytes())?;
        pass_on(body, server, link)?;
    }
    Ok(true)
}

fn pass_on(mut from: impl Read, mut to: &TcpStream, link: &Mutex<Link>) -> io::Result<()> {
    let mut piece = [0; PIECE_BYTES];
    while let length @ 1.. = from.read(&mut piece)? {
        if link.lock().unwrap().is_slow {
            thread::sleep(PAUSE);
        }
        to.write_all(&piece[..length])?;
    }
    Ok(())
}
