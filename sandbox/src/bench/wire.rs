//! As little HTTP/1.1 as the load generator and the counting destination need: keep-alive, and bodies of stated length.

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// Holds a usual message, so that one read gets all of it.
const BUFFER_BYTES: usize = 8 * 1024;

/// More than any of the product's requests or answers has.
const MOST_HEADERS: usize = 32;

pub struct Wire {
    stream: TcpStream,
    buffer: Vec<u8>,
}

/// A request or an answer.
pub struct Message<'a> {
    pub first_line: &'a [u8],
    pub body: &'a [u8],
    /// The value of the header that was asked for.
    pub wanted: Option<&'a [u8]>,
}

impl Wire {
    pub fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, buffer: Vec::with_capacity(BUFFER_BYTES) })
    }

    pub async fn write(&mut self, message: &[u8]) -> Result<()> {
        Ok(self.stream.write_all(message).await?)
    }

    /// Gives the next message to `take`. Neither side sends another before this one is dealt with.
    pub async fn read<T>(&mut self, header: &str, take: impl FnOnce(Message) -> T) -> Result<T> {
        self.buffer.clear();
        loop {
            ensure!(self.stream.read_buf(&mut self.buffer).await? > 0, "the connection was closed");
            if let Some(message) = parse(&self.buffer, header)? {
                return Ok(take(message));
            }
        }
    }
}

/// `None` until the whole message is there.
fn parse<'a>(bytes: &'a [u8], header: &str) -> Result<Option<Message<'a>>> {
    let Some(line_end) = bytes.iter().position(|byte| *byte == b'\n') else { return Ok(None) };
    let (first_line, rest) = bytes.split_at(line_end + 1);
    let mut room = [httparse::EMPTY_HEADER; MOST_HEADERS];
    let httparse::Status::Complete((body_start, headers)) = httparse::parse_headers(rest, &mut room)? else {
        return Ok(None);
    };
    let value =
        |name: &str| headers.iter().find(|found| found.name.eq_ignore_ascii_case(name)).map(|found| found.value);
    let length = str::from_utf8(value("content-length").context("a message has no content-length")?)?.parse()?;
    Ok(rest[body_start..].get(..length).map(|body| Message { first_line, body, wanted: value(header) }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_read_only_when_it_is_whole() {
        let bytes = b"POST / HTTP/1.1\r\nContent-Length: 2\r\nKey: k-1\r\n\r\n{}";
        assert!((0..bytes.len()).all(|cut| parse(&bytes[..cut], "key").unwrap().is_none()));
        let message = parse(bytes, "key").unwrap().unwrap();
        assert_eq!((message.body, message.wanted), (&b"{}"[..], Some(&b"k-1"[..])));
    }
}
