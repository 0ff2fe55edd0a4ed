//! The questions that Claude Code can ask before its session begins.

use super::layout::rule_width;
use crate::screen::Row;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StartupQuestion {
    Trust,
    AddedFolder,
    Resume,
    BypassPermissions,
    McpServers,
    Imports,
    DevelopmentChannels,
    ApiKey,
    SignIn,
    Theme,
    BadSettings,
    ManagedSettings,
    Terms,
}

/// The first that fits counts, because a question on trust can list a folder's MCP servers.
const PHRASES: [(&str, StartupQuestion); 13] = [
    ("Adding a new directory", StartupQuestion::AddedFolder),
    ("I trust this folder", StartupQuestion::Trust),
    ("Resume from summary", StartupQuestion::Resume),
    (
        "Bypass Permissions mode",
        StartupQuestion::BypassPermissions,
    ),
    ("Managed settings require", StartupQuestion::ManagedSettings),
    ("found in this project", StartupQuestion::McpServers),
    ("external CLAUDE.md", StartupQuestion::Imports),
    ("development channels", StartupQuestion::DevelopmentChannels),
    ("custom API key", StartupQuestion::ApiKey),
    ("Select login method", StartupQuestion::SignIn),
    ("Choose the text style", StartupQuestion::Theme),
    ("Settings Error", StartupQuestion::BadSettings),
    ("Consumer Terms", StartupQuestion::Terms),
];

impl StartupQuestion {
    /// The rows show a dialog in place of the composer.
    pub(super) fn read(rows: &[Row]) -> Option<Self> {
        // A resumed conversation stands above the dialog's rule, and can hold any phrase.
        let rule = rows.iter().rposition(|row| rule_width(row).is_some());
        let dialog = &rows[rule.unwrap_or(0)..];
        let text = dialog
            .iter()
            .map(Row::trimmed)
            .collect::<Vec<_>>()
            .join(" ");
        let known = PHRASES.iter().find(|(phrase, _)| text.contains(phrase));
        known.map(|&(_, question)| question)
    }
}
