//! What sessions can be called.

use std::path::Path;

/// This keeps the path of a kept session's socket short enough.
const MAX_NAME_BYTES: usize = 28;

/// The name for a kept session with this title: its slug, and a number if that is taken.
pub(crate) fn free_name(title: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let lower = title.to_lowercase();
    let words: Vec<&str> = lower
        .split(|ch: char| !ch.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let slug = words.join("-");
    let slug = slug[..slug.floor_char_boundary(MAX_NAME_BYTES)].trim_end_matches('-');
    let slug = if slug.is_empty() { "session" } else { slug };
    let mut names = [slug.to_owned()]
        .into_iter()
        .chain((2..).map(|number| format!("{slug}-{number}")));
    names.find(|name| !is_taken(name)).unwrap_or_default()
}

/// The names that a pane answers to, from the shortest to one that no other pane can have.
pub(crate) fn pane_names(tmux_session: &str, place: &str, socket: &Path) -> [String; 5] {
    let server = socket.file_name().unwrap_or_default().display();
    [
        tmux_session.into(),
        format!("{tmux_session}:{place}"),
        format!("{tmux_session}@{server}"),
        format!("{tmux_session}:{place}@{server}"),
        format!("{tmux_session}:{place}@{}", socket.display()),
    ]
}

#[cfg(test)]
mod tests {
    use super::free_name;

    #[test]
    fn any_title_gives_a_free_plain_name() {
        let name = |title: &str| free_name(title, |name| ["api", "api-2"].contains(&name));
        for (title, expected) in [
            ("Fix: the #1 bug!", "fix-the-1-bug"),
            ("API", "api-3"),
            ("../..", "session"),
            ("-日本語", "日本語"),
        ] {
            assert_eq!(name(title), expected);
        }
        assert_eq!(name(&"語".repeat(99)), "語".repeat(9));
    }
}
