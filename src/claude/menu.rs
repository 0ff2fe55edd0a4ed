//! The menus that Escape closes with nothing approved and nothing lost.

use super::layout::rule_width;
use super::reading::mix;
use crate::screen::Row;

/// A menu's first row starts with one of these. The rows below it are too varied to go by.
const TITLES: [&str; 11] = [
    "Background",
    "Effort",
    "Help",
    "Hooks",
    "Memory",
    "Permissions",
    "Plugins",
    "Resume session",
    "Select model",
    "Settings",
    "Theme",
];
const CLOSING_HINTS: [&str; 4] = [
    "esc to cancel",
    "esc to close",
    "esc to exit",
    "esc to go back",
];
const SEARCH_GLYPH: char = '⌕';
const EMPTY_SEARCHES: [&str; 4] = [
    "search settings…",
    "search…",
    "type to search",
    "type to search…",
];

/// It differs between two steps of one menu, so that the effect of an Escape can be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Menu(pub u64);

impl Menu {
    /// The rows must show a dialog in the composer's place.
    pub(super) fn read(rows: &[Row]) -> Option<Self> {
        let rule = rows.iter().rposition(|row| rule_width(row).is_some())?;
        let lines: Vec<String> = rows[rule + 1..]
            .iter()
            .map(Row::trimmed)
            .filter(|line| !line.is_empty())
            .collect();
        // Tabs follow a title after two spaces. A longer title is another dialog's.
        let title = lines.first()?.split("  ").next()?.trim_end_matches(':');
        // A narrow pane wraps the hints.
        let hints = lines[lines.len().saturating_sub(3)..]
            .join(" ")
            .to_lowercase();
        let hint = CLOSING_HINTS
            .into_iter()
            .find(|hint| hints.contains(hint))?;
        let has_typed_text = lines
            .iter()
            .filter_map(|line| line.split_once(SEARCH_GLYPH))
            .any(|(_, text)| {
                !EMPTY_SEARCHES.contains(&text.trim_matches([' ', '│']).to_lowercase().as_str())
            });
        (TITLES.contains(&title) && !has_typed_text)
            .then(|| Self(title.chars().chain(hint.chars()).fold(0, mix)))
    }
}

#[cfg(test)]
mod tests {
    use crate::claude::Reading;
    use crate::screen::Screen;

    fn menu(body: &str) -> Option<super::Menu> {
        Reading::of(&Screen::from_capture(&format!("{}\n{body}", "─".repeat(60))).unwrap()).menu
    }

    #[test]
    fn only_a_known_menu_with_no_typed_text_can_be_closed() {
        let settings = |search, hint| {
            menu(&format!(
                "  Settings  Status   Config\n  ⌕ {search}\n  ❯ Theme\n  {hint}"
            ))
        };
        let steps = [
            settings("Search settings…", "esc to go back"),
            settings("Search settings…", "esc to close"),
        ];
        assert!(steps.iter().all(Option::is_some) && steps[0] != steps[1]);
        assert_eq!(settings("the", "esc to close"), None);
        assert_eq!(menu(" Bash command\n ❯ 1. Yes\n Esc to cancel"), None);
        assert_eq!(
            menu(" Settings Error\n ❯ 1. Exit and fix\n Esc to cancel"),
            None
        );
    }
}
