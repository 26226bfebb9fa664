//! A proxy in front of a Redis server, which can lose replies and show another time.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering::SeqCst};

use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

/// How the reply to `TIME` starts. Ten digits follow.
const TIME_REPLY: &[u8] = b"*2\r\n$10\r\n";

#[derive(Default)]
pub(crate) struct Mischief {
    /// So many commits reach the server, and then lose their connection in place of their reply.
    pub(crate) replies_to_drop: AtomicUsize,
    /// Seconds that are added to the server's time.
    pub(crate) clock_shift: AtomicI64,
}

/// It lives as long as the test's runtime.
pub(crate) struct Proxy {
    address: SocketAddr,
    pub(crate) mischief: Arc<Mischief>,
}

impl Proxy {
    pub(crate) async fn to(port: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let proxy = Self { address: listener.local_addr().unwrap(), mischief: Arc::default() };
        let mischief = proxy.mischief.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, port, mischief.clone()));
            }
        });
        proxy
    }

    pub(crate) fn url(&self) -> String {
        format!("redis://{}", self.address)
    }
}

/// A commit's first argument is its writer's name, where other scripts have a shorter word.
fn starts_a_commit(request: &[u8]) -> bool {
    let head = &request[..request.len().min(200)];
    memmem::find(head, b"EVALSHA").is_some() && memmem::find(head, b"}:\r\n$16\r\n").is_some()
}

async fn relay(mut client: TcpStream, port: u16, mischief: Arc<Mischief>) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let (committing, asking_time) = (AtomicBool::new(false), AtomicBool::new(false));
    let requests = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            let request = &buffer[..length];
            committing.fetch_or(starts_a_commit(request), SeqCst);
            asking_time.store(request == b"*1\r\n$4\r\nTIME\r\n", SeqCst);
            to_server.write_all(request).await?;
        }
        Ok(())
    };
    let replies = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = from_server.read(&mut buffer).await? {
            let reply = &mut buffer[..length];
            if committing.swap(false, SeqCst)
                && reply.starts_with(b":1\r\n")
                && mischief.replies_to_drop.try_update(SeqCst, SeqCst, |left| left.checked_sub(1)).is_ok()
            {
                break;
            }
            if asking_time.load(SeqCst) && reply.starts_with(TIME_REPLY) {
                let digits = &mut reply[TIME_REPLY.len()..][..10];
                let seconds: i64 = str::from_utf8(digits).unwrap().parse().unwrap();
                digits.copy_from_slice((seconds + mischief.clock_shift.load(SeqCst)).to_string().as_bytes());
            }
            to_client.write_all(reply).await?;
        }
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = replies => ended,
    }
}
