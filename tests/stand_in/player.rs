//! Plays a recording in place of Claude Code: `stand-in RECORDING KEY_LOG [MAX_PAUSE_MS]`.
//!
//! Where the recording has keys, it waits for exactly those keys. Erasing the command takes it back
//! to before the paste. Every byte that it receives goes to the log.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use panekeep::claude::COMMAND;
use panekeep::screen::cast::{Cast, Event};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

const BACKSPACE: u8 = 0x7f;
const CLEAR: &str = "\x1b[m\x1b[H\x1b[2J";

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

    let mut modes = tcgetattr(io::stdin())?;
    modes.make_raw();
    tcsetattr(io::stdin(), OptionalActions::Now, &modes)?;
    let keys = log_keys(File::create(log)?);
    show("\x1b[?2004h")?;

    let (mut last_time, mut next, mut pasted_at) = (0.0, 0, 0);
    while let Some((time, event)) = cast.events.get(next) {
        next += 1;
        match event {
            Event::Input(text) if text == COMMAND => {
                pasted_at = next - 1;
                let expected = format!("\x1b[200~{text}\x1b[201~");
                if keys.iter().take(expected.len()).ne(expected.bytes()) {
                    break;
                }
            }
            Event::Input(text) => match keys.iter().take(text.len()).collect::<Vec<u8>>() {
                pressed if pressed == text.as_bytes() => {}
                pressed
                    if pressed == [BACKSPACE]
                        && keys
                            .iter()
                            .take(COMMAND.len() - 1)
                            .all(|key| key == BACKSPACE) =>
                {
                    show(
                        &cast.events[..pasted_at]
                            .iter()
                            .map(|(_, event)| drawing(event))
                            .fold(CLEAR.to_owned(), |all, next| all + next),
                    )?;
                    next = pasted_at;
                }
                _ => break,
            },
            Event::Marker(_) => continue,
            Event::Resize(_) | Event::Output(_) => {
                thread::sleep(
                    Duration::from_secs_f64(f64::max(time - last_time, 0.0)).min(max_pause),
                );
                show(drawing(event))?;
            }
        }
        last_time = *time;
    }
    // The last frame stays up until the pane closes.
    keys.iter().for_each(drop);
    Ok(())
}

fn drawing(event: &Event) -> &str {
    match event {
        Event::Resize(_) => CLEAR,
        Event::Output(text) => text,
        Event::Input(_) | Event::Marker(_) => "",
    }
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
