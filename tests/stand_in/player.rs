//! Plays a recording in place of Claude Code: `stand-in RECORDING KEY_LOG [MAX_PAUSE_MS]`.
//!
//! Where the recording has keys, it waits for exactly those keys. Every byte that it receives goes to the log.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use panekeep::claude::COMMAND;
use panekeep::screen::cast::{Cast, Event};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (recording, log) = arguments.next().zip(arguments.next()).context("usage: RECORDING KEY_LOG [MAX_PAUSE_MS]")?;
    let max_pause = arguments.next().map_or(Ok(u64::MAX), |millis| millis.parse()).map(Duration::from_millis)?;
    let cast = Cast::parse(&fs::read_to_string(recording)?)?;

    let mut modes = tcgetattr(io::stdin())?;
    modes.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
    let keys = log_keys(File::create(log)?);
    show("\x1b[?2004h")?;

    let mut last_time = 0.0;
    for (time, event) in &cast.events {
        match event {
            Event::Input(text) => {
                let expected = if text == COMMAND { format!("\x1b[200~{text}\x1b[201~") } else { text.clone() };
                if keys.iter().take(expected.len()).ne(expected.bytes()) {
                    break;
                }
            }
            Event::Marker(_) => continue,
            Event::Resize(_) => show("\x1b[m\x1b[H\x1b[2J")?,
            Event::Output(text) => {
                thread::sleep(Duration::from_secs_f64(f64::max(time - last_time, 0.0)).min(max_pause));
                show(text)?;
            }
        }
        last_time = *time;
    }
    // The last frame stays up until the pane closes.
    keys.iter().for_each(drop);
    Ok(())
}

fn log_keys(mut log: File) -> mpsc::Receiver<u8> {
    let (sender, keys) = mpsc::channel();
    thread::spawn(move || -> Result<()> {
        for byte in io::stdin().lock().bytes() {
            let byte = byte?;
            log.write_all(&[byte])?;
            sender.send(byte)?;
        }
        Ok(())
    });
    keys
}

fn show(text: &str) -> io::Result<()> {
    let mut out = io::stdout();
    out.write_all(text.as_bytes())?;
    out.flush()
}
