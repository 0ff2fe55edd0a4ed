//! When Claude Code will delete a transcript that is no longer written to.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::Value;

use super::transcript;
use crate::store::read_text;

pub const SETTING: &str = "cleanupPeriodDays";
pub const DAY: Duration = Duration::from_hours(24);
const DEFAULT_DAYS: u32 = 30;
const NOTICE: Duration = Duration::from_hours(7 * 24);
const MANAGED_FOLDER: &str = if cfg!(target_os = "macos") {
    "/Library/Application Support/ClaudeCode"
} else {
    "/etc/claude-code"
};

pub struct Expiry {
    /// Zero once the next start of Claude Code can delete it.
    pub left: Duration,
    /// Where a longer period would have to be set.
    pub settings: PathBuf,
}

/// `None` unless the time is near. `folder` is the session's working folder.
pub fn expiry(config_dir: &Path, folder: &Path, conversation: &str) -> Option<Expiry> {
    let written = transcript::find(config_dir, conversation)?
        .metadata()
        .ok()?
        .modified()
        .ok()?;
    let (days, settings) = period(Path::new(MANAGED_FOLDER), config_dir, folder);
    let period = DAY * days;
    let left = period.saturating_sub(written.elapsed().ok()?);
    // With a short period, a week's notice would cover even a session that is in use.
    (left <= NOTICE.min(period / 2)).then_some(Expiry { left, settings })
}

/// The number of days, and the file that decides it.
fn period(managed_folder: &Path, config_dir: &Path, folder: &Path) -> (u32, PathBuf) {
    let read = |file: PathBuf| Some((days_in(&file)?, file));
    let additions = std::fs::read_dir(managed_folder.join("managed-settings.d"))
        .into_iter()
        .flatten()
        .flatten();
    let additions = additions
        .map(|file| file.path())
        .filter(|file| file.extension().is_some_and(|it| it == "json"));
    let last_addition = additions.filter_map(read).max_by(|(_, a), (_, b)| a.cmp(b));
    if let Some(managed) =
        last_addition.or_else(|| read(managed_folder.join("managed-settings.json")))
    {
        return managed;
    }
    let user = config_dir.join("settings.json");
    let user = (days_in(&user).unwrap_or(DEFAULT_DAYS), user);
    let project =
        ["settings.local.json", "settings.json"].map(|name| folder.join(".claude").join(name));
    // Claude Code sweeps every project wherever it starts, so a project's longer period protects
    // nothing.
    project
        .into_iter()
        .find_map(read)
        .filter(|project| project.0 < user.0)
        .unwrap_or(user)
}

fn days_in(file: &Path) -> Option<u32> {
    let settings: Value = serde_json::from_str(&read_text(file).ok()?).ok()?;
    // Claude Code rejects 0.
    settings[SETTING]
        .as_u64()
        .filter(|&days| days > 0)
        .map(|days| days.try_into().unwrap_or(u32::MAX))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_managed_period_comes_first_and_a_project_can_only_shorten_the_users() {
        let dir = tempfile::tempdir().unwrap();
        let path = |name: &str| dir.path().join(name);
        for (file, days, expected, deciding) in [
            ("user/settings.json", 0, 30, "user/settings.json"),
            ("user/settings.json", 90, 90, "user/settings.json"),
            ("api/.claude/settings.json", 3650, 90, "user/settings.json"),
            (
                "api/.claude/settings.json",
                5,
                5,
                "api/.claude/settings.json",
            ),
            (
                "api/.claude/settings.local.json",
                9,
                9,
                "api/.claude/settings.local.json",
            ),
            (
                "etc/managed-settings.json",
                200,
                200,
                "etc/managed-settings.json",
            ),
            (
                "etc/managed-settings.d/20.json",
                300,
                300,
                "etc/managed-settings.d/20.json",
            ),
            (
                "etc/managed-settings.d/10.json",
                400,
                300,
                "etc/managed-settings.d/20.json",
            ),
        ] {
            std::fs::create_dir_all(path(file).parent().unwrap()).unwrap();
            std::fs::write(path(file), serde_json::json!({ SETTING: days }).to_string()).unwrap();
            assert_eq!(
                period(&path("etc"), &path("user"), &path("api")),
                (expected, path(deciding)),
                "{file}"
            );
        }
    }
}
