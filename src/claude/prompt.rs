//! What the composer makes of text that is pasted into it.

/// This is what `continue` submits.
pub const CONTINUE: &str = "Continue from where you left off.";

/// Whether the text would run in a shell.
pub fn is_shell_command(text: &str) -> bool {
    text.starts_with('!')
}

/// Whether the text brings up the list of commands.
pub fn is_command(text: &str) -> bool {
    text.starts_with('/')
}

/// Adds a space where Enter would otherwise do something other than submit the text.
///
/// A space closes the list of files, emoji or arguments, from which Enter would pick. It also keeps
/// a backslash from continuing the line. A lone command keeps its list, so the gate reads that.
pub fn closed(text: String) -> String {
    let last_word = text
        .split_whitespace()
        .last()
        .filter(|&word| word != text || !is_command(word));
    let is_open_ended = text.ends_with('\\')
        || last_word
            .is_some_and(|word| is_command(&text) || word.starts_with(['@', ':', '#', '/']));
    if is_open_ended { text + " " } else { text }
}
