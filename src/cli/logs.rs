//! `logs`: the journal, in local time.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;

use super::args::{Logs, Options};
use super::output;
use crate::report::printable;
use crate::store::Paths;

const FOLLOW_POLL: Duration = Duration::from_millis(200);

#[derive(Deserialize)]
struct Entry {
    time: String,
    session: String,
    event: String,
    detail: String,
}

pub fn run(logs: &Logs, options: &Options) -> Result<bool> {
    let paths = Paths::find()?;
    let (zone, since) =
        (TimeZone::system(), logs.since.map(|age| Timestamp::try_from(SystemTime::now() - age)).transpose()?);
    let render = |line: &[u8]| {
        // A line that a full disk cut short is passed over.
        let entry: Entry = serde_json::from_slice(line).ok()?;
        let time: Timestamp = entry.time.parse().ok()?;
        let is_wanted =
            since.is_none_or(|since| time >= since) && logs.name.as_ref().is_none_or(|name| *name == entry.session);
        is_wanted.then(|| match options.json {
            true => String::from_utf8_lossy(line).trim_end().to_owned(),
            false => printable(&format!(
                "{}  {}  {}: {}",
                zone.to_datetime(time).strftime("%F %T"),
                entry.session,
                entry.event,
                entry.detail
            )),
        })
    };
    let mut line = Vec::new();
    let mut print_new = |reader: &mut BufReader<File>| {
        let mut shown = Vec::new();
        while reader.read_until(b'\n', &mut line).context("cannot read the journal")? > 0 && line.ends_with(b"\n") {
            shown.extend(render(&line));
            line.clear();
        }
        if shown.is_empty() { Ok(()) } else { output::line(shown.join("\n")) }
    };
    let open = |path| File::open(path).ok().map(BufReader::new);
    open(paths.old_journal()).map(|mut older| print_new(&mut older)).transpose()?;
    let mut current = open(paths.journal());
    loop {
        let inode = |reader: &Option<BufReader<File>>| {
            reader.as_ref().and_then(|reader| reader.get_ref().metadata().ok()).map(|file| file.ino())
        };
        // Opened first, so that nothing is written to the old file after we have left it.
        let newest = open(paths.journal());
        current.as_mut().map(&mut print_new).transpose()?;
        if newest.is_some() && inode(&newest) != inode(&current) {
            current = newest;
        } else if logs.follow {
            std::thread::sleep(FOLLOW_POLL);
        } else {
            return Ok(true);
        }
    }
}
