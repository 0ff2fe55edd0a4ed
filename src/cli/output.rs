use std::fmt::Display;
use std::io::{self, Write};

use anyhow::{Result, bail};
use serde::Serialize;

/// Standard output was closed, as by `head`. That is no fault.
#[derive(Debug, thiserror::Error)]
#[error("the reader has left")]
pub struct ReaderLeft;

/// Colours are dropped unless a terminal wants them.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => bail!(ReaderLeft),
        result => Ok(result?),
    }
}

/// Goes to standard error, so that it never mixes with JSON.
pub fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value)?)
}
