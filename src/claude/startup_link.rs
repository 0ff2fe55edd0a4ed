//! Keeps a link off that `remoteControlAtStartup`, or the account's default, would turn on at a
//! launch.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::arguments::map_values;
use crate::store::read_state;

const SETTING: &str = "remoteControlAtStartup";

/// The arguments, with that setting off. Only the last `--settings` counts, so ours joins the
/// owner's.
///
/// Fails with the owner's settings file if that stands in the way. Its contents cannot move to the
/// command line, where any user could read them and its relative rules would mean other paths.
pub fn turned_off(
    arguments: &[String],
    config_dir: &Path,
    folder: &Path,
) -> Result<Vec<String>, PathBuf> {
    let mut given = None;
    let merged = map_values(arguments, |flag, value| {
        given = (flag == "--settings")
            .then(|| value.to_owned())
            .or(given.take());
        let mut settings: Map<String, Value> = serde_json::from_str(value)
            .ok()
            .filter(|_| flag == "--settings")?;
        settings.insert(SETTING.into(), false.into());
        Some(Value::from(settings).to_string())
    });
    match given {
        None => Ok([
            merged,
            vec!["--settings".into(), json!({SETTING: false}).to_string()],
        ]
        .concat()),
        Some(file)
            if !file.trim_start().starts_with('{') && is_on(file.as_ref(), config_dir, folder) =>
        {
            Err(file.into())
        }
        Some(_) => Ok(merged),
    }
}

fn is_on(given: &Path, config_dir: &Path, folder: &Path) -> bool {
    let read = |file: PathBuf| {
        serde_json::from_slice::<Value>(&read_state(&file).ok()?).ok()?[SETTING].as_bool()
    };
    let project = [".claude/settings.local.json", ".claude/settings.json"]
        .map(|file| read(folder.join(file)));
    let preferences = [
        config_dir.join(".claude.json"),
        config_dir.with_file_name(".claude.json"),
    ];
    let mut others = [given.into(), config_dir.join("settings.json")]
        .into_iter()
        .chain(preferences);
    !project.contains(&Some(false))
        && others
            .find_map(read)
            .or(project.into_iter().flatten().next())
            == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owners_settings_are_kept_and_a_file_that_cannot_be_joined_is_named() {
        let home = tempfile::tempdir().unwrap();
        let off = |words: &[&str]| {
            turned_off(
                &Vec::from_iter(words.iter().map(|word| word.to_string())),
                home.path(),
                Path::new("/nowhere"),
            )
        };
        assert_eq!(
            off(&["--ide"]).unwrap(),
            ["--ide", "--settings", r#"{"remoteControlAtStartup":false}"#]
        );
        assert_eq!(
            off(&[r#"--settings={"a":1}"#]).unwrap(),
            [r#"--settings={"a":1,"remoteControlAtStartup":false}"#]
        );
        assert_eq!(
            off(&["--settings", "/own.json"]).unwrap(),
            ["--settings", "/own.json"]
        );
        std::fs::write(
            home.path().join("settings.json"),
            r#"{"remoteControlAtStartup": true}"#,
        )
        .unwrap();
        assert_eq!(off(&["--settings", "/own.json"]), Err("/own.json".into()));
    }
}
