//! Takes the owner's prefix, mouse and mode keys from their tmux configuration, without running it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::quote;
use crate::host::Environment;
use crate::store::read_up_to;

const OPTIONS: [&str; 5] = ["prefix", "prefix2", "mouse", "mode-keys", "status-keys"];
/// oh-my-tmux reads the file with `.local` after its own name by running this.
const SOURCES_LOCAL_FILE: &str = r#"source "$TMUX_CONF_LOCAL""#;

/// The commands that give a server of ours the owner's settings.
pub(super) fn commands(environment: &Environment) -> Vec<String> {
    let path = |name| environment.get(name).map(PathBuf::from);
    let home = path("HOME").unwrap_or_default();
    let config = path("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
    let mut reader = Reader {
        environment,
        home: &home,
        files: BTreeSet::new(),
        values: BTreeMap::new(),
    };
    reader.read_file(&home.join(".tmux.conf"));
    reader.read_file(&config.join("tmux/tmux.conf"));
    let mut commands = Vec::new();
    for (option, value) in reader.values {
        let word = quote::argument(&value);
        commands.push(format!("set-option -gq {option} {word}"));
        match option {
            _ if value.eq_ignore_ascii_case("none") => {}
            "prefix" => commands.push(format!("bind-key -- {word} send-prefix")),
            "prefix2" => commands.push(format!("bind-key -- {word} send-prefix -2")),
            _ => {}
        }
    }
    commands
}

struct Reader<'a> {
    environment: &'a Environment,
    home: &'a Path,
    /// Each is read once, because files can source each other.
    files: BTreeSet<PathBuf>,
    values: BTreeMap<&'static str, String>,
}

impl Reader<'_> {
    fn read_file(&mut self, file: &Path) {
        // Reading a FIFO could wait for ever.
        let is_new = file.is_file()
            && file
                .canonicalize()
                .is_ok_and(|real| self.files.insert(real));
        if let Some(Ok(bytes)) = is_new.then(|| read_up_to(file, 1)) {
            self.read_text(&String::from_utf8_lossy(&bytes), file);
        }
    }

    fn read_text(&mut self, text: &str, file: &Path) {
        // A binding's commands do not run now, and in braces they can take many lines.
        let mut open_braces = 0_usize;
        for line in text.replace("\\\n", "").lines() {
            let words = shlex::split(line.trim_end()).unwrap_or_default();
            let is_deferred =
                |command: &String| ["bind", "bind-key", "set-hook"].contains(&command.as_str());
            if open_braces > 0 || words.first().is_some_and(is_deferred) {
                let count = |brace| words.iter().filter(|word| *word == brace).count();
                // A brace in the middle of a binding's first line can be its key.
                open_braces = match open_braces {
                    0 => words.last().is_some_and(|word| word == "{").into(),
                    _ => (open_braces + count("{")).saturating_sub(count("}")),
                };
                continue;
            }
            for command in words.split(|word| word == ";") {
                self.read_command(command, file);
            }
        }
    }

    fn read_command(&mut self, words: &[String], file: &Path) {
        let (flags, words): (Vec<&str>, Vec<&str>) = words
            .iter()
            .map(String::as_str)
            .partition(|word| word.starts_with('-'));
        match words.as_slice() {
            [
                "set" | "set-option" | "setw" | "set-window-option",
                option,
                value @ ..,
            ] => {
                let unsets = flags.iter().any(|flag| flag.contains('u'));
                self.set(option, value.first().copied(), unsets);
            }
            ["source" | "source-file", patterns @ ..] => {
                for pattern in patterns {
                    let found = glob::glob(&self.expand(pattern, file).to_string_lossy());
                    for path in found.into_iter().flatten().flatten() {
                        self.read_file(&path);
                    }
                }
            }
            ["if" | "if-shell", condition, commands, ..] if self.is_true(condition, file) => {
                self.read_text(commands, file)
            }
            ["run" | "run-shell", script] if script.contains(SOURCES_LOCAL_FILE) => {
                self.read_file(&file.with_added_extension("local"))
            }
            _ => {}
        }
    }

    fn set(&mut self, option: &str, value: Option<&str>, unsets: bool) {
        let Some(option) = OPTIONS.into_iter().find(|&known| known == option) else {
            return;
        };
        let value = match value {
            _ if unsets => {
                self.values.remove(option);
                return;
            }
            Some(value) => value,
            // With no value, tmux switches it.
            None if option == "mouse" => match self.values.get(option).map(String::as_str) {
                Some("on" | "yes" | "1") => "off",
                _ => "on",
            },
            None => return,
        };
        self.values.insert(option, value.into());
    }

    /// Only a test for a file can be answered without running it.
    fn is_true(&self, condition: &str, file: &Path) -> bool {
        let words = shlex::split(condition).unwrap_or_default();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["[", "-f" | "-e" | "-r", path, "]"] | ["test", "-f" | "-e" | "-r", path] => {
                self.expand(path, file).exists()
            }
            _ => false,
        }
    }

    /// Expands `~`, a variable or the file's own folder at the start of a path. Any other relative
    /// path is taken from the home folder.
    fn expand(&self, path: &str, file: &Path) -> PathBuf {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let variable = first
            .strip_prefix('$')
            .map(|name| name.trim_matches(['{', '}']));
        let start = match first {
            "~" => Some(self.home),
            "#{d:current_file}" => file.parent(),
            _ => variable
                .and_then(|name| self.environment.get(name))
                .map(Path::new),
        };
        match start {
            Some(start) if rest.is_empty() => start.into(),
            Some(start) => start.join(rest),
            None => self.home.join(path),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The value that `mouse` gets from this file, if `~/on` turns it on.
    fn mouse(config: &str) -> Option<String> {
        let home = tempfile::tempdir().unwrap();
        std::fs::write(home.path().join(".tmux.conf"), config).unwrap();
        std::fs::write(home.path().join("on"), "set -g mouse on\r\n").unwrap();
        let mut environment = Environment::default();
        environment.set("HOME", Some(home.path().as_os_str()));
        let last = commands(&environment).pop()?;
        Some(last.strip_prefix("set-option -gq mouse ")?.replace('"', ""))
    }

    #[test]
    fn only_what_tmux_would_run_at_its_start_counts() {
        for (config, expected) in [
            ("set -g mouse", Some("on")),
            ("source on ; set -g mouse", Some("off")),
            ("source -F '#{d:current_file}/on'", Some("on")),
            ("source-file \\\n ${HOME}/o?", Some("on")),
            ("if '[ -f ~/on ]' 'source ~/on'", Some("on")),
            ("if '[ -f ~/off ]' 'source ~/on'", None),
            ("if 'uname | grep Darwin' 'source ~/on'", None),
            ("source ~/on\nset -gu mouse", None),
            ("# set -g mouse\nbind m display x \\; set -g mouse", None),
            (
                "bind m {\n if x {\n }\n set -g mouse\n}\nset -g mouse",
                Some("on"),
            ),
            ("bind '{' swap-pane\nsource ~/.tmux.conf ~/on", Some("on")),
        ] {
            assert_eq!(mouse(config).as_deref(), expected, "{config}");
        }
    }
}
