//! Plays a recording in place of Claude Code: `stand-in RECORDING KEY_LOG [MAX_PAUSE_MS]`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use panekeep::screen::cast::Cast;
use panekeep::stand_in::player;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (recording, log) = arguments
        .next()
        .zip(arguments.next())
        .context("usage: RECORDING KEY_LOG [MAX_PAUSE_MS]")?;
    let max_pause = arguments
        .next()
        .map_or(Ok(u64::MAX), |millis| millis.parse())
        .map(Duration::from_millis)?;
    let cast = Cast::parse(&fs::read_to_string(recording)?)?;

    player::play(&cast, log.as_ref(), max_pause, |_| Ok(()))
}
