//! Commands that go to tmux together, and the lines that come back.
//!
//! tmux does not escape what it prints, so a pane can show any line of the protocol. Our own lines
//! therefore start with a mark that no pane can know, and a pane's rows are counted, never parsed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use super::{PaneId, quote};

/// The standard library seeds its hashers from the system's random source.
pub(super) static MARK: LazyLock<String> =
    LazyLock::new(|| format!("pk{:016x}", RandomState::new().hash_one(0)));

/// The kind of record that describes a pane which is about to be captured. Its first field is the
/// number of rows.
pub(super) const CAPTURE: &str = "capture";
/// The kind of record which announces that the next command prints a pane's rows, verbatim.
pub(super) const ROWS: &str = "rows";
pub(super) const DONE: &str = "done";

#[derive(Default)]
pub(super) struct Script(String);

impl Script {
    /// A failing command does not stop those that were pushed separately.
    pub(super) fn push(&mut self, command: &str) {
        self.0.push_str(command);
        self.0.push('\n');
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The text to send, which ends by printing a `done` record.
    pub(super) fn finish(mut self) -> String {
        self.push(&format!("display-message -p {}", record_format(DONE, &[])));
        self.0
    }
}

/// A quoted format that prints one record.
pub(super) fn record_format(kind: &str, fields: &[&str]) -> String {
    quote::argument([&[MARK.as_str(), kind], fields].concat().join("\t"))
}

pub(super) fn print(pane: PaneId, kind: &str, fields: &[&str]) -> String {
    format!(
        "display-message -p -t {pane} {}",
        record_format(kind, fields)
    )
}

/// Prints an empty record by a command that no hook can follow, so that what comes next is the next
/// command's output.
pub(super) fn announce(kind: &str) -> String {
    format!(
        "list-commands -F {} list-commands",
        record_format(kind, &[])
    )
}

/// Runs the commands only if the pane exists and the format is true, with no gap between the check
/// and them.
pub(super) fn only_if(pane: PaneId, condition: &str, commands: &[String]) -> String {
    // For a missing pane, tmux evaluates the format against some other one.
    let condition = quote::argument(format!("#{{&&:#{{==:#{{pane_id}},{pane}}},{condition}}}"));
    format!(
        "if-shell -F -t {pane} {condition} {}",
        quote::argument(commands.join(" ; "))
    )
}

/// One of our own lines, and the lines of plain output that followed it.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Record {
    pub kind: String,
    pub fields: Vec<String>,
    pub body: Vec<Vec<u8>>,
}

impl Record {
    pub(super) fn parse(line: &[u8]) -> Option<Self> {
        let rest = line.strip_prefix(MARK.as_bytes())?.strip_prefix(b"\t")?;
        let mut fields = rest
            .split(|&byte| byte == b'\t')
            .map(|field| String::from_utf8_lossy(field).into_owned());
        Some(Self {
            kind: fields.next()?,
            fields: fields.collect(),
            body: Vec::new(),
        })
    }

    pub(super) fn number(&self, field: usize) -> Option<usize> {
        self.fields
            .get(field)?
            .trim_start_matches(['%', '@', '$'])
            .parse()
            .ok()
    }

    pub(super) fn flag(&self, field: usize) -> bool {
        self.number(field).is_some_and(|value| value != 0)
    }
}

#[derive(Default)]
pub(super) struct Reply {
    pub records: Vec<Record>,
    /// The last error that a one-shot client printed.
    pub complaint: Option<String>,
}

impl Reply {
    pub(super) fn push_line(&mut self, line: &[u8]) {
        match (Record::parse(line), self.records.last_mut()) {
            (Some(record), _) => self.records.push(record),
            (None, Some(last)) => last.body.push(line.into()),
            (None, None) => {}
        }
    }

    pub(super) fn is_done(&self) -> bool {
        self.records
            .last()
            .is_some_and(|record| record.kind == DONE)
    }

    pub(super) fn all(&self, kind: &str) -> impl Iterator<Item = &Record> {
        self.records
            .iter()
            .filter(move |record| record.kind == kind)
    }

    /// The records of this kind, by the pane that their first field names.
    pub(super) fn by_pane(&self, kind: &str) -> BTreeMap<PaneId, &Record> {
        self.all(kind)
            .filter_map(|record| Some((PaneId(record.number(0)? as u32), record)))
            .collect()
    }
}
