use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Foreign, Job, Rival, absolute, home};
use crate::store::read_text;

pub(super) fn is_agent_name(name: &str) -> bool {
    name.starts_with("com.") && name.contains(".claude-rc.") && name.ends_with(".plist")
}

pub(super) fn has_its_variables(job: &Job) -> bool {
    ["CLAUDE_RC_NAME", "CLAUDE_RC_DIR"]
        .iter()
        .any(|&name| job.variables.contains_key(name))
}

pub(super) fn read(file: &Path) -> Result<Foreign> {
    let Job { variables, .. } = plist::from_file(file)?;
    let variable = |suffix: &str| {
        variables
            .get(&format!("CLAUDE_RC_{suffix}"))
            .filter(|value| !value.trim().is_empty())
            .cloned()
    };
    let required =
        |suffix| variable(suffix).with_context(|| format!("it has no CLAUDE_RC_{suffix}"));
    let name = required("NAME")?;
    let pointer = variable("SESSION_FILE").map_or_else(
        || Ok(home().join(format!(".claude/rc-session-{name}"))),
        |path| absolute(&path),
    )?;
    // With resuming off, the file may name a conversation that was left long ago.
    let resumes =
        variable("RESUME").is_none_or(|value| !["0", "false", "no", "off"].contains(&value.trim()));
    let id = (resumes && pointer.exists())
        .then(|| read_text(&pointer).with_context(|| pointer.display().to_string()))
        .transpose()?;
    let conversation = id
        .map(|id| id.trim().to_owned())
        .filter(|id| !id.is_empty());
    ensure!(
        conversation
            .as_ref()
            .is_none_or(|id| uuid::Uuid::try_parse(id).is_ok()),
        "{} does not hold a conversation id",
        pointer.display()
    );
    let (title, wake, resume_wake) = (variable("TITLE"), variable("WAKE"), variable("RESUME_WAKE"));
    Ok(Foreign {
        from: Rival::Waterbear,
        folder: absolute(&required("DIR")?)?,
        name,
        title,
        mode: None,
        conversation,
        wake,
        resume_wake,
    })
}
