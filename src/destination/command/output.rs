//! The end of what a command writes to stdout and stderr.

use std::io;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::process::Command;

use crate::secrets::END;

/// More than is shown, so that a secret across the cut is still whole when it is masked.
const KEPT: usize = 4 * END;
const CHUNK: usize = 64 * 1024;
/// The most that a pipe holds on Linux, in chunks.
const PIPE_CHUNKS: usize = 16;

pub(super) struct Output {
    pipe: Receiver,
    tail: Vec<u8>,
}

impl Output {
    /// Both streams share one pipe, which keeps their lines in order.
    pub(super) fn capture(command: &mut Command) -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        command.stdout(writer.try_clone()?).stderr(writer);
        Ok(Self { pipe: Receiver::from_owned_fd(reader.into())?, tail: Vec::new() })
    }

    /// Safe to cancel and call again.
    pub(super) async fn read_to_end(&mut self) {
        loop {
            self.make_room();
            if !matches!(self.pipe.read_buf(&mut self.tail).await, Ok(1..)) {
                return;
            }
        }
    }

    /// Takes what the pipe still holds, without waiting for a background process that shares it.
    pub(super) fn finish(mut self) -> Vec<u8> {
        for _ in 0..PIPE_CHUNKS {
            self.make_room();
            // Straight from the kernel: the runtime may not have seen the last write yet.
            match rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut self.tail)) {
                Ok(0) => return self.tail,
                Ok(_) => {}
                Err(_) => break,
            }
        }
        // Closing the pipe would kill that process with SIGPIPE at its next write.
        let Self { mut pipe, tail } = self;
        tokio::spawn(async move { tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await });
        tail
    }

    fn make_room(&mut self) {
        self.tail.drain(..self.tail.len().saturating_sub(KEPT));
        self.tail.reserve(CHUNK);
    }
}
