use std::fmt::{self, Display};
use std::io::{self, Write};

use anyhow::{Result, bail};
use serde::Serialize;

/// Standard output was closed, as by `head`. That is no fault.
#[derive(Debug)]
pub struct ReaderLeft;

impl Display for ReaderLeft {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("the reader has left")
    }
}

/// Colours are dropped unless a terminal wants them.
pub fn line(text: impl Display) -> Result<()> {
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => bail!(ReaderLeft),
        result => Ok(result?),
    }
}

pub fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value)?)
}
