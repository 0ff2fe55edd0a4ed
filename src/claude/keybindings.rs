//! The owner's `keybindings.json`, and the keys that do our jobs under it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Keys;

/// This action runs `/remote-control`.
pub(super) const ACTION: &str = "command:remote-control";
const MAX_BYTES: u64 = 1 << 20;
const SHIFT: u8 = 1;
const ALT: u8 = 2;
const CTRL: u8 = 4;
const SUPER: u8 = 8;
/// Before this release, a key bound to `chat:submit` does nothing while the list of commands is
/// open.
const SUBMITS_PAST_THE_LIST: [u32; 3] = [2, 1, 358];
/// It submits on every release, unless the owner has bound it.
const SPARE_SUBMIT: &str = "ctrl+enter";

/// Where a key is pressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Focus {
    Composer,
    Menu,
}

/// Each key that we send: the action that we want of it, and the keys that do that by default.
const JOBS: [(Focus, Keys, Option<&str>, &[&str]); 12] = [
    (
        Focus::Composer,
        Keys::Enter,
        Some("chat:submit"),
        &["enter"],
    ),
    (Focus::Composer, Keys::Backspaces, None, &["backspace"]),
    (Focus::Composer, Keys::Deletes, None, &["delete"]),
    (Focus::Composer, Keys::LineEnd, None, &["ctrl+e"]),
    (Focus::Composer, Keys::LineStart, None, &["ctrl+a"]),
    (Focus::Menu, Keys::Enter, Some("select:accept"), &["enter"]),
    (
        Focus::Menu,
        Keys::Up,
        Some("select:previous"),
        &["up", "ctrl+p", "k"],
    ),
    (
        Focus::Menu,
        Keys::Down,
        Some("select:next"),
        &["down", "ctrl+n", "j"],
    ),
    (Focus::Menu, Keys::Left, None, &["left"]),
    (Focus::Menu, Keys::Right, None, &["right"]),
    (Focus::Menu, Keys::Tab, None, &["tab"]),
    (Focus::Menu, Keys::Space, None, &["space"]),
];

/// The jobs whose usual key the owner has rebound, each with the bytes of another that does it, if
/// there is one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KeyMap(Vec<(Focus, Keys, Option<String>)>);

#[derive(Default, Deserialize)]
pub(super) struct Bindings {
    bindings: Vec<Block>,
}

#[derive(Deserialize)]
struct Block {
    context: String,
    bindings: BTreeMap<String, Option<String>>,
}

#[derive(Clone, PartialEq)]
struct Stroke {
    key: String,
    modifiers: u8,
}

pub(crate) fn path(config_dir: &Path) -> PathBuf {
    config_dir.join("keybindings.json")
}

impl KeyMap {
    /// Claude Code uses its defaults in place of a file that does not parse.
    pub fn load(config_dir: &Path, release: &[u32]) -> Self {
        Self::of(&Bindings::load(config_dir).unwrap_or_default(), release)
    }

    pub fn parse(text: &str, release: &[u32]) -> Self {
        Self::of(&Bindings::parse(text).unwrap_or_default(), release)
    }

    fn of(file: &Bindings, release: &[u32]) -> Self {
        let rebound = JOBS
            .into_iter()
            .filter_map(|(focus, keys, action, defaults)| {
                let bindings = file.in_force(focus);
                // `spare`: it does the job when the owner has said nothing of it.
                let does_job = |chord: &[Stroke], spare: bool| {
                    let starts_a_chord = |(other, bound): &(Vec<Stroke>, Option<&str>)| {
                        bound.is_some() && other.len() > chord.len() && other.starts_with(chord)
                    };
                    let last = bindings.iter().rfind(|(other, _)| other == chord);
                    !bindings.iter().any(starts_a_chord)
                        && last.map_or(spare, |&(_, bound)| {
                            bound == action || (action.is_none() && bound.is_none())
                        })
                };
                if does_job(&parse_chord(defaults[0]), true) {
                    return None;
                }
                let submits = (focus, keys) == (Focus::Composer, Keys::Enter);
                let spares = if submits {
                    &[SPARE_SUBMIT]
                } else {
                    &defaults[1..]
                };
                let spares = spares.iter().map(|name| (parse_chord(name), true));
                let own = bindings
                    .iter()
                    .filter(|_| action.is_some())
                    .map(|(chord, _)| (chord.clone(), false));
                let mut candidates: Vec<_> = own.chain(spares).collect();
                if submits && release < SUBMITS_PAST_THE_LIST.as_slice() {
                    candidates.rotate_right(1);
                }
                candidates.retain(|(chord, spare)| does_job(chord, *spare));
                // A letter is text if its menu has just closed, so it comes last.
                candidates.sort_by_key(|(chord, _)| chord[0].is_text());
                let bytes = candidates
                    .iter()
                    .find_map(|(chord, _)| chord.iter().map(Stroke::bytes).collect());
                Some((focus, keys, bytes))
            });
        let escape = file
            .rebinds_escape()
            .then_some((Focus::Menu, Keys::Escape, None));
        Self(rebound.chain(escape).collect())
    }

    /// What to send for one press. `None` if no key does that job.
    pub fn bytes(&self, focus: Focus, keys: Keys) -> Option<&str> {
        match self.0.iter().find(|job| (job.0, job.1) == (focus, keys)) {
            Some((.., bytes)) => bytes.as_deref(),
            None => Some(keys.bytes()),
        }
    }
}

impl Bindings {
    pub(super) fn load(config_dir: &Path) -> Option<Self> {
        let file = std::fs::File::open(path(config_dir)).ok()?;
        Self::parse(&std::io::read_to_string(std::io::Read::take(file, MAX_BYTES)).ok()?).ok()
    }

    pub(super) fn parse(text: &str) -> serde_json::Result<Self> {
        // serde would also read a struct from an array.
        let object: serde_json::Map<_, _> =
            serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        serde_json::from_value(object.into())
    }

    /// A chord that runs the command, with its bytes. A plain letter could answer a dialog that has
    /// just opened, so each stroke must have Ctrl or Alt.
    pub(super) fn hotkey(&self) -> Option<(String, String)> {
        let in_force = self.in_force(Focus::Composer);
        let blocks = self
            .bindings
            .iter()
            .filter(|block| ["Chat", "Global"].contains(&block.context.as_str()));
        blocks
            .flat_map(|block| block.bindings.keys())
            .find_map(|name| {
                let chord = parse_chord(name);
                let is_overruled = |(other, action): &(Vec<Stroke>, Option<&str>)| {
                    (other.starts_with(&chord) || chord.starts_with(other))
                        && (*other != chord || *action != Some(ACTION))
                };
                let is_safe =
                    |stroke: &Stroke| stroke.modifiers & (CTRL | ALT) != 0 && stroke.key.len() == 1;
                let bytes: Option<String> = chord.iter().map(Stroke::bytes).collect();
                let works = !chord.is_empty()
                    && chord.iter().all(is_safe)
                    && !in_force.iter().any(is_overruled);
                Some((name.clone(), bytes.filter(|_| works)?))
            })
    }

    /// Whether the owner has said anything of this stroke, in any context.
    pub(super) fn uses(&self, stroke: &str) -> bool {
        let mut chords = self.bindings.iter().flat_map(|block| block.bindings.keys());
        chords.any(|chord| parse_chord(chord).first() == Some(&Stroke::parse(stroke)))
    }

    /// Each menu has a context of its own, so any that is not the composer's counts.
    fn rebinds_escape(&self) -> bool {
        let blocks = self
            .bindings
            .iter()
            .filter(|block| !["Chat", "Autocomplete"].contains(&block.context.as_str()));
        let closes = |action: &str| {
            [":cancel", ":close", ":dismiss", ":no"]
                .iter()
                .any(|end| action.ends_with(end))
        };
        blocks
            .flat_map(|block| &block.bindings)
            .any(|(name, action)| {
                let chord = parse_chord(name);
                chord.first() == Some(&Stroke::parse("escape"))
                    && (chord.len() > 1 || !action.as_deref().is_some_and(closes))
            })
    }
    /// Of two bindings for one chord, the later one holds.
    fn in_force(&self, focus: Focus) -> Vec<(Vec<Stroke>, Option<&str>)> {
        let contexts: &[&str] = match focus {
            Focus::Composer => &["Chat", "Autocomplete", "Global"],
            Focus::Menu => &["Select", "Global"],
        };
        let blocks = self
            .bindings
            .iter()
            .filter(|block| contexts.contains(&block.context.as_str()));
        let bindings = blocks.flat_map(|block| &block.bindings);
        bindings
            .map(|(chord, action)| (parse_chord(chord), action.as_deref()))
            .filter(|(chord, _)| !chord.is_empty())
            .collect()
    }
}

fn parse_chord(text: &str) -> Vec<Stroke> {
    if text == " " { "space" } else { text }
        .split_whitespace()
        .map(Stroke::parse)
        .collect()
}

impl Stroke {
    fn parse(text: &str) -> Self {
        let is_capital = text.len() == 1 && text.starts_with(|ch: char| ch.is_ascii_uppercase());
        let mut stroke = Self {
            key: String::new(),
            modifiers: if is_capital { SHIFT } else { 0 },
        };
        for part in text.to_lowercase().split('+') {
            match part {
                "shift" => stroke.modifiers |= SHIFT,
                "alt" | "opt" | "option" | "meta" => stroke.modifiers |= ALT,
                "ctrl" | "control" => stroke.modifiers |= CTRL,
                "cmd" | "command" | "super" | "win" => stroke.modifiers |= SUPER,
                "return" => stroke.key = "enter".into(),
                "esc" => stroke.key = "escape".into(),
                "del" => stroke.key = "delete".into(),
                "↑" => stroke.key = "up".into(),
                "↓" => stroke.key = "down".into(),
                key => stroke.key = key.into(),
            }
        }
        stroke
    }

    fn is_text(&self) -> bool {
        self.modifiers <= SHIFT && (self.key.len() == 1 || self.key == "space")
    }

    /// In the kitty keyboard protocol, which Claude Code always reads. `None` for a key that can
    /// cancel a turn.
    fn bytes(&self) -> Option<String> {
        let modifiers = self.modifiers + 1;
        let code = match (self.key.as_bytes(), self.modifiers) {
            (b"c" | b"d", CTRL) => return None,
            (b"up", _) => return Some(format!("\x1b[1;{modifiers}A")),
            (b"down", _) => return Some(format!("\x1b[1;{modifiers}B")),
            (b"right", _) => return Some(format!("\x1b[1;{modifiers}C")),
            (b"left", _) => return Some(format!("\x1b[1;{modifiers}D")),
            (b"enter", _) => b'\r',
            (b"tab", _) => b'\t',
            (b"space", _) => b' ',
            (&[letter], _) => letter,
            _ => return None,
        };
        Some(if self.modifiers == 0 {
            char::from(code).into()
        } else {
            format!("\x1b[{code};{modifiers}u")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NEW: &[u32] = &SUBMITS_PAST_THE_LIST;

    fn map(context: &str, bindings: &str, release: &[u32]) -> KeyMap {
        KeyMap::parse(
            &format!(r#"{{"bindings": [{{"context": "{context}", "bindings": {{{bindings}}}}}]}}"#),
            release,
        )
    }

    #[test]
    fn the_key_that_submits_is_the_one_that_the_owner_bound() {
        for (context, bindings, release, expected) in [
            (
                "Chat",
                r#""ctrl+e": "chat:externalEditor", "ctrl+s": "chat:submit""#,
                NEW,
                Some("\r"),
            ),
            ("Confirmation", r#""enter": null"#, NEW, Some("\r")),
            (
                "Chat",
                r#""Return": "chat:newline", "Meta+Enter": "chat:submit""#,
                NEW,
                Some("\x1b[13;3u"),
            ),
            (
                "Chat",
                r#""enter": "chat:newline", "meta+enter": "chat:submit""#,
                &[2, 1, 290],
                Some("\x1b[13;5u"),
            ),
            (
                "Chat",
                r#""enter": null, "ctrl+x s": "chat:submit""#,
                NEW,
                Some("\x1b[120;5us"),
            ),
            ("Global", r#""enter": "app:exit""#, NEW, Some("\x1b[13;5u")),
            ("Chat", r#""enter enter": "chat:submit""#, NEW, Some("\r\r")),
            (
                "Chat",
                r#""enter": "chat:newline", "ctrl+enter": null, "escape": "chat:submit""#,
                NEW,
                None,
            ),
        ] {
            assert_eq!(
                map(context, bindings, release).bytes(Focus::Composer, Keys::Enter),
                expected,
                "{bindings}"
            );
        }
    }

    #[test]
    fn escape_is_sent_only_while_it_closes_a_menu() {
        let sends = |context, bindings| {
            map(context, bindings, NEW)
                .bytes(Focus::Menu, Keys::Escape)
                .is_some()
        };
        assert!(
            sends("Chat", r#""escape": null"#) && sends("Select", r#""escape": "select:cancel""#)
        );
        assert!(
            !sends("Select", r#""Esc": "select:accept""#)
                && !sends("Settings", r#""escape": null"#)
        );
    }

    #[test]
    fn a_key_that_now_does_something_else_is_never_sent() {
        let swapped = map(
            "Select",
            r#""up": "select:next", "enter": null, "space": "select:accept""#,
            NEW,
        );
        let in_menu = [Keys::Up, Keys::Down, Keys::Enter, Keys::Space]
            .map(|keys| swapped.bytes(Focus::Menu, keys));
        assert_eq!(
            in_menu,
            [Some("\x1b[112;5u"), Some("\x1b[B"), Some(" "), None]
        );
        assert_eq!(
            map("Chat", r#""backspace": "chat:stash""#, NEW)
                .bytes(Focus::Composer, Keys::Backspaces),
            None
        );
        assert_eq!(KeyMap::parse(r#"{"bindings": ["#, NEW), KeyMap::default());
    }
}
