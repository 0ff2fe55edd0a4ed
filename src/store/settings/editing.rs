//! Changes one setting in `config.toml`, and leaves the rest of its text as it is.

use std::fs;
use std::ops::Range;
use std::os::unix::fs::PermissionsExt;

use anyhow::{Context, Result, anyhow, ensure};
use toml::{Table, Value};

use super::{Settings, append, keys, parse, read_file};
use crate::store::{Paths, private_file, write_in_place};

impl Settings {
    /// With no value, the setting is removed. Returns whether the file changes.
    pub(crate) fn change_in_file(
        paths: &Paths,
        name: &str,
        value: Option<&str>,
        dry_run: bool,
    ) -> Result<bool> {
        let (file, value) = (paths.config_file(), value.map(typed));
        if let Some(value) = &value {
            (keys::find(name)?.set)(&mut Self::default(), value)
                .with_context(|| format!("`{name}`"))?;
        }
        let changed = || {
            let old: String = read_file(&file).with_context(|| file.display().to_string())?;
            let new =
                edit(&old, name, value.as_ref()).with_context(|| file.display().to_string())?;
            anyhow::Ok((new != old).then_some(new))
        };
        let will_change = changed()?.is_some();
        if will_change && !dry_run {
            let cannot_write = || format!("cannot write {}", file.display());
            // It is read again under a lock, so that two commands at once lose neither change.
            let opened = fs::create_dir_all(file.parent().unwrap_or(&file))
                .and_then(|()| private_file().write(true).open(&file))
                .and_then(|opened| opened.lock().map(|()| opened))
                .with_context(cannot_write)?;
            // An address can hold a secret too, such as a topic or a webhook's key.
            if value.is_some() && (name.ends_with("_token") || name.ends_with("_url")) {
                opened
                    .set_permissions(fs::Permissions::from_mode(0o600))
                    .with_context(cannot_write)?;
            }
            if let Some(text) = changed()? {
                write_in_place(&file, &text).with_context(cannot_write)?;
            }
        }
        Ok(will_change)
    }
}

/// A list, a whole number and a switch are written as such. All else is text, and needs no quotes.
fn typed(text: &str) -> Value {
    match text.parse() {
        Ok(list @ Value::Array(_)) => list,
        Ok(value @ (Value::Integer(_) | Value::Boolean(_))) if value.to_string().eq(text) => value,
        _ => text.into(),
    }
}

fn edit(text: &str, name: &str, value: Option<&Value>) -> Result<String> {
    let document = parse(text).map_err(|error| anyhow!("{error}; correct that first"))?;
    let Some((key, item)) = document.get_key_value(name) else {
        keys::find(name)?;
        let Some(value) = value else {
            return Ok(text.into());
        };
        let mut document = document.into_mut();
        append(
            &mut document,
            &Table::from_iter([(name.into(), value.clone())]),
        )?;
        return Ok(document.to_string());
    };
    ensure!(item.is_value(), "`{name}` is a table; remove it by hand");
    let (key, old) = key.span().zip(item.span()).context("it cannot be edited")?;
    let (range, new) = match value {
        Some(value) => (old, value.to_string()),
        None => (with_rest_of_line(text, key.start..old.end), String::new()),
    };
    Ok([&text[..range.start], &new, &text[range.end..]].concat())
}

/// Takes in the blanks that follow, and the line's end unless a comment is left on it.
fn with_rest_of_line(text: &str, range: Range<usize>) -> Range<usize> {
    let rest = text[range.end..].trim_start_matches([' ', '\t', '\r']);
    range.start..text.len() - rest.strip_prefix('\n').unwrap_or(rest).len()
}
