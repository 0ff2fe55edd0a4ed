//! `config`: each setting's value, and where it came from.

use anyhow::Result;

use super::args::Options;
use super::output;
use crate::store::{KEYS, Paths, Settings};
use crate::text::printable;

pub(super) fn run(is_template: bool, options: &Options) -> Result<bool> {
    if is_template {
        let defaults = Settings::default();
        let entries: String = KEYS
            .iter()
            .map(|key| {
                format!(
                    "\n\n# {}.\n# {} = {}",
                    key.help,
                    key.name,
                    (key.get)(&defaults)
                )
            })
            .collect();
        let heading = format!(
            "# panekeep's settings, each at its default. Save this as\n# {}",
            printable(&Paths::find()?.config_file().to_string_lossy())
        );
        return output::line(heading + &entries).map(|()| true);
    }
    let settings = options.settings()?;
    if options.json {
        return output::json(
            &KEYS
                .iter()
                .map(|key| (key.name.to_owned(), (key.get)(&settings)))
                .collect::<toml::Table>(),
        )
        .map(|()| true);
    }
    let line = |key: &crate::store::Key| {
        let source = settings
            .sources
            .get(key.name)
            .map_or("default", String::as_str);
        printable(&format!(
            "{:<50} # {source}",
            format!("{} = {}", key.name, (key.get)(&settings))
        ))
    };
    output::line(KEYS.iter().map(line).collect::<Vec<_>>().join("\n")).map(|()| true)
}
