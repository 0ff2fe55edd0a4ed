//! `logs`: the journal, in local time.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::args::{Logs, Options};
use super::output;
use crate::store::{Paths, Tail};
use crate::text::{printable, suggestion};

const FOLLOW_POLL: Duration = Duration::from_millis(200);

pub(super) fn run(logs: &Logs, options: &Options) -> Result<bool> {
    let (mut tail, zone) = (Tail::new(&Paths::find()?), TimeZone::system());
    let since = logs
        .since
        .map(|age| Timestamp::try_from(SystemTime::now() - age))
        .transpose()?;
    // This is the session that last had the name. Its entries under other names are shown too.
    let mut id = None;
    let mut names = BTreeSet::new();
    loop {
        let mut entries = Vec::new();
        while let Some((time, entry)) = tail.next_entry().context("cannot read the journal")? {
            let has_name = logs.name.as_ref().is_none_or(|name| *name == entry.session);
            names.insert(entry.session.clone());
            if has_name && entry.id.is_some() {
                id.clone_from(&entry.id);
            }
            if since.is_none_or(|since| time >= since) {
                let time = zone.to_datetime(time).strftime("%F %T");
                let line = match options.json {
                    true => String::from_utf8_lossy(tail.line()).into_owned(),
                    false => printable(&format!(
                        "{time}  {}  {}: {}",
                        entry.session, entry.event, entry.detail
                    )),
                };
                entries.push((has_name, entry.id, line));
            }
        }
        let is_shown = |(has_name, own, _): &(bool, Option<String>, String)| {
            *has_name || (own.is_some() && *own == id)
        };
        let shown: Vec<String> = entries
            .into_iter()
            .filter(is_shown)
            .map(|(.., line)| line)
            .collect();
        match (shown.is_empty(), logs.follow) {
            (false, _) => output::line(shown.join("\n"))?,
            (true, false) => {
                let unknown = logs.name.as_ref().filter(|name| !names.contains(*name));
                let ending = unknown
                    .map(|name| suggestion(name, &names))
                    .filter(|it| !it.is_empty());
                output::note(format!(
                    "The journal has no such entry{}",
                    ending.as_deref().unwrap_or(".")
                ))
            }
            (true, true) => {}
        }
        if !logs.follow {
            return Ok(true);
        }
        std::thread::sleep(FOLLOW_POLL);
    }
}
