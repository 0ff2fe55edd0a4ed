//! Permission modes, and which one a session was last in.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "camelCase")]
#[value(rename_all = "camelCase")]
pub enum Mode {
    #[serde(alias = "manual")]
    #[value(alias = "manual")]
    Default,
    AcceptEdits,
    Plan,
    Auto,
    DontAsk,
    BypassPermissions,
}

/// The last mode in a transcript. Only a prompt's entry has a time, so any other has a range.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RecordedMode {
    pub mode: Mode,
    pub earliest: SystemTime,
    pub latest: SystemTime,
}

impl Mode {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.into()).ok()
    }

    /// From a hint in the footer, such as `⏸ plan mode on (shift+tab to cycle)`.
    pub(super) fn of_hint(hint: &str) -> Option<Self> {
        let (_, after) = hint.split_once('⏵').or_else(|| hint.split_once('⏸'))?;
        let label = after.trim_start_matches('⏵').strip_prefix(' ')?;
        let labels = [
            ("manual mode on", Self::Default),
            ("accept edits on", Self::AcceptEdits),
            ("plan mode on", Self::Plan),
            ("auto mode on", Self::Auto),
            ("don't ask on", Self::DontAsk),
            ("bypass permissions on", Self::BypassPermissions),
        ];
        labels
            .into_iter()
            .find_map(|(start, mode)| label.starts_with(start).then_some(mode))
    }

    pub(super) fn flag(self) -> [String; 2] {
        [
            "--permission-mode".into(),
            serde_json::json!(self).as_str().unwrap_or_default().into(),
        ]
    }

    /// Higher for a mode that does more without asking.
    fn power(self) -> u8 {
        match self {
            Self::Plan => 0,
            Self::DontAsk => 1,
            Self::Default => 2,
            Self::AcceptEdits => 3,
            Self::Auto => 4,
            Self::BypassPermissions => 5,
        }
    }
}

impl RecordedMode {
    /// Whichever came later of this and the mode that was `known` at a time, and the stricter if
    /// either may have. An unknown mode is left to Claude Code's settings, and is replaced in doubt
    /// only by one that asks first.
    pub fn or_later(self, known: Option<Mode>, known_at: Option<SystemTime>) -> Option<Mode> {
        let is_stricter = self.mode.power() < known.unwrap_or(Mode::AcceptEdits).power();
        match known_at {
            Some(at) if self.earliest > at => Some(self.mode),
            Some(at) if self.latest < at => known,
            _ if is_stricter => Some(self.mode),
            _ => known,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::Mode::{BypassPermissions as Bypass, Plan};
    use super::*;

    #[test]
    fn the_later_witness_wins_and_the_stricter_in_doubt() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        for (recorded, known, known_at, expected) in [
            (Plan, Some(Bypass), Some(1), Some(Plan)),
            (Bypass, Some(Plan), Some(1), Some(Bypass)),
            (Plan, Some(Bypass), Some(9), Some(Bypass)),
            (Bypass, None, Some(9), None),
            (Plan, Some(Bypass), Some(5), Some(Plan)),
            (Bypass, Some(Plan), Some(5), Some(Plan)),
            (Bypass, Some(Plan), None, Some(Plan)),
            (Bypass, None, None, None),
        ] {
            let recorded = RecordedMode {
                mode: recorded,
                earliest: at(4),
                latest: at(6),
            };
            assert_eq!(
                recorded.or_later(known, known_at.map(at)),
                expected,
                "{recorded:?} {known:?} {known_at:?}"
            );
        }
    }
}
