//! Values, made fit for people to read.

use std::path::Path;
use std::time::Duration;

pub(crate) fn rounded(wait: Duration) -> String {
    let seconds = wait.as_secs_f64().ceil() as u64;
    humantime::format_duration(Duration::from_secs(if seconds > 120 {
        seconds.div_ceil(60) * 60
    } else {
        seconds
    }))
    .to_string()
}

/// People paste our suggestions into a shell.
pub(crate) fn shell_word(name: &str) -> String {
    // shlex would also quote `%` and every letter outside ASCII, which no shell needs in a name.
    let is_plain = name
        .chars()
        .all(|ch| ch.is_alphanumeric() || "-_.:@%/".contains(ch));
    let word = if is_plain {
        name.into()
    } else {
        shlex::Quoter::new()
            .allow_nul(true)
            .quote(name)
            .unwrap_or_default()
    };
    if name.starts_with('-') {
        format!("-- {word}")
    } else {
        word.into()
    }
}

/// A sentence to end an error with, if one of these names is close to the one that was typed.
pub(crate) fn suggestion<'a>(typed: &str, names: impl IntoIterator<Item = &'a String>) -> String {
    let (lower, length) = (typed.to_lowercase(), typed.chars().count());
    let close = names.into_iter().filter_map(|name| {
        let other = name.to_lowercase();
        let distance = strsim::osa_distance(&lower, &other);
        let is_close = distance <= length / 3 || (length > 1 && other.starts_with(&lower));
        (is_close && name != typed).then_some((distance, name))
    });
    close.min().map_or_else(String::new, |(_, name)| {
        format!(". Did you mean {:?}?", printable(name))
    })
}

/// Without anything that a terminal would act on.
pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

pub(crate) fn abbreviate_home(folder: &str) -> String {
    let within_home = std::env::home_dir()
        .and_then(|home| Some(Path::new("~").join(Path::new(folder).strip_prefix(home).ok()?)));
    within_home.map_or(folder.into(), |path| {
        path.to_string_lossy().trim_end_matches('/').into()
    })
}
