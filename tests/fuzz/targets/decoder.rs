//! Any bytes decode, and to the same frames however they are split.
#![no_main]

use bytes::BytesMut;
use panekeep::tmux::{Codec, Frame};
use tokio_util::codec::Decoder;

fn decode(bytes: &[u8], chunk: usize) -> Vec<Frame> {
    let (mut codec, mut buffer, mut frames) = (Codec::default(), BytesMut::new(), Vec::new());
    for chunk in bytes.chunks(chunk) {
        buffer.extend_from_slice(chunk);
        frames.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
    }
    frames
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    if let [chunk, bytes @ ..] = input {
        assert_eq!(
            decode(bytes, usize::from(*chunk) + 1),
            decode(bytes, usize::MAX)
        );
    }
});
