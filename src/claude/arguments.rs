//! Claude Code's command line: what to keep for a resume, and what was meant only once.

use std::iter::Peekable;

use super::Mode;

/// These have no composer. `remote-control` is a server with hotkeys of its own.
const SUBCOMMANDS: &[&str] = &[
    "accept-program",
    "agents",
    "attach",
    "auth",
    "auto-mode",
    "bg-pty-host",
    "bg-spare",
    "bridge",
    "daemon",
    "doctor",
    "gateway",
    "import",
    "install",
    "kill",
    "logs",
    "mcp",
    "plugin",
    "plugins",
    "project",
    "purge",
    "rc",
    "remote",
    "remote-control",
    "respawn",
    "rm",
    "self-hosted-runner",
    "setup-token",
    "stop",
    "sync",
    "ultrareview",
    "update",
    "upgrade",
];
/// Each of these subcommands is a name for server mode.
const SERVER: [&str; 5] = ["remote-control", "rc", "remote", "bridge", "sync"];

const NO_VALUE: &[&str] = &[
    "--allow-account-switch",
    "--allow-dangerously-skip-permissions",
    "--ax-screen-reader",
    "--background",
    "--bare",
    "--bg",
    "--brief",
    "--chrome",
    "--continue",
    "--dangerously-skip-permissions",
    "--desktop",
    "--disable-slash-commands",
    "--exclude-dynamic-system-prompt-sections",
    "--fork-session",
    "--ide",
    "--init",
    "--maintenance",
    "--mcp-debug",
    "--no-chrome",
    "--no-session-persistence",
    "--restricted",
    "--safe-mode",
    "--strict-mcp-config",
    "--tmux",
    "--verbose",
    "-c",
];
const OPTIONAL_VALUE: &[&str] = &["--debug", "--prompt-suggestions", "-d"];
/// These take the next word, even one that starts with a dash.
const ONE_VALUE: &[&str] = &[
    "--agent",
    "--agents",
    "--append-system-prompt",
    "--autocompact",
    "--debug-file",
    "--effort",
    "--fallback-model",
    "--model",
    "--name",
    "--plugin-dir",
    "--plugin-url",
    "--remote-control-session-name-prefix",
    "--setting-sources",
    "--settings",
    "--system-prompt",
    "-n",
];
const MANY_VALUES: &[&str] = &[
    "--add-dir",
    "--allowed-tools",
    "--allowedTools",
    "--betas",
    "--channels",
    "--dangerously-load-development-channels",
    "--disallowed-tools",
    "--disallowedTools",
    "--file",
    "--mcp-config",
    "--tools",
];
const PICKS_CONVERSATION: &[&str] = &[
    "--continue",
    "--from-pr",
    "--resume",
    "--session-id",
    "--teleport",
    "-c",
    "-r",
];
const ONLY_ONCE: &[&str] = &[
    "--background",
    "--bg",
    "--cloud",
    "--desktop",
    "--file",
    "--fork-session",
    "--init",
    "--maintenance",
    "--tmux",
    "--worktree",
    "-w",
];
const SKIP_PERMISSIONS: &str = "--dangerously-skip-permissions";

/// A command line, taken apart.
#[derive(Debug, Default, PartialEq)]
pub struct Arguments {
    /// What holds for every launch, but for the title and the mode.
    pub lasting: Vec<String>,
    pub title: Option<String>,
    pub mode: Option<Mode>,
    /// What `--name` calls the session.
    pub name: Option<String>,
    pub has_prompt: bool,
    /// The first word that is no option or value names a subcommand.
    has_subcommand: bool,
    has_server_command: bool,
    pub picks_conversation: bool,
    /// This is the first flag that a resume leaves out.
    pub one_time_flag: Option<String>,
    /// It goes on with the folder's latest conversation.
    pub continues: bool,
    /// The conversation that `--resume` names, unless that is forked.
    pub resumes: Option<String>,
}

impl Arguments {
    pub fn parse(words: &[String]) -> Self {
        let (mut parsed, mut words) = (Self::default(), words.iter().peekable());
        let mut forks = false;
        while let Some(word) = words.next() {
            if word == "--" || !word.starts_with('-') {
                parsed.has_subcommand |= !parsed.has_prompt && SUBCOMMANDS.contains(&word.as_str());
                parsed.has_server_command |= !parsed.has_prompt && SERVER.contains(&word.as_str());
                parsed.has_prompt |= word != "--" || words.by_ref().count() > 0;
                continue;
            }
            let (flag, joined) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            let values: Vec<&String> = take_values(flag, joined.is_some(), &mut words).collect();
            let value = joined.or(values.first().map(|value| value.as_str()));
            parsed.picks_conversation |= PICKS_CONVERSATION.contains(&flag);
            let is_one_time = PICKS_CONVERSATION.contains(&flag) || ONLY_ONCE.contains(&flag);
            if is_one_time {
                parsed.one_time_flag.get_or_insert_with(|| flag.into());
            }
            if matches!(flag, "--name" | "-n") {
                parsed.name = value.map(Into::into);
            }
            match flag {
                "--resume" | "-r" => {
                    parsed.resumes = value
                        .filter(|id| uuid::Uuid::try_parse(id).is_ok())
                        .map(Into::into)
                }
                "--continue" | "-c" => parsed.continues = true,
                "--fork-session" => forks = true,
                "--remote-control" | "--rc" => parsed.title = value.map(Into::into),
                "--permission-mode" => parsed.mode = value.and_then(Mode::named),
                _ if is_one_time => {}
                _ if values.is_empty()
                    || [OPTIONAL_VALUE, ONE_VALUE, MANY_VALUES]
                        .iter()
                        .any(|known| known.contains(&flag)) =>
                {
                    parsed
                        .lasting
                        .extend([word].into_iter().chain(values).cloned());
                }
                // If this flag takes no value after all, that was the prompt. Joined, it is an
                // error and not submitted again.
                _ => parsed.lasting.push(format!("{flag}={}", values[0])),
            }
        }
        if forks {
            (parsed.resumes, parsed.continues) = (None, false);
        }
        parsed
    }

    /// A server's arguments keep their name and mode, and choose no conversation.
    pub fn of_server(words: &[String]) -> Self {
        Self {
            lasting: super::server::lasting_arguments(words),
            ..Self::default()
        }
    }

    pub fn skips_permissions(words: &[String]) -> bool {
        words.iter().any(|word| word == SKIP_PERMISSIONS)
    }

    /// The flag among these that makes Claude Code ask for a confirmation at every launch.
    pub fn asking_flag(words: &[String]) -> Option<&'static str> {
        let flag = "--dangerously-load-development-channels";
        words
            .iter()
            .any(|word| word.split('=').next() == Some(flag))
            .then_some(flag)
    }

    /// Whether this starts a server for the phone's sessions.
    pub fn is_server(words: &[String]) -> bool {
        Self::parse(words).has_server_command
            && !words.iter().any(|word| word == "--help" || word == "-h")
    }

    /// Whether this starts a session that a person types into.
    pub fn is_interactive(words: &[String]) -> bool {
        let mut options = words.iter().take_while(|word| *word != "--");
        !Self::parse(words).has_subcommand
            && !options.any(|word| {
                [
                    "-p",
                    "--print",
                    "-h",
                    "--help",
                    "-v",
                    "--version",
                    "--bg",
                    "--background",
                ]
                .contains(&word.as_str())
            })
    }
}

fn take_values<'a>(
    flag: &str,
    is_joined: bool,
    words: &mut Peekable<impl Iterator<Item = &'a String>>,
) -> impl Iterator<Item = &'a String> {
    let most = match flag {
        _ if is_joined || NO_VALUE.contains(&flag) => 0,
        _ if MANY_VALUES.contains(&flag) => usize::MAX,
        _ => 1,
    };
    std::iter::from_fn(move || {
        words.next_if(|word| ONE_VALUE.contains(&flag) || !word.starts_with('-'))
    })
    .take(most)
}

/// Calls `change` with each flag and each of its values in [`Arguments::lasting`], and replaces
/// those that it returns one for.
pub(super) fn map_values(
    lasting: &[String],
    mut change: impl FnMut(&str, &str) -> Option<String>,
) -> Vec<String> {
    let (mut words, mut mapped) = (lasting.iter().peekable(), Vec::new());
    while let Some(word) = words.next() {
        if let Some((flag, value)) = word.split_once('=') {
            mapped.push(
                change(flag, value).map_or_else(|| word.clone(), |value| format!("{flag}={value}")),
            );
        } else {
            mapped.push(word.clone());
            mapped.extend(
                take_values(word, false, &mut words)
                    .map(|value| change(word, value).unwrap_or_else(|| value.clone())),
            );
        }
    }
    mapped
}

pub enum Conversation<'a> {
    Resume(&'a str),
    New(&'a str),
    /// The owner's own arguments choose it.
    Theirs,
}

pub struct Launch<'a> {
    pub conversation: Conversation<'a>,
    /// `None` leaves the link off. An empty title leaves the choice to Claude Code.
    pub title: Option<&'a str>,
    pub mode: Option<Mode>,
    pub arguments: &'a [String],
    pub prompt: Option<&'a str>,
}

impl Launch<'_> {
    pub fn command_line(&self) -> Vec<String> {
        let mut words: Vec<String> = match self.conversation {
            Conversation::Resume(id) => vec!["--resume".into(), id.into()],
            Conversation::New(id) => vec!["--session-id".into(), id.into()],
            Conversation::Theirs => Vec::new(),
        };
        words.extend(self.mode.into_iter().flat_map(Mode::flag));
        // Joined, so that it takes neither a title that starts with a dash for a flag, nor a prompt
        // for a title.
        words.extend(self.title.map(|title| {
            if title.is_empty() {
                "--remote-control".into()
            } else {
                format!("--remote-control={title}")
            }
        }));
        // That flag would override the mode that was last seen.
        let has_left_bypass = self
            .mode
            .is_some_and(|mode| mode != Mode::BypassPermissions);
        words.extend(self.arguments.iter().map(|word| match word.as_str() {
            SKIP_PERMISSIONS if has_left_bypass => "--allow-dangerously-skip-permissions".into(),
            _ => word.clone(),
        }));
        words.extend(
            self.prompt
                .into_iter()
                .flat_map(|prompt| ["--".into(), prompt.into()]),
        );
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split(' ').map(Into::into).collect()
    }

    #[test]
    fn a_resume_keeps_the_settings_and_drops_the_prompt_and_the_one_time_flags() {
        for (line, lasting) in [
            ("--model opus fix-it --verbose", "--model opus --verbose"),
            (
                "--mcp-config a b --settings s --plugin-dir p --fallback-model m go --dangerously-skip-permissions",
                "--mcp-config a b --settings s --plugin-dir p --fallback-model m --dangerously-skip-permissions",
            ),
            (
                "--append-system-prompt -brief fix-it --debug --ide",
                "--append-system-prompt -brief --debug --ide",
            ),
            ("--add-dir a b --ide go", "--add-dir a b --ide"),
            (
                "-c --fork-session -w tree --settings={} -- --model x",
                "--settings={}",
            ),
            (
                "--session-id 1 --rc title --permission-mode plan --file a b --novel thing",
                "--novel=thing",
            ),
        ] {
            assert_eq!(
                Arguments::parse(&words(line)).lasting,
                words(lasting),
                "{line}"
            );
        }
        let parsed = Arguments::parse(&words(
            "--remote-control api --permission-mode=plan -r 4c0fcd78-1231-438f-b1ea-2b0d2412776f",
        ));
        assert_eq!(
            (parsed.title.as_deref(), parsed.mode, parsed.has_prompt),
            (Some("api"), Some(Mode::Plan), false)
        );
        assert!(parsed.picks_conversation && parsed.resumes.is_some());
    }

    #[test]
    fn a_subcommand_is_no_session_wherever_it_stands() {
        for line in [
            "remote",
            "sync",
            "bridge",
            "project purge",
            "self-hosted-runner",
            "--verbose --model m remote-control",
        ] {
            assert!(!Arguments::is_interactive(&words(line)), "{line}");
        }
        for line in [
            "--remote-control sync",
            "--name project",
            "-- sync",
            "please sync",
        ] {
            assert!(Arguments::is_interactive(&words(line)), "{line}");
        }
    }

    #[test]
    fn a_mode_that_the_owner_left_is_not_forced_back() {
        let arguments = words("--dangerously-skip-permissions --add-dir a");
        let conversation = Conversation::Resume("id");
        let launch = Launch {
            conversation,
            title: Some("-t"),
            mode: Some(Mode::Plan),
            arguments: &arguments,
            prompt: Some("-go"),
        };
        let expected = "--resume id --permission-mode plan --remote-control=-t --allow-dangerously-skip-permissions --add-dir a -- -go";
        assert_eq!(launch.command_line(), words(expected));
    }
}
