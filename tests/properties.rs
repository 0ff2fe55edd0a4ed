//! Any chunking gives the same result, and no bytes panic a parser.

mod support;

use bytes::BytesMut;
use panekeep::report::Explanation;
use panekeep::screen::cast::Cast;
use panekeep::screen::{Cell, Screen, Size};
use panekeep::tmux::{Codec, Frame};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tokio_util::codec::Decoder;

/// Noise alone would rarely make an escape sequence, a composer or a protocol line.
fn soup(pieces: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let piece = prop_oneof![
        6 => select(pieces).prop_map(|piece| piece.as_bytes().to_vec()),
        2 => (0..40_u8, 0..40_u8, select(b"@ABCDEFGHJKLMPSTXbdfhlmrsu".as_slice()))
            .prop_map(|(a, b, action)| format!("\x1b[{a};{b}{}", char::from(action)).into_bytes()),
        1 => vec(any::<u8>(), 0..4),
    ];
    vec(piece, 0..120).prop_map(|pieces| pieces.concat())
}

const TERMINAL: &[&str] = &[
    "\r\n",
    "\r\n────────────\r\n",
    "❯\u{a0}",
    "  ❯ Continue",
    "  Remote Control",
    "/remote-control",
    "  /rc failed",
    "! ",
    "✻ Baking…",
    "∷ Remote Control disconnected",
    "● ",
    "a·b·c",
    "日本",
    "🙂\u{fe0f}",
    "e\u{301}",
    "\t",
    "\x08",
    "\x1b",
    "\x1b[",
    "\x1b[2m",
    "\x1b[7m",
    "\x1b[38;2;",
    "\x1b]8;;x",
    "\x1b\\",
    "\x1bP",
    "\x1bM",
    "\x1b7",
    "\x1b8",
    "\x1bc",
    "\x1b[?1049h",
    "\x1b[?1049l",
    "\x1b[?6h",
    "\x1b[?7l",
    "\x1b[4h",
    "\x1b[65535C",
    "\x1b[65535@",
    "\x1b[65535b",
];
const PROTOCOL: &[&str] = &[
    "\n",
    "\n%output %1 ",
    "\\033",
    "\\",
    "\\9",
    "\n%begin 1 2 1\n",
    "\n%end 1 2 1\n",
    "\n%error 1 2 1\n",
    "\n%begin 1 3 0\n",
    "\n%end 1 3 0\n",
    "\n%exit",
    "\n%window-add @1",
    "\n%session-changed $",
    "99999999999999999999",
    "é",
];
const CAST: &[&str] = &[
    "\n",
    "[0.1,\"o\",\"",
    "\"]\n",
    "[1,\"r\",\"",
    "0x0",
    "9x9",
    "99999x99999",
    "[1e999,\"m\",\"",
    "\\u001b[",
    "{",
];

fn chunks<'a>(mut bytes: &'a [u8], lengths: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
    lengths.iter().cycle().map_while(move |&length| {
        bytes
            .split_off(..length.min(bytes.len()))
            .filter(|chunk| !chunk.is_empty())
    })
}

fn emulate<'a>(size: Size, chunks: impl Iterator<Item = &'a [u8]>) -> (Vec<Vec<Cell>>, String) {
    let mut screen = Screen::new(size);
    chunks.for_each(|chunk| screen.feed(chunk));
    let cells = screen
        .rows()
        .iter()
        .map(|row| row.cells().to_vec())
        .collect();
    (
        cells,
        format!("{:?} {:?}", screen.cursor(), Explanation::of(&screen)),
    )
}

fn decode<'a>(chunks: impl Iterator<Item = &'a [u8]>) -> Vec<Frame> {
    let (mut codec, mut buffer, mut frames) = (Codec::default(), BytesMut::new(), Vec::new());
    for chunk in chunks {
        buffer.extend_from_slice(chunk);
        frames.extend(std::iter::from_fn(|| codec.decode(&mut buffer).unwrap()));
    }
    frames
}

proptest! {
    #![proptest_config(support::seeded(2000))]

    #[test]
    fn any_chunking_gives_the_same_screen(bytes in soup(TERMINAL), lengths in vec(1..9_usize, 1..5), cols in 1..30_usize, rows in 1..12_usize) {
        let size = Size::new(cols, rows).unwrap();
        let whole = emulate(size, [bytes.as_slice()].into_iter());
        prop_assert!(whole.0.iter().all(|row| row.len() <= cols));
        prop_assert_eq!(emulate(size, chunks(&bytes, &lengths)), whole);
    }

    #[test]
    fn any_chunking_gives_the_same_frames(bytes in soup(PROTOCOL), lengths in vec(1..9_usize, 1..5)) {
        prop_assert_eq!(decode(chunks(&bytes, &lengths)), decode([bytes.as_slice()].into_iter()));
    }

    #[test]
    fn any_capture_is_read_the_same_with_either_line_ending(bytes in soup(TERMINAL)) {
        let text = String::from_utf8_lossy(&bytes).replace('\r', "") + "\n";
        let read = |text: &str| format!("{:?}", Explanation::of(&Screen::from_capture(text).unwrap()));
        prop_assert_eq!(read(&text.replace('\n', "\r\n")), read(&text));
    }

    #[test]
    fn any_recording_plays_or_names_its_bad_line(bytes in soup(CAST)) {
        match Cast::parse(&format!("{{\"version\":2,\"width\":9,\"height\":9}}\n{}", String::from_utf8_lossy(&bytes))) {
            Ok(cast) => prop_assert!(!cast.play(|_, _| ()).rows().is_empty()),
            Err(error) => prop_assert!(error.to_string().starts_with("line ")),
        }
    }
}
