use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde::Serialize;
use tracing_appender::non_blocking::{NonBlocking, NonBlockingBuilder, WorkerGuard};

/// Standard output was closed, as by `head`. That is no fault.
#[derive(Debug, thiserror::Error)]
#[error("the reader has left")]
pub(super) struct ReaderLeft;

static HAS_PRINTED: AtomicBool = AtomicBool::new(false);

pub(super) fn has_printed() -> bool {
    HAS_PRINTED.load(Ordering::Relaxed)
}

/// Colours are dropped unless a terminal wants them.
pub(super) fn line(text: impl Display) -> Result<()> {
    HAS_PRINTED.store(true, Ordering::Relaxed);
    match writeln!(anstream::stdout(), "{text}") {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => bail!(ReaderLeft),
        result => Ok(result?),
    }
}

/// Goes to standard error, so that it never mixes with JSON.
pub(super) fn note(text: impl Display) {
    _ = writeln!(io::stderr(), "{text}");
}

/// For a watcher, which must go on when nobody reads what it prints. Lines past a backlog are
/// dropped.
pub(super) fn spool(out: impl Write + Send + 'static) -> (NonBlocking, WorkerGuard) {
    NonBlockingBuilder::default()
        .buffered_lines_limit(2048)
        .finish(out)
}

/// On a terminal, also as a QR code.
pub(super) fn address(url: &str) -> Result<()> {
    line(url)?;
    if io::stdout().is_terminal() {
        // Light on black whatever the theme, which a camera needs.
        let code = QrCode::new(url)
            .map_err(anyhow::Error::msg)?
            .render::<Dense1x2>()
            .dark_color(Dense1x2::Light)
            .light_color(Dense1x2::Dark)
            .build();
        code.lines()
            .try_for_each(|row| line(format!("\x1b[97;40m{row}\x1b[m")))?;
    }
    Ok(())
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    line(serde_json::to_string(value)?)
}
