//! The list that opens beside a half-typed command or word. Enter takes its selected row, not what
//! was typed.

use super::COMMAND;
use super::layout::Layout;
use crate::screen::Row;

/// How the built-in command describes itself with the link down, and with it up.
const BUILT_IN: [&str; 2] = [
    "Control this session from your phone or claude.ai/code",
    "Disconnect Remote Control",
];
const POINTER: &str = "  ❯ ";

/// What submitting the composer would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Completion {
    /// No list is open.
    #[default]
    Absent,
    /// It runs Claude Code's own `/remote-control`.
    BuiltIn,
    /// It runs the command that was typed.
    Typed,
    /// It runs or inserts something else.
    Other,
}

struct Entry {
    /// A narrow pane replaces the start with `…`.
    name: String,
    alias: Option<String>,
    description: String,
}

impl Completion {
    pub(super) fn read(rows: &[Row], layout: &Layout) -> Self {
        let input = layout.input();
        let typed = rows[input.start].text_in(2..layout.width);
        let typed = Some(typed.trim())
            .filter(|word| input.len() == 1 && word.starts_with('/') && !word.contains(' '));
        // Fullscreen mode draws the list above the composer, over the end of the conversation.
        let above = rows[..layout.top_rule]
            .iter()
            .rev()
            .take_while(|row| row.indent().is_some_and(|col| col > 0));
        let places = [
            &rows[layout.footer()],
            &rows[layout.top_rule - above.count()..layout.top_rule],
        ];
        let Some(typed) = typed else {
            // A status line can have the pointer too, but it is drawn only together with the mode.
            let is_list = !places[0].iter().any(|row| row.has('⏵') || row.has('⏸'));
            let has_pointer = places[usize::from(!is_list)]
                .iter()
                .any(|row| row.has_at(0, POINTER));
            return if has_pointer {
                Self::Other
            } else {
                Self::Absent
            };
        };
        let entries = places
            .into_iter()
            .map(entries)
            .find(|entries| !entries.is_empty())
            .unwrap_or_default();
        match entries.split_first() {
            None => Self::Absent,
            Some((selected, _)) if !selected.is_called(typed) => Self::Other,
            Some((selected, rest)) => {
                let is_alone = !rest.iter().any(|other| other.name == selected.name);
                if typed == COMMAND && is_alone && selected.is_built_in() {
                    Self::BuiltIn
                } else {
                    Self::Typed
                }
            }
        }
    }
}

/// From the selected entry on. Older releases draw no pointer, and select the first.
fn entries(rows: &[Row]) -> Vec<Entry> {
    let selected = rows
        .iter()
        .rposition(|row| row.has_at(0, POINTER) && Entry::parse(row).is_some())
        .unwrap_or(0);
    let mut entries: Vec<Entry> = Vec::new();
    for row in &rows[selected..] {
        match (Entry::parse(row), entries.last_mut()) {
            (Some(entry), _) => entries.push(entry),
            (None, Some(entry)) => entry.description += &format!(" {}", row.trimmed()),
            (None, None) => {}
        }
    }
    entries
}

impl Entry {
    /// From `❯ /clear (new)    Start a new session`.
    fn parse(row: &Row) -> Option<Self> {
        row.indent().filter(|&col| col <= POINTER.chars().count())?;
        let text = row.trimmed();
        let (label, description) = text.trim_start_matches("❯ ").split_once("  ")?;
        let (name, alias) = label
            .split_once(" (")
            .map_or((label, None), |(name, rest)| (name, rest.strip_suffix(')')));
        name.starts_with(['/', '…']).then(|| Self {
            name: name.into(),
            alias: alias.map(|alias| format!("/{alias}")),
            description: description.trim().into(),
        })
    }

    fn is_called(&self, typed: &str) -> bool {
        self.name == typed
            || self.alias.as_deref() == Some(typed)
            || self
                .name
                .strip_prefix('…')
                .is_some_and(|end| typed.ends_with(end))
    }

    /// Any other command's description ends with where it is from, such as `(project)`.
    fn is_built_in(&self) -> bool {
        match self.description.strip_suffix('…') {
            Some(start) => BUILT_IN
                .iter()
                .any(|known| known.starts_with(start.trim_end())),
            None => !self.description.ends_with(')'),
        }
    }
}
