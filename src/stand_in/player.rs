//! Plays a recording on this terminal.
//!
//! Where the recording has keys, it waits for exactly those keys. Erasing the command takes it back
//! to before the paste. Every byte that it receives goes to the log.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};

use crate::claude::COMMAND;
use crate::screen::cast::{Cast, Event};

const BACKSPACE: u8 = 0x7f;
const CLEAR: &str = "\x1b[m\x1b[H\x1b[2J";

/// Returns when the terminal closes. `on_marker` is called with each marker as it is reached.
pub fn play(
    cast: &Cast,
    log: &Path,
    max_pause: Duration,
    mut on_marker: impl FnMut(&str) -> Result<()>,
) -> Result<()> {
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
            Event::Marker(marker) => {
                on_marker(marker)?;
                continue;
            }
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
