use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use yaml_rust2::{Yaml, YamlLoader};

use super::{Foreign, Job, Rival, absolute};
use crate::claude::Mode;
use crate::store::read_text;

/// Where it keeps its files when that job runs it.
pub(super) fn folder(job: &Job) -> PathBuf {
    super::folder_for(job, "CLAUDE_RC_HOME", ".claude-rc")
}

pub(super) fn read(file: &Path) -> Result<Foreign> {
    let entry = YamlLoader::load_from_str(&read_text(file)?)?
        .into_iter()
        .next()
        .context("it is empty")?;
    let field = |key: &str| match &entry[key] {
        Yaml::String(text) | Yaml::Real(text) => {
            Some(text.trim().to_owned()).filter(|text| !text.is_empty())
        }
        Yaml::Integer(number) => Some(number.to_string()),
        Yaml::Boolean(flag) => Some(flag.to_string()),
        _ => None,
    };
    let required = |key| field(key).with_context(|| format!("it has no `{key}`"));
    let mode = field("permission_mode").map(|name| {
        Mode::named(&name).with_context(|| format!("{name:?} is not a permission mode"))
    });
    Ok(Foreign {
        from: Rival::ClaudeRc,
        name: required("tmux_session")?,
        title: field("topic"),
        folder: absolute(&required("path")?)?,
        mode: mode.transpose()?,
        conversation: None,
        wake: None,
        resume_wake: None,
    })
}
