//! The senders and the destination. They use plain threads and sockets, which are fast enough for a
//! million events even in a debug build.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::ledger::{Item, Ledger, Run};
use crate::support::{PATIENCE, SECRET, hmac_sha256};

/// Each sender has one request open, so enough of them must share a commit to keep the rate up.
const RATE_PER_SENDER: u32 = 12;
/// Events are spread over this many objects at a time, and each object gets about eight.
const OBJECTS_AT_ONCE: u64 = 64;
/// Objects from here up get one event each, with which a recovery is timed.
const FIRST_PROBE: u64 = 1 << 40;
/// How long a sender waits for a node that may be frozen.
const ANSWER_TIMEOUT: Duration = Duration::from_millis(1_500);

#[derive(Default)]
pub(super) struct Traffic {
    pub(super) nodes: Mutex<Vec<SocketAddr>>,
    /// Answers of 503.
    pub(super) refused: AtomicU64,
    ledger: Mutex<Ledger>,
    /// Objects whose next run gets no answer.
    held: Mutex<HashSet<u64>>,
    numbers: AtomicU64,
    stopping: AtomicBool,
}

impl Traffic {
    pub(super) fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }

    /// An event for an object of its own.
    pub(super) fn probe(&self, hold: bool) -> Item {
        let number = self.numbers.fetch_add(1, SeqCst);
        self.held.lock().unwrap().extend(hold.then_some(FIRST_PROBE + number));
        Item { object: FIRST_PROBE + number, number, is_fact: false }
    }

    /// Sends about `rate` events a second until [`Self::stop`].
    pub(super) fn start(self: &Arc<Self>, seed: u64, rate: u32) -> Vec<JoinHandle<()>> {
        let sender = |index: u32| {
            let (traffic, random) =
                (self.clone(), fastrand::Rng::with_seed(seed * 10_000 + u64::from(index)));
            thread::spawn(move || traffic.keep_sending(random, Duration::from_secs(1) / RATE_PER_SENDER))
        };
        (0..rate.div_ceil(RATE_PER_SENDER)).map(sender).collect()
    }

    pub(super) fn stop(&self) {
        self.stopping.store(true, SeqCst);
    }

    fn keep_sending(&self, mut random: fastrand::Rng, gap: Duration) {
        let (mut connection, mut to_retry) = (None, Vec::new());
        let mut next = Instant::now() + gap.mul_f64(random.f64());
        while !self.stopping.load(SeqCst) {
            thread::sleep(next.saturating_duration_since(Instant::now()));
            next = (next + gap).max(Instant::now());
            // Retries come late and out of order, and some may be of events that were stored after all.
            let item = to_retry.pop_if(|_| random.u8(..4) == 0).unwrap_or_else(|| {
                let number = self.numbers.fetch_add(1, SeqCst);
                Item {
                    object: number / 8 + random.u64(..OBJECTS_AT_ONCE),
                    number,
                    is_fact: random.u8(..10) == 0,
                }
            });
            // Some senders never retry.
            if !self.send(&mut connection, item) && random.bool() {
                to_retry.push(item);
            }
        }
    }

    /// Whether the event was acknowledged.
    pub(super) fn send(&self, connection: &mut Option<BufReader<TcpStream>>, item: Item) -> bool {
        let status = self.post(connection, item).ok();
        match status {
            Some(202) => self.ledger().acknowledged(item),
            Some(503) => drop(self.refused.fetch_add(1, SeqCst)),
            Some(other) => panic!("intake answered {other}"),
            None => {}
        }
        // A fresh connection may go to another node.
        connection.take_if(|_| status != Some(202) || fastrand::u8(..) == 0);
        status == Some(202)
    }

    fn post(&self, connection: &mut Option<BufReader<TcpStream>>, item: Item) -> io::Result<u16> {
        if connection.is_none() {
            let node = *fastrand::choice(&*self.nodes.lock().unwrap()).unwrap();
            let stream = TcpStream::connect_timeout(&node, ANSWER_TIMEOUT)?;
            stream.set_read_timeout(Some(ANSWER_TIMEOUT))?;
            *connection = Some(BufReader::new(stream));
        }
        let connection = connection.as_mut().unwrap();
        let body = body_of(item);
        let signature = const_hex::encode(hmac_sha256(SECRET, &[body.as_bytes()]));
        let request = format!(
            "POST /hooks/generic HTTP/1.1\r\nhost: test\r\nx-signature: {signature}\r\ncontent-length: {}\r\n\r\n{body}",
            body.len()
        );
        connection.get_mut().write_all(request.as_bytes())?;
        Ok(read_message(connection)?.0[9..12].parse().unwrap())
    }

    /// Starts the destination, and gives its URL.
    pub(super) fn listen(self: &Arc<Self>) -> String {
        let (listener, traffic) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.clone());
        let url = format!("http://{}/", listener.local_addr().unwrap());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let traffic = traffic.clone();
                thread::spawn(move || traffic.serve(BufReader::new(stream)));
            }
        });
        url
    }

    fn serve(&self, mut connection: BufReader<TcpStream>) -> io::Result<()> {
        loop {
            let (head, body) = read_message(&mut connection)?;
            let number_after = |text: &str, name| after(text, name).parse::<u64>().unwrap();
            let (object, number) = (number_after(&body, "\"id\":\"o"), number_after(&body, "\"number\":"));
            let item = Item { object, number, is_fact: body.contains("item.paid") };
            let (holder, sequence) =
                (number_after(&head, "x-holder: "), number_after(&head, "trailhook-sequence: "));
            let run =
                Run { item, holder, sequence, delivery_id: after(&head, "trailhook-delivery-id: ").into() };
            // A body that was damaged on its way is not delivered, and so shows as lost.
            assert_eq!(body, body_of(item));
            let takes = match fastrand::u16(..2_000) {
                _ if self.held.lock().unwrap().remove(&object) => 2 * PATIENCE,
                _ if object >= FIRST_PROBE => Duration::ZERO,
                0 => super::rig::LEASE.mul_f32(1.5),
                1..100 => Duration::from_millis(150),
                _ => Duration::ZERO,
            };
            self.ledger().began(&run, Instant::now());
            let answered = takes.is_zero() || stays_open(connection.get_ref(), takes)?;
            self.ledger().ended(&run, answered, Instant::now());
            connection.get_mut().write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")?;
        }
    }
}

fn body_of(Item { object, number, is_fact }: Item) -> String {
    let (kind, created) = (if is_fact { "paid" } else { "updated" }, 1_700_000_000 + number);
    // Most objects' events are alike, and so are stored as edits.
    let seed = if object % 4 == 0 { number } else { object };
    let filler = format!("{:016x}", seed.wrapping_mul(0x9e37_79b9_7f4a_7c15)).repeat(30);
    format!(
        r#"{{"id":"e{number}","type":"item.{kind}","created":{created},"data":{{"object":{{"id":"o{object}","number":{number},"filler":"{filler}"}}}}}}"#
    )
}

/// The value that follows a name in a head or a body.
fn after<'t>(text: &'t str, name: &str) -> &'t str {
    let start = text.find(name).unwrap_or_else(|| panic!("{name} is not in {text}")) + name.len();
    text[start..].split(['\r', '"', ',']).next().unwrap()
}

/// Gives the head in lower case, and the body.
fn read_message(connection: &mut BufReader<TcpStream>) -> io::Result<(String, String)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head)? == 0 {
            return Err(ErrorKind::UnexpectedEof.into());
        }
    }
    let head = head.to_lowercase();
    let mut body = vec![0; after(&head, "content-length: ").parse().unwrap()];
    connection.read_exact(&mut body)?;
    Ok((head, String::from_utf8(body).unwrap()))
}

/// Waits, unless the other side hangs up first.
fn stays_open(stream: &TcpStream, span: Duration) -> io::Result<bool> {
    stream.set_read_timeout(Some(span))?;
    let silent = stream.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
    let _ = stream.set_read_timeout(None);
    Ok(silent)
}
