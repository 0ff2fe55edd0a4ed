//! Finds the programs that a lab runs.

use std::env;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use directories::BaseDirs;

/// The native program of that release, fetched with npm once and then shared by every lab.
pub fn claude(release: &str) -> Result<PathBuf> {
    let is_number = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit());
    ensure!(
        release.split('.').all(is_number),
        "{release:?} is not a release number such as 2.1.358"
    );
    let default = || Some(BaseDirs::new()?.cache_dir().join("panekeep-lab"));
    let cache = env::var_os("TEST_LAB_CACHE")
        .map(PathBuf::from)
        .or_else(default)
        .context("set TEST_LAB_CACHE")?;
    fs::create_dir_all(cache.join(release))?;
    let program = fs::canonicalize(cache.join(release))?.join("claude");
    let lock = File::create(program.with_file_name("lock"))?;
    lock.lock()?;
    if !program.exists() {
        fetch(release, &program)?;
    }
    Ok(program)
}

/// The program is moved into place last, so an interrupted download is never taken for a whole one.
fn fetch(release: &str, program: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(program.parent().context("no folder")?)?;
    let mut npm = Command::new("npm");
    npm.args([
        "install",
        "--loglevel=error",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--prefix",
    ]);
    npm.arg(scratch.path())
        .arg(format!("@anthropic-ai/claude-code@{release}"));
    let output = npm
        .output()
        .context("the lab needs npm to fetch Claude Code")?;
    ensure!(
        output.status.success(),
        "npm: {}",
        String::from_utf8_lossy(&output.stderr)
    );
    let processor = if cfg!(target_arch = "aarch64") {
        "arm64"
    } else {
        "x64"
    };
    let library = if cfg!(target_env = "musl") {
        "-musl"
    } else {
        ""
    };
    let native =
        format!("node_modules/@anthropic-ai/claude-code-linux-{processor}{library}/claude");
    fs::rename(scratch.path().join(&native), program)
        .with_context(|| format!("npm installed no {native}"))
}

pub fn on_path(program: &Path) -> Result<PathBuf> {
    let folders = if program.components().count() > 1 {
        ".".into()
    } else {
        env::var_os("PATH").unwrap_or_default()
    };
    let found = env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file());
    Ok(fs::canonicalize(found.with_context(|| {
        format!("cannot find {}", program.display())
    })?)?)
}
