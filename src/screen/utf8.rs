//! Keeps characters whole across chunk boundaries.

#[derive(Default)]
pub(super) struct Joiner {
    /// The start of a character whose end has not arrived.
    pending: Vec<u8>,
}

impl Joiner {
    /// Passes on everything but an unfinished last character, which waits for the next call.
    pub(super) fn push(&mut self, bytes: &[u8], mut sink: impl FnMut(&[u8])) {
        let joined;
        let bytes = if self.pending.is_empty() {
            bytes
        } else {
            joined = [&self.pending, bytes].concat();
            &joined
        };
        let (whole, unfinished) = bytes.split_at(bytes.len() - unfinished_len(bytes));
        sink(whole);
        self.pending.clear();
        self.pending.extend_from_slice(unfinished);
    }
}

fn unfinished_len(bytes: &[u8]) -> usize {
    let Some(after_lead) = bytes
        .iter()
        .rev()
        .take(3)
        .position(|byte| byte & 0xc0 != 0x80)
    else {
        return 0;
    };
    let tail = &bytes[bytes.len() - 1 - after_lead..];
    match str::from_utf8(tail) {
        Err(error) if error.error_len().is_none() => tail.len(),
        _ => 0,
    }
}
