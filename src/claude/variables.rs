//! What a session's environment has beyond a login shell's, as far as that can be stored without
//! storing a secret.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::environment::remove_identity;
use crate::host::{Environment, is_inherited, is_listed};

/// These decide whose account Claude Code uses, or where it sends the conversation.
const ACCOUNT: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "ANTHROPIC_AWS_",
    "ANTHROPIC_BASE_URL",
    "ANTHROPIC_BEDROCK_",
    "ANTHROPIC_CUSTOM_HEADERS",
    "ANTHROPIC_FOUNDRY_",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_VERTEX_",
    "AWS_BEARER_TOKEN_BEDROCK",
    "CLAUDE_CODE_API_KEY_",
    "CLAUDE_CODE_OAUTH_",
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_FOUNDRY",
    "CLAUDE_CODE_USE_MANTLE",
    "CLAUDE_CODE_USE_VERTEX",
];
/// These choose the account too while Claude Code uses Bedrock.
const BEDROCK_ACCOUNT: &[&str] = &[
    "AWS_ACCESS_KEY_ID",
    "AWS_PROFILE",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
];
/// These name a profile, a model or a mode, and are no secret.
const SELECTORS: &[&str] = &[
    "ANTHROPIC_DEFAULT_",
    "ANTHROPIC_MODEL",
    "ANTHROPIC_PROFILE",
    "ANTHROPIC_SMALL_FAST_MODEL",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "AWS_DEFAULT_PROFILE",
    "AWS_DEFAULT_REGION",
    "AWS_PROFILE",
    "AWS_REGION",
    "CLAUDE_CODE_EFFORT_LEVEL",
    "CLAUDE_CODE_SUBAGENT_MODEL",
    "CLAUDE_CODE_USE_",
    "CLOUDSDK_ACTIVE_CONFIG_NAME",
    "CLOUDSDK_CORE_PROJECT",
    "CLOUD_ML_REGION",
    "CONDA_DEFAULT_ENV",
    "DOCKER_CONTEXT",
    "GOOGLE_CLOUD_PROJECT",
    "LANG",
    "NODE_ENV",
    "NO_COLOR",
    "RAILS_ENV",
    "TF_WORKSPACE",
    "TZ",
];
/// A variable is likely to give access to something if a word of its name ends with one of these.
const ACCESS_WORDS: [&str; 7] = [
    "AUTH",
    "CREDENTIALS",
    "KEY",
    "KUBECONFIG",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];
/// These describe one login, terminal or shell, and the next has its own.
const PASSING: &[&str] = &[
    "ALACRITTY_",
    "ATUIN_",
    "CLAUDE_CONFIG_DIR",
    "COLORFGBG",
    "COLORTERM",
    "COLUMNS",
    "COMMAND_MODE",
    "DBUS_",
    "DESKTOP_",
    "DIRENV_",
    "DISPLAY",
    "FNM_MULTISHELL_PATH",
    "GDMSESSION",
    "GHOSTTY_",
    "GNOME_",
    "GPG_TTY",
    "GTK_",
    "HOME",
    "INVOCATION_ID",
    "ITERM_",
    "JOURNAL_STREAM",
    "KDE_",
    "KITTY_",
    "KONSOLE_",
    "LC_",
    "LINES",
    "LOGNAME",
    "LS_COLORS",
    "LaunchInstanceID",
    "MAIL",
    "MANAGERPID",
    "MEMORY_PRESSURE_",
    "MOTD_SHOWN",
    "OLDPWD",
    "P9K_",
    "PANEKEEP_",
    "PS1",
    "PWD",
    "QT_",
    "SECURITYSESSIONID",
    "SESSION_MANAGER",
    "SHELL",
    "SHLVL",
    "SSH_",
    "STARSHIP_",
    "SYSTEMD_EXEC_PID",
    "TERM",
    "TERM_",
    "TMPDIR",
    "TMUX",
    "TMUX_",
    "USER",
    "USERNAME",
    "VSCODE_",
    "VTE_",
    "WARP_",
    "WAYLAND_DISPLAY",
    "WEZTERM_",
    "WINDOWID",
    "WSL_",
    "WT_",
    "XAUTHORITY",
    "XDG_ACTIVATION_TOKEN",
    "XDG_CURRENT_DESKTOP",
    "XDG_MENU_PREFIX",
    "XDG_RUNTIME_DIR",
    "XDG_SEAT",
    "XDG_SESSION_",
    "XDG_VTNR",
    "XMODIFIERS",
    "XPC_",
    "_",
];

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Variables {
    /// Paths and selectors.
    values: BTreeMap<String, String>,
    /// The names of the rest that a login shell lacks, or has with another value.
    unstored: BTreeSet<String>,
    /// The names of those that a login shell had too. It may have had them only from that watcher.
    shared: BTreeSet<String>,
    /// The names of all that choose the account, wherever they came from.
    account: BTreeSet<String>,
    /// The names of the lists that are stored without their paths that did not exist, less search
    /// paths.
    #[serde(default)]
    pub shortened: BTreeSet<String>,
    /// False until a login shell has been asked. Until then every variable counts as beyond it.
    pub is_compared: bool,
}

impl Variables {
    /// `folder` is where a relative path starts.
    pub fn note(session: &Environment, login: Option<&Environment>, folder: &Path) -> Self {
        let (mut noted, mut own) = (
            Self {
                is_compared: login.is_some(),
                ..Self::default()
            },
            session.clone(),
        );
        remove_identity(&mut own);
        own.retain(|name, value| !value.is_empty() && !is_listed(name, PASSING));
        for (name, value) in own.into_text() {
            if chooses_account(&name, session) {
                noted.account.insert(name.clone());
            }
            let is_shared = login.is_some_and(|login| login.get(&name) == Some(value.as_ref()));
            let paths = || {
                existing_paths(&name, &value, folder).filter(|_| !is_shared || is_inherited(&name))
            };
            match is_listed(&name, SELECTORS)
                .then(|| value.clone())
                .or_else(paths)
            {
                Some(stored) => {
                    noted
                        .shortened
                        .extend((stored != value && !name.ends_with("PATH")).then(|| name.clone()));
                    noted.values.insert(name, stored);
                }
                None if is_shared => _ = noted.shared.insert(name),
                None => _ = noted.unstored.insert(name),
            }
        }
        noted
    }

    /// Makes a login shell's environment as like the session's as it can be.
    pub fn restore(&self, login: &mut Environment) {
        for (name, value) in &self.values {
            let mut folders: Vec<_> = std::env::split_paths(value).collect();
            // A version manager's folders can be new at each login.
            let later = login
                .get("PATH")
                .filter(|_| name == "PATH")
                .into_iter()
                .flat_map(std::env::split_paths);
            folders.extend(
                later
                    .filter(|folder| !folders.contains(folder))
                    .collect::<Vec<_>>(),
            );
            login.set(name, std::env::join_paths(folders).ok().as_deref());
        }
        // The login shell's own value could be a more powerful key, or another account.
        let restored = login.clone();
        login.retain(|name, _| match chooses_account(name, &restored) {
            true => self.account.contains(name) && !self.unstored.contains(name),
            false if self.unstored.contains(name) => !self.is_compared,
            false => {
                self.values.contains_key(name) || self.shared.contains(name) || !gives_access(name)
            }
        });
    }

    /// The names that the session had and this environment lacks.
    pub fn missing_from(&self, environment: &Environment) -> Vec<String> {
        self.unstored
            .union(&self.shared)
            .filter(|name| environment.get(name).is_none())
            .cloned()
            .collect()
    }

    /// The names that only the running watcher's memory holds, less those that a file supplies.
    pub fn at_risk(&self, supplied: &Environment) -> Vec<String> {
        let is_known = |name: &&String| self.is_compared || self.account.contains(*name);
        self.unstored
            .iter()
            .filter(is_known)
            .filter(|name| supplied.get(name).is_none())
            .cloned()
            .collect()
    }

    /// The names of all that choose the account. Remote Control works only with a claude.ai
    /// sign-in.
    pub fn account_names(&self) -> impl Iterator<Item = &str> {
        self.account.iter().map(String::as_str)
    }

    /// Those of these names that choose the account.
    pub fn of_account(&self, names: &[String]) -> Vec<String> {
        names
            .iter()
            .filter(|name| self.account.contains(*name))
            .cloned()
            .collect()
    }
}

fn gives_access(name: &str) -> bool {
    let has_word = name
        .to_uppercase()
        .split('_')
        .any(|word| ACCESS_WORDS.iter().any(|end| word.ends_with(end)));
    (has_word || is_listed(name, SELECTORS)) && !is_listed(name, PASSING)
}

fn chooses_account(name: &str, environment: &Environment) -> bool {
    is_listed(name, ACCOUNT)
        || (BEDROCK_ACCOUNT.contains(&name) && environment.get("CLAUDE_CODE_USE_BEDROCK").is_some())
}

/// The value if it is a path that exists. Of a list of paths, those that exist.
fn existing_paths(name: &str, value: &str, folder: &Path) -> Option<String> {
    let is_list = name.ends_with("PATH") || value.split(':').all(|part| part.starts_with('/'));
    let parts: Vec<&str> = if is_list {
        value.split(':').collect()
    } else {
        vec![value]
    };
    let existing: Vec<&str> = parts
        .into_iter()
        .filter(|part| part.contains('/') && folder.join(part).exists())
        .collect();
    (!existing.is_empty()).then(|| existing.join(":"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment(pairs: &str) -> Environment {
        let mut environment = Environment::default();
        for (name, value) in pairs.split(' ').filter_map(|pair| pair.split_once('=')) {
            environment.set(name, Some(value.as_ref()));
        }
        environment
    }

    fn noted(session: &str, login: &str) -> Variables {
        Variables::note(
            &environment(session),
            Some(&environment(login)),
            Path::new("/"),
        )
    }

    #[test]
    fn only_paths_and_selectors_are_stored_with_their_values() {
        let session = "AWS_PROFILE=readonly KUBECONFIG=/etc PATH=/usr:/secret1 A=secret2 B=/usr:secret3 C=/secret4 D=etc \
                       ANTHROPIC_API_KEY=secret5 SAME=secret6 SSH_AUTH_SOCK=/etc CLAUDE_CODE_SESSION_ID=secret7";
        let noted = noted(session, "SAME=secret6");
        assert_eq!(
            Vec::from_iter(noted.values.values()),
            ["readonly", "/etc", "/usr"]
        );
        assert_eq!(
            Vec::from_iter(&noted.unstored),
            ["A", "ANTHROPIC_API_KEY", "B", "C", "D"]
        );
        assert!(!serde_json::to_string(&noted).unwrap().contains("secret"));
    }

    #[test]
    fn what_the_login_shell_had_only_from_that_watcher_is_not_lost_in_silence() {
        let both = "HTTPS_PROXY=http://proxy PATH=/usr";
        let (noted, mut restored) = (noted(both, both), environment("PATH=/bin"));
        noted.restore(&mut restored);
        assert_eq!(
            (restored.get("PATH").unwrap(), noted.missing_from(&restored)),
            ("/usr:/bin".as_ref(), vec!["HTTPS_PROXY".into()])
        );
    }

    #[test]
    fn a_login_shell_adds_its_settings_and_none_of_its_keys() {
        let harmless = "GIT_AUTHOR_NAME=a KEYTIMEOUT=1 SSH_AUTH_SOCK=/s";
        let mut login = environment(&format!(
            "{harmless} PGPASSWORD=a AWS_PROFILE=admin npm_config_authToken=a"
        ));
        noted("", "").restore(&mut login);
        assert_eq!(login.into_text(), environment(harmless).into_text());
    }

    #[test]
    fn a_login_shell_never_lends_a_session_another_key_or_account() {
        let login = "GH_TOKEN=admin AWS_PROFILE=admin ANTHROPIC_API_KEY=work ANTHROPIC_BASE_URL=same PATH=/bin:/usr";
        let noted = noted(
            "GH_TOKEN=readonly AWS_PROFILE=readonly ANTHROPIC_BASE_URL=same PATH=/usr",
            login,
        );
        let mut restored = environment(login);
        noted.restore(&mut restored);
        assert_eq!(noted.missing_from(&restored), ["GH_TOKEN"]);
        assert_eq!(
            restored.into_text(),
            environment("ANTHROPIC_BASE_URL=same AWS_PROFILE=readonly PATH=/usr:/bin").into_text()
        );
        assert_eq!(
            noted.of_account(&noted.missing_from(&environment(""))),
            ["ANTHROPIC_BASE_URL"]
        );
    }
}
