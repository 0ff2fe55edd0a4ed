//! The key binding that runs `/remote-control` and touches no text.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};

use super::keybindings::{self, ACTION, Bindings};

/// We bind the first of these that is free. No terminal or default binding uses any of them.
const CHORDS: [&str; 4] = [
    "ctrl+alt+shift+r",
    "ctrl+alt+shift+k",
    "ctrl+alt+shift+y",
    "ctrl+alt+shift+z",
];
const CONTEXT: &str = "Chat";
/// A running session has read a change to the file by then.
const PICK_UP: Duration = Duration::from_secs(5);

/// Whether one key can re-arm a session.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Hotkey {
    #[default]
    Unbound,
    /// The file has only just changed, so the key may do nothing yet.
    JustBound,
    /// The key would open the first-use confirmation, which a draft hides and a turn shares the
    /// screen with.
    AwaitsConsent,
    /// These are the bytes to send.
    Ready(String),
}

/// What `hotkey on` or `off` makes of a file.
pub(crate) struct Edit {
    pub(crate) text: String,
    /// This chord runs the command afterwards.
    pub(crate) chord: Option<String>,
}

impl Hotkey {
    /// The answer on consent can be costly, so it is asked for only if there is a binding.
    pub(crate) fn load(config_dir: &Path, has_consent: impl FnOnce() -> bool) -> Self {
        let Some((_, bytes)) = Bindings::load(config_dir).and_then(|file| file.hotkey()) else {
            return Self::Unbound;
        };
        let age = || {
            keybindings::path(config_dir)
                .metadata()
                .ok()?
                .modified()
                .ok()?
                .elapsed()
                .ok()
        };
        match age() {
            _ if !has_consent() => Self::AwaitsConsent,
            Some(age) if age < PICK_UP => Self::JustBound,
            _ => Self::Ready(bytes),
        }
    }
}

/// The chord that runs the command under this text of `keybindings.json`. A missing file is empty.
pub(crate) fn bound_chord(text: &str) -> Result<Option<String>> {
    Ok(parse(text)?.hotkey().map(|(chord, _)| chord))
}

/// Adds the binding unless the owner has one that we can press. All else stays as it was written.
pub(crate) fn bind(text: &str) -> Result<Edit> {
    let bindings = parse(text)?;
    if let Some((chord, _)) = bindings.hotkey() {
        return Ok(Edit {
            text: text.into(),
            chord: Some(chord),
        });
    }
    let Some(chord) = CHORDS.into_iter().find(|chord| !bindings.uses(chord)) else {
        bail!(
            "{} are all taken; bind a key with Ctrl or Alt to \"{ACTION}\" yourself",
            CHORDS.join(", ")
        );
    };
    edit(text, |root| {
        let binding = CstInputValue::Object(vec![(chord.into(), ACTION.into())]);
        let block = vec![
            ("context".into(), CONTEXT.into()),
            ("bindings".into(), binding),
        ];
        root.array_value_or_set("bindings")
            .append(CstInputValue::Object(block));
    })
}

/// Removes the bindings that `bind` can have added. One that the owner chose stays.
pub(crate) fn unbind(text: &str) -> Result<Edit> {
    parse(text)?;
    edit(text, |root| {
        for block in root
            .array_value("bindings")
            .iter()
            .flat_map(|blocks| blocks.elements())
        {
            let Some(bindings) = block
                .as_object()
                .and_then(|block| block.object_value("bindings"))
            else {
                continue;
            };
            let ours: Vec<_> = CHORDS
                .into_iter()
                .filter_map(|chord| bindings.get(chord))
                .filter(is_our_action)
                .collect();
            if !ours.is_empty() && ours.len() == bindings.properties().len() {
                block.remove();
            } else {
                ours.into_iter().for_each(|binding| binding.remove());
            }
        }
    })
}

fn is_our_action(binding: &jsonc_parser::cst::CstObjectProp) -> bool {
    let action = binding
        .value()
        .and_then(|value| value.as_string_lit()?.decoded_value().ok());
    action.as_deref() == Some(ACTION)
}

fn parse(text: &str) -> Result<Bindings> {
    Ok(if text.trim().is_empty() {
        Bindings::default()
    } else {
        Bindings::parse(text)?
    })
}

fn edit(text: &str, change: impl FnOnce(&CstObject)) -> Result<Edit> {
    let body = text.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(body, &Default::default()).context("it cannot be edited")?;
    change(&root.object_value_or_set());
    let text = format!("{}{root}", &text[..text.len() - body.len()]);
    Ok(Edit {
        chord: bound_chord(&text)?,
        text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "\u{feff}{\r\n\t\"$schema\": \"x\",\r\n\t\"bindings\": [\r\n\t\t{ \"context\": \"Chat\", \"bindings\": { \"ctrl+s\": null } }\r\n\t]\r\n}\r\n";

    #[test]
    fn on_and_then_off_leaves_the_file_as_it_was_written() {
        let on = bind(OWN).unwrap();
        assert_eq!(on.chord.as_deref(), Some(CHORDS[0]));
        assert!(!on.text.replace("\r\n", "").contains('\n'), "{:?}", on.text);
        assert_eq!(bind(&on.text).unwrap().text, on.text);
        let off = unbind(&on.text).unwrap();
        assert_eq!((off.text.as_str(), off.chord), (OWN, None));
        assert_eq!(bind("").unwrap().chord.as_deref(), Some(CHORDS[0]));
    }

    #[test]
    fn the_owners_binding_is_used_if_it_is_no_text_and_a_key_that_is_taken_is_not() {
        let with = |binding: &str| OWN.replace("\"ctrl+s\": null", binding);
        for (binding, chord) in [
            (r#""meta+r": "command:remote-control""#, "meta+r"),
            (r#""ctrl+x r": "command:remote-control""#, CHORDS[0]),
            (r#""Shift+Control+Alt+R": "chat:stash""#, CHORDS[1]),
        ] {
            let on = bind(&with(binding)).unwrap();
            assert_eq!(on.chord.as_deref(), Some(chord), "{binding}");
            assert_eq!(unbind(&on.text).unwrap().text, with(binding));
        }
    }

    #[test]
    fn a_file_that_claude_code_would_not_read_is_refused() {
        for text in [
            "{\"bindings\": [",
            "// mine\n{\"bindings\": []}",
            "[]",
            "{\"bindings\": {}}",
        ] {
            assert!(bind(text).is_err() && unbind(text).is_err(), "{text}");
        }
    }
}
