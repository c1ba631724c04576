//! A TCP socket that sends a short message's head and body with one `send`, which costs the kernel
//! less than `writev` does. hyper can join them too, but would then copy large bodies as well.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

const MAX_JOINED_BYTES: usize = 1024;

pub struct Socket(pub TcpStream);

impl AsyncWrite for Socket {
    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        parts: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let length: usize = parts.iter().map(|part| part.len()).sum();
        if length > MAX_JOINED_BYTES {
            return Pin::new(&mut self.0).poll_write_vectored(context, parts);
        }
        let mut joined = [0; MAX_JOINED_BYTES];
        io::Write::write_vectored(&mut joined.as_mut_slice(), parts).map(drop)?;
        self.poll_write(context, &joined[..length])
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    #[tokio::test]
    async fn parts_arrive_whole_and_in_order_whether_or_not_they_are_joined() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut near = Socket(TcpStream::connect(listener.local_addr().unwrap()).await.unwrap());
        let mut far = Socket(listener.accept().await.unwrap().0);
        for length in [5, MAX_JOINED_BYTES, MAX_JOINED_BYTES + 1] {
            let sent = Vec::from_iter((0..length).map(|at| at as u8));
            let parts = [&sent[..4], &[], &sent[4..]].map(IoSlice::new);
            assert_eq!(near.write_vectored(&parts).await.unwrap(), length);
            let mut received = vec![0; length];
            far.read_exact(&mut received).await.unwrap();
            assert_eq!(received, sent);
        }
    }
}
