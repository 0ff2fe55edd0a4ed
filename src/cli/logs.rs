//! `logs`: the journal, in local time.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::args::{Logs, Options};
use super::output;
use crate::store::{Paths, Tail};
use crate::text::printable;

const FOLLOW_POLL: Duration = Duration::from_millis(200);

pub fn run(logs: &Logs, options: &Options) -> Result<bool> {
    let (mut tail, zone) = (Tail::new(&Paths::find()?), TimeZone::system());
    let since = logs.since.map(|age| Timestamp::try_from(SystemTime::now() - age)).transpose()?;
    loop {
        let mut shown = Vec::new();
        while let Some((time, entry)) = tail.next_entry().context("cannot read the journal")? {
            if since.is_none_or(|since| time >= since) && logs.name.as_ref().is_none_or(|name| *name == entry.session) {
                let time = zone.to_datetime(time).strftime("%F %T");
                shown.push(match options.json {
                    true => String::from_utf8_lossy(tail.line()).into_owned(),
                    false => printable(&format!("{time}  {}  {}: {}", entry.session, entry.event, entry.detail)),
                });
            }
        }
        match (shown.is_empty(), logs.follow) {
            (false, _) => output::line(shown.join("\n"))?,
            (true, false) => output::note("The journal has no such entry."),
            (true, true) => {}
        }
        if !logs.follow {
            return Ok(true);
        }
        std::thread::sleep(FOLLOW_POLL);
    }
}
