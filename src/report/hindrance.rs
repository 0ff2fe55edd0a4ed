//! The codes and sentences for what keeps a session from coming back as it was.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::revival::story;
use super::{Fix, Wording};
use crate::claude::Cause;
use crate::code::Code;
use crate::core::{ExitCause, Findings, Question, Record, Trouble};
use crate::text::shell_word;

/// Something that the owner can put right before the session dies.
#[derive(Serialize, Deserialize)]
pub struct Risk {
    /// It would not be launched at all.
    #[serde(rename = "blocks")]
    pub is_blocking: bool,
    pub problem: String,
    pub fix: String,
}

impl fmt::Display for Risk {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(format!("{} {}", self.problem, self.fix).trim_end())
    }
}

impl Risk {
    pub fn all_of(name: &str, record: &Record, findings: &Findings) -> Vec<Self> {
        let hindrance = findings
            .hindrance
            .as_ref()
            .map(|it| Self::of_trouble(it.trouble, &it.detail, name, record));
        let (spec, supplied, mut risks) =
            (&record.spec, &findings.supplied, Vec::from_iter(hindrance));
        risks.extend(
            findings
                .questions
                .iter()
                .map(|question| Self::of_question(question, name)),
        );
        let Some(variables) = &spec.variables else {
            return risks;
        };
        let names = variables.at_risk(supplied);
        let account = variables.of_account(&names);
        let others: Vec<String> = names
            .into_iter()
            .filter(|name| !account.contains(name))
            .collect();
        let outcomes = [
            (
                account,
                !spec.command_may_sign_in,
                "would not be revived without",
            ),
            (others, false, "would come back without"),
        ];
        for (names, is_blocking, outcome) in
            outcomes.into_iter().filter(|(names, ..)| !names.is_empty())
        {
            let unless = if spec.command.is_some() && !is_blocking {
                ", unless its command sets that"
            } else {
                ""
            };
            let problem = format!(
                "After a reboot, {name} {outcome} {}{unless}.",
                names.join(", ")
            );
            risks.push(Self {
                is_blocking,
                problem,
                fix: format!("{}.", supply_variables(name)),
            });
        }
        for list in variables
            .shortened
            .iter()
            .filter(|list| supplied.get(list).is_none())
        {
            let problem = format!(
                "After a reboot, {name} would have only those paths in {list} that exist now."
            );
            risks.push(Self {
                is_blocking: false,
                problem,
                fix: format!("{}.", supply_variables(name)),
            });
        }
        risks
    }

    pub(super) fn of_pause(name: &str) -> Self {
        Self {
            is_blocking: true,
            problem: format!("{name} is not revived while it is paused."),
            fix: format!("Run `panekeep unpause {}`.", shell_word(name)),
        }
    }

    fn of_question(question: &Question, name: &str) -> Self {
        let (problem, fix) = match question {
            Question::Trust => (
                format!("{name} will stop at the question of trust when it is revived."),
                "Run `claude` in its folder once, and answer it.",
            ),
            Question::AddedFolder(folder) => (
                format!(
                    "Claude Code asks about {} at each launch, so {name} would be revived without that folder.",
                    folder.display()
                ),
                "Run `claude` in that folder once, and trust it.",
            ),
            Question::Flag(flag) => (
                format!("{name} will stop at a question when it is revived, because of {flag}."),
                "Start it without that flag, if it must come back unattended.",
            ),
        };
        Self {
            is_blocking: false,
            problem,
            fix: fix.into(),
        }
    }

    pub(super) fn of_trouble(trouble: Trouble, detail: &str, name: &str, record: &Record) -> Self {
        let (_, problem, fix) = describe(trouble, detail, name, record);
        Self {
            is_blocking: true,
            problem: format!("{name} could not be revived. {problem}"),
            fix: format!("{fix}."),
        }
    }
}

impl Wording {
    pub(super) fn of_trouble(trouble: Trouble, name: &str, record: &Record) -> Self {
        let (code, problem, fix) = describe(
            trouble,
            record.error.as_deref().unwrap_or_default(),
            name,
            record,
        );
        let start = format!("`panekeep start {}`", shell_word(name));
        let then = if fix.contains(&start) {
            String::new()
        } else {
            format!(", then run {start}")
        };
        // `start` alone would only be refused again.
        let needs_more = matches!(trouble, Trouble::Confined | Trouble::NoAccount);
        Self::new(code, problem)
            .advising(format!("{fix}{then}."))
            .fixed_by(if needs_more { Fix::Doctor } else { Fix::Start })
    }

    pub(super) fn of_missing_variables(names: &[String], name: &str) -> Self {
        let detail = format!(
            "It came back without {}. {}, then restart it.",
            names.join(", "),
            supply_variables(name)
        );
        Self::new(Code::MissingVariables, detail).fixed_by(Fix::Doctor)
    }
}

fn supply_variables(name: &str) -> String {
    format!(
        "Supply that with `panekeep keep --env-file FILE {}`, or with --command",
        shell_word(name)
    )
}

/// The code, what is wrong, and the fix without its full stop. `detail` is the path, the names or
/// the error at fault.
fn describe(trouble: Trouble, detail: &str, name: &str, record: &Record) -> (Code, String, String) {
    let command = |verb: &str| format!("`panekeep {verb} {}`", shell_word(name));
    let (start, give_command) = (
        command("start"),
        command("keep --command 'SANDBOX … claude'"),
    );
    match trouble {
        Trouble::NoFolder => (
            Code::NoFolder,
            format!("Its folder, {}, is missing.", record.spec.folder.display()),
            "Restore it".into(),
        ),
        Trouble::NoTranscript => {
            let (id, files) = (record.conversation.as_deref().unwrap_or_default(), record.spec.files.display());
            let fix = format!("Restore it and run {start}, or give it up with {}", command("rm"));
            (Code::NoTranscript, format!("Conversation {id} is not in {files}/projects."), fix)
        }
        Trouble::CrashLoop(why) => {
            let cause = if why == ExitCause::LaunchFailed && !detail.is_empty() {
                format!("{}: {detail}", story(why))
            } else {
                story(why)
            };
            let fix = format!("{} shows its last words, and {start} tries again", command("screen"));
            (Code::CrashLoop, format!("It keeps dying. {cause}."), fix)
        }
        Trouble::Confined => (
            Code::Sandboxed,
            "It was started in a sandbox or a container, and must not come back outside it.".into(),
            format!("Give the command that starts it with {give_command}"),
        ),
        Trouble::MaybeConfined => (
            Code::Sandboxed,
            "It ran without permission checks, and panekeep never saw whether a sandbox held it.".into(),
            format!("If one did, first give its command with {give_command}. {start} resumes it"),
        ),
        Trouble::LinkTaken(Cause::TakenOver) => (
            Code::TakenOver,
            "Another connection took it over before it ended.".into(),
            format!("{start} takes it back"),
        ),
        Trouble::LinkTaken(Cause::AccountChanged) => (
            Code::AccountChanged,
            "The signed-in account changed before it ended.".into(),
            format!("{start} connects under the new one"),
        ),
        Trouble::LinkTaken(_) => (
            Code::EndedElsewhere,
            "It was ended or archived from another device.".into(),
            format!("{start} reopens it"),
        ),
        Trouble::LinkWouldOpen => (
            Code::LinkWouldOpen,
            "You turned its link off, and remoteControlAtStartup would turn it on.".into(),
            format!("Set that to false in {detail}"),
        ),
        Trouble::SignedOut => (
            Code::NeedsLogin,
            "Its sign-in was refused. It starts again after you run /login in any Claude Code here.".into(),
            format!("{start} tries now"),
        ),
        Trouble::NoPath => {
            (Code::NoPath, format!("Its command line names {detail}, which is missing."), "Restore it".into())
        }
        Trouble::BadCommand => (
            Code::BadCommand,
            "Its --command started Claude Code without the session's arguments, so that process was ended.".into(),
            "Make the command pass them on, as \"$@\" does in a script".into(),
        ),
        Trouble::BadEnvFile => {
            (Code::BadEnvFile, format!("Its --env-file cannot be used: {detail}."), "Correct it".into())
        }
        Trouble::NoAccount => (
            Code::NoAccount,
            format!("It had {detail}, which chooses its account or provider and is not stored."),
            format!("{}, or from a shell that has it with {}", supply_variables(name), command("start --with-env")),
        ),
    }
}
