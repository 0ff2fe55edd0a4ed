//! The self-test's Claude Code, which is our own program run through a link named `claude`. It
//! plays a recording of a link that drops, and keeps a session file to match.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread::{sleep, spawn};
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;

use super::player;
use crate::claude::{process, session_file};
use crate::host::Environment;
use crate::screen::cast::Cast;

pub(crate) const NAME: &str = "claude";
/// This variable names the scratch folder.
pub(crate) const FOLDER: &str = "_PANEKEEP_STAND_IN";
/// Only the session has this variable, and never the watcher or tmux.
pub(crate) const TOKEN: &str = "SELF_TEST_TOKEN";
/// The link drops when this file appears in the scratch folder.
pub(crate) const DROP_CUE: &str = "drop";
/// It exits with this status on SIGUSR1.
pub(crate) const EXIT_STATUS: i32 = 7;

const RECORDING: &str = include_str!("../../corpus/2.1.358/rearm.cast");
/// It ends by itself, in case the self-test was killed.
const LIFETIME: Duration = Duration::from_secs(60);

/// Holds the keys that the process with this pid has received.
pub(crate) fn key_log(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("keys.{pid}"))
}

/// Holds the [`TOKEN`] that the process with this pid was started with.
pub(crate) fn token_log(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("token.{pid}"))
}

/// `None` unless the self-test has started this process as its stand-in.
pub fn run_if_called() -> Option<ExitCode> {
    let folder = std::env::var_os(FOLDER)?;
    let program = PathBuf::from(std::env::args_os().next()?);
    (program.file_name()? == NAME).then(|| match run(folder.as_ref()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("The stand-in failed: {error:#}");
            ExitCode::FAILURE
        }
    })
}

fn run(folder: &Path) -> Result<()> {
    let (pid, environment) = (std::process::id(), Environment::ours());
    let conversation = std::env::args()
        .find(|word| uuid::Uuid::try_parse(word).is_ok())
        .context("it was given no conversation to resume")?;
    let always = Arc::new(AtomicBool::new(true));
    signal_hook::flag::register_conditional_shutdown(libc::SIGUSR1, EXIT_STATUS, always)?;
    spawn(|| {
        sleep(LIFETIME);
        std::process::exit(0);
    });
    let token = environment.get(TOKEN).unwrap_or_default();
    fs::write(token_log(folder, pid), token.as_encoded_bytes())?;

    let sessions = session_file::folder(&process::config_dir(&environment).context("no HOME")?);
    fs::create_dir_all(&sessions)?;
    let describe = |is_linked: bool| {
        let bridge = is_linked.then(|| format!("session_{pid}"));
        let file = json!({"sessionId": conversation, "bridgeSessionId": bridge});
        fs::write(sessions.join(format!("{pid}.json")), file.to_string())
    };
    describe(true)?;
    let (cast, keys) = (Cast::parse(RECORDING)?, key_log(folder, pid));
    let mut is_first = true;
    player::play(&cast, &keys, Duration::from_millis(5), |marker| {
        while is_first && fs::remove_file(folder.join(DROP_CUE)).is_err() {
            sleep(Duration::from_millis(50));
        }
        is_first = false;
        Ok(describe(marker.starts_with("link=active"))?)
    })
}
