//! The lab's folder: a new home with a placeholder sign-in, and the environment that points
//! programs at it.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::json;

use crate::service::{PORT, account};

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn at(path: &Path) -> Result<Self> {
        fs::canonicalize(path)
            .map(Self)
            .with_context(|| format!("no lab is at {}", path.display()))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn furnish(&self, claude: &Path, tmux: &Path) -> Result<()> {
        for name in ["bin", "faults", "home/.claude", "home/proj", "run"] {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path(name))?;
        }
        symlink(claude, self.path("bin/claude"))?;
        symlink(tmux, self.path("bin/tmux"))?;
        let preferences = json!({
            "hasCompletedOnboarding": true,
            "theme": "dark",
            "oauthAccount": account::summary(),
            "projects": { self.text_of("home/proj"): { "hasTrustDialogAccepted": true } },
        });
        // A login shell resets the path.
        let profile = format!(
            "PATH='{}'\nPS1='$ '\n",
            self.search_path().replace('\'', r"'\''")
        );
        for (name, contents) in [
            ("home/.claude.json", preferences.to_string()),
            (
                "home/.claude/.credentials.json",
                account::placeholder_sign_in().to_string(),
            ),
            ("home/.bash_profile", profile),
            ("events.jsonl", String::new()),
        ] {
            fs::write(self.path(name), contents)?;
        }
        Ok(())
    }

    pub fn environment(&self) -> Vec<(&'static str, String)> {
        let paths = [
            ("HOME", "home"),
            ("TMPDIR", "run"),
            ("TMUX_TMPDIR", "run"),
            ("XDG_RUNTIME_DIR", "run"),
            ("SSL_CERT_FILE", "cert.pem"),
            ("NODE_EXTRA_CA_CERTS", "cert.pem"),
        ];
        let words = [
            ("DISABLE_AUTOUPDATER", "1"),
            ("LANG", "C.UTF-8"),
            ("SHELL", "/bin/bash"),
            ("TERM", "xterm-256color"),
        ];
        let mut variables = vec![
            ("PATH", self.search_path()),
            ("HTTPS_PROXY", format!("http://127.0.0.1:{PORT}")),
        ];
        variables.extend(paths.map(|(name, path)| (name, self.text_of(path))));
        variables.extend(words.map(|(name, word)| (name, word.into())));
        variables
    }

    fn search_path(&self) -> String {
        self.text_of("bin") + ":/usr/local/bin:/usr/bin:/bin"
    }

    fn text_of(&self, name: &str) -> String {
        self.path(name).to_string_lossy().into_owned()
    }
}
