//! Splits what tmux prints into lines of a bounded length.

use std::io;

use bytes::BytesMut;
use tokio_util::codec::Decoder;

/// A row of 10,000 cells, each in a colour of its own, takes about half of this limit.
pub(super) const MAX_LINE: usize = 1 << 20;

/// A line over [`MAX_LINE`] is cut short and is no error, because a pane's endless escape sequence
/// can cause one.
#[derive(Default)]
pub(super) struct Lines {
    /// This much of the buffer has no newline.
    searched: usize,
}

impl Decoder for Lines {
    type Item = BytesMut;
    type Error = io::Error;

    fn decode(&mut self, buffer: &mut BytesMut) -> io::Result<Option<BytesMut>> {
        let Some(offset) = memchr::memchr(b'\n', &buffer[self.searched..]) else {
            buffer.truncate(MAX_LINE);
            self.searched = buffer.len();
            return Ok(None);
        };
        let end = std::mem::take(&mut self.searched) + offset;
        let mut line = buffer.split_to(end + 1);
        line.truncate(end.min(MAX_LINE));
        Ok(Some(line))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_takes_no_more_than_the_limit_and_the_next_is_whole() {
        let (mut lines, mut buffer) = (Lines::default(), BytesMut::new());
        for _ in 0..4 {
            buffer.extend_from_slice(&vec![b'x'; MAX_LINE]);
            assert_eq!(
                (lines.decode(&mut buffer).unwrap(), buffer.len()),
                (None, MAX_LINE)
            );
        }
        buffer.extend_from_slice(b"x\nnext\n");
        assert_eq!(lines.decode(&mut buffer).unwrap().unwrap().len(), MAX_LINE);
        assert_eq!(lines.decode(&mut buffer).unwrap().unwrap(), "next");
    }
}
