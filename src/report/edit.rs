//! The sentences for a change to a kept session, whether by `edit` or by hand.

use std::path::Path;

use super::{Fix, Risk, Wording};
use crate::code::Code;
use crate::core::{Edit, Misfit, Part, Summary};
use crate::text::shell_word;

impl Wording {
    pub(super) fn of_edit(edit: &Edit, session: &Summary) -> Self {
        let has_started = session
            .record
            .as_ref()
            .is_some_and(|record| record.spec.first_arguments.is_none());
        let is_unused = |part: Part| part == Part::Wake && has_started;
        let list = |awaits_launch: bool| {
            let parts = edit.parts.iter().copied();
            let words: Vec<&str> = parts
                .filter(|&part| part.awaits_launch() == awaits_launch && !is_unused(part))
                .map(noun)
                .collect();
            (!words.is_empty()).then(|| words.join(", "))
        };
        let verb = if session.pid.is_some() {
            "restart"
        } else {
            "start"
        };
        let launch = format!("`panekeep {verb} {}`", shell_word(&session.name));
        let sentences = [
            edit.former_name.as_ref().map(|name| format!("Renamed from {name}.")),
            list(false).map(|parts| format!("Changed now: {parts}.")),
            list(true).map(|parts| format!("Changed from its next launch, as by {launch}: {parts}.")),
            edit.parts.iter().copied().any(is_unused).then(|| {
                "Its first prompt is changed, but only a first launch uses that. --resume-wake sets the prompt for a resume.".into()
            }),
            // Claude Code gives a title only to a remote session that it creates.
            (has_started && !session.is_server() && edit.parts.contains(&Part::Title)).then(|| {
                let send = format!("`panekeep send {} '/rename TITLE'`", shell_word(&session.name));
                format!("The phone keeps the old title for as long as the address stays, unless you run {send}.")
            }),
        ];
        let sentences: Vec<String> = sentences.into_iter().flatten().collect();
        match sentences.is_empty() {
            true => Self::new(Code::Edited, "It was so already. Nothing was changed."),
            false => Self::new(Code::Edited, sentences.join(" ")),
        }
    }

    pub(super) fn of_edit_by_hand(name: &str, copy: &Path) -> Self {
        let Risk { problem, fix, .. } = Risk::of_edit_by_hand(name, copy);
        Self::new(Code::EditedByHand, problem)
            .advising(fix)
            .fixed_by(Fix::Doctor)
    }
}

impl Risk {
    pub fn of_edit_by_hand(name: &str, copy: &Path) -> Self {
        Self {
            is_blocking: false,
            problem: format!(
                "{name}'s record was edited by hand while a watcher ran. That edit is not in effect, and is saved as {}.",
                copy.display()
            ),
            fix: "Make the change with `panekeep edit`, and delete that file.".into(),
        }
    }

    pub fn of_unread_edit(name: &str, file: &Path) -> Self {
        Self {
            is_blocking: false,
            problem: format!(
                "{name}'s record, {}, has been edited by hand, and the watcher has not read that.",
                file.display()
            ),
            fix: "Restart the watcher, or make the change with `panekeep edit`.".into(),
        }
    }
}

impl Misfit {
    pub(crate) fn message(self) -> &'static str {
        match self {
            Self::WouldBecomeServer => {
                "a session cannot become a server; `panekeep new NAME -- remote-control` starts one"
            }
            Self::WouldStopServing => {
                "that is a server, so its arguments must start with `remote-control`"
            }
            Self::PromptForServer => {
                "a server takes no prompt, so it cannot have --wake or --resume-wake"
            }
            Self::SetByArguments => {
                "its own arguments set that; give them again after `--`, with the change"
            }
        }
    }
}

fn noun(part: Part) -> &'static str {
    match part {
        Part::Title => "title",
        Part::Mode => "permission mode",
        Part::Arguments => "arguments",
        Part::Wake => "first prompt",
        Part::ResumeWake => "resume prompt",
        Part::Restart => "restart rule",
        Part::Command => "command",
        Part::EnvFile => "env file",
        Part::AutoContinue => "auto-continue",
    }
}
