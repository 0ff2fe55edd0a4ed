//! Keeps text as text in each of tmux's languages.

use std::ffi::{OsStr, OsString};
use std::fmt::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// One argument of a command. Octal escapes survive any nesting, and stop `$`, `~`, `;` and `#`
/// from acting.
pub(super) fn argument(text: impl AsRef<[u8]>) -> String {
    let mut quoted = String::from('"');
    for &byte in text.as_ref() {
        if byte.is_ascii_alphanumeric() || b" -".contains(&byte) {
            quoted.push(byte.into());
        } else {
            _ = write!(quoted, "\\{byte:03o}");
        }
    }
    quoted + "\""
}

/// Literal text inside a `#{...}` format.
pub(super) fn in_format(text: &str) -> String {
    text.replace('#', "##")
        .replace(',', "#,")
        .replace('}', "#}")
}

/// One word of a `pipe-pane` command, which goes through strftime, formats and then the shell.
pub(super) fn pipe_word(word: &[u8]) -> Vec<u8> {
    let quoted = shlex::bytes::Quoter::new()
        .allow_nul(true)
        .quote(word)
        .unwrap_or_default();
    in_bare_format(&quoted)
        .split(|&byte| byte == b'%')
        .collect::<Vec<_>>()
        .join(b"%%".as_slice())
}

/// Undoes the `\ooo` escapes of `%output` and `capture-pane -C`.
pub(super) fn unescape(mut escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    while let Some(backslash) = memchr::memchr(b'\\', escaped) {
        bytes.extend_from_slice(&escaped[..backslash]);
        let (byte, rest) = match &escaped[backslash + 1..] {
            [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest)
            }
            rest => (b'\\', rest),
        };
        bytes.push(byte);
        escaped = rest;
    }
    bytes.extend_from_slice(escaped);
    bytes
}

/// Literal text in an argument that tmux expands as a format.
pub(super) fn in_bare_format(text: &[u8]) -> Vec<u8> {
    // tmux leaves `##` alone before `[`, so an empty expansion goes between the two.
    text.split(|&byte| byte == b'#')
        .collect::<Vec<_>>()
        .join(b"###{l:}".as_slice())
}

/// One word of tmux's own command line, where a last `;` would end the command.
pub(super) fn command_line_word(word: &OsStr) -> OsString {
    word.as_bytes().strip_suffix(b";").map_or_else(
        || word.into(),
        |stem| OsString::from_vec([stem, b"\\;"].concat()),
    )
}
