//! Recordings of a screen, in asciicast v2.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::{Screen, Size, utf8};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Output(String),
    Input(String),
    Marker(String),
    /// The screen starts again, blank, at this size.
    Resize(Size),
}

impl Event {
    pub fn apply(&self, screen: &mut Screen) {
        match self {
            Self::Output(text) => screen.feed(text.as_bytes()),
            Self::Resize(size) => *screen = Screen::new(*size),
            Self::Input(_) | Self::Marker(_) => {}
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    version: u32,
    width: usize,
    height: usize,
}

pub struct Cast {
    pub size: Size,
    /// Each event is paired with its time in seconds from the start.
    pub events: Vec<(f64, Event)>,
}

impl Cast {
    pub fn is_one(text: &str) -> bool {
        let header = text
            .trim_start_matches('\u{feff}')
            .trim_start()
            .lines()
            .next();
        header.is_some_and(|header| header.starts_with('{') && header.contains("\"version\""))
    }

    pub fn parse(text: &str) -> Result<Self> {
        let (size, events) = read(text)?;
        Ok(Self {
            size,
            events: events.collect::<Result<_>>()?,
        })
    }

    /// Plays one event at a time, so that a long recording takes little memory.
    pub fn last_screen(text: &str) -> Result<Screen> {
        let (size, mut events) = read(text)?;
        let mut screen = Screen::new(size);
        events.try_for_each(|event| event.map(|(_, event)| event.apply(&mut screen)))?;
        Ok(screen)
    }

    /// Plays to the end, showing the screen to `at_marker` at each marker.
    pub fn play(&self, mut at_marker: impl FnMut(&str, &Screen)) -> Screen {
        let mut screen = Screen::new(self.size);
        for (_, event) in &self.events {
            event.apply(&mut screen);
            if let Event::Marker(label) = event {
                at_marker(label, &screen);
            }
        }
        screen
    }
}

fn read(text: &str) -> Result<(Size, impl Iterator<Item = Result<(f64, Event)>>)> {
    let mut lines = text
        .trim_start_matches('\u{feff}')
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    let (header, _) = lines.next().context("the recording is empty")?;
    let header: Header =
        serde_json::from_str(header).context("the first line is not an asciicast v2 header")?;
    ensure!(
        header.version == 2,
        "this is asciicast v{}, and only v2 can be read",
        header.version
    );
    let events = lines.filter_map(|(line, number)| {
        parse_event(line)
            .with_context(|| format!("line {number}"))
            .transpose()
    });
    Ok((Size::new(header.width, header.height)?, events))
}

fn parse_event(line: &str) -> Result<Option<(f64, Event)>> {
    let (time, code, data): (f64, String, String) = serde_json::from_str(line)?;
    let event = match code.as_str() {
        "o" => Event::Output(data),
        "i" => Event::Input(data),
        "m" => Event::Marker(data),
        "r" => match data
            .split_once('x')
            .map(|(cols, rows)| (cols.parse(), rows.parse()))
        {
            Some((Ok(cols), Ok(rows))) => Event::Resize(Size::new(cols, rows)?),
            _ => bail!("{data:?} is not a size such as 80x24"),
        },
        // The format asks readers to pass over codes that they do not know.
        _ => return Ok(None),
    };
    Ok(Some((time, event)))
}

pub fn header_line(size: Size) -> String {
    serde_json::json!(Header {
        version: 2,
        width: size.cols,
        height: size.rows
    })
    .to_string()
}

pub fn event_line(seconds: f64, event: &Event) -> String {
    let (code, data) = match event {
        Event::Resize(size) => ("r", &format!("{}x{}", size.cols, size.rows)),
        Event::Output(text) => ("o", text),
        Event::Input(text) => ("i", text),
        Event::Marker(text) => ("m", text),
    };
    serde_json::json!([(seconds * 1000.0).round() / 1000.0, code, data]).to_string()
}

/// The format holds text, so an unfinished last character waits for the next call.
#[derive(Default)]
pub struct OutputDecoder(utf8::Joiner);

impl OutputDecoder {
    pub fn event(&mut self, bytes: &[u8]) -> Event {
        let mut text = String::new();
        self.0.push(bytes, |whole| {
            text = String::from_utf8_lossy(whole).into_owned()
        });
        Event::Output(text)
    }
}
