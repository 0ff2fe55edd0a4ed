//! Makes what another machine has sent safe to show here.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Host;
use super::wire::Answer;
use crate::daemon::Response;
use crate::report::SessionView;
use crate::text::printable;

/// One line may have this many bytes, which is room for about a thousand sessions.
pub(super) const MAX_LINE: usize = 1 << 20;
const MAX_CHARACTERS: usize = 1000;
/// A name is also a column's width, and a part of an element's id.
const MAX_NAME: usize = 200;
const LINK_PREFIX: &str = "https://claude.ai/";

pub(super) fn answer(line: &[u8], host: &Host) -> Option<Answer> {
    let mut value = serde_json::from_slice(line).ok()?;
    clean(&mut value);
    let mut answer = serde_json::from_value(value).ok()?;
    match &mut answer {
        Answer::Status(snapshot) => {
            let mut names = BTreeSet::new();
            snapshot.sessions.retain_mut(|session| {
                adopt(session, host);
                names.insert(session.name.clone())
            });
        }
        Answer::Order(_, Response::Outcome(outcome)) => {
            adopt(&mut outcome.session, host);
            redirect(&mut outcome.detail, host);
        }
        Answer::Failed(error) | Answer::Order(_, Response::Error(error)) => redirect(error, host),
        Answer::Order(..) => {}
    }
    Some(answer)
}

pub(super) fn text(text: &str) -> String {
    printable(&shortened(text, MAX_CHARACTERS))
}

fn shortened(text: &str, characters: usize) -> String {
    match text.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

fn clean(value: &mut Value) {
    match value {
        Value::String(string) => *string = text(string),
        Value::Array(items) => items.iter_mut().for_each(clean),
        Value::Object(fields) => fields.values_mut().for_each(clean),
        _ => {}
    }
}

fn adopt(session: &mut SessionView, host: &Host) {
    session.host = Some(host.to_string());
    session.name = shortened(&session.name, MAX_NAME);
    // The page makes it a link that says "Open in Claude".
    session.url.take_if(|url| !url.starts_with(LINK_PREFIX));
    // No wait is longer than a year, and a far greater one would overflow where it is rounded.
    session.next_in.take_if(|wait| *wait > u32::MAX.into());
    let hold = session.hold.as_mut().map(|hold| &mut hold.detail);
    for sentence in [&mut session.detail, &mut session.problem]
        .into_iter()
        .chain(hold)
    {
        redirect(sentence, host);
    }
    for action in &mut session.actions {
        let steps = action.command.split(" && ").map(|step| {
            step.strip_prefix("panekeep ")
                .map_or(step.into(), |rest| format!("{} {rest}", host.command()))
        });
        action.command = steps.collect::<Vec<String>>().join(" && ");
    }
}

/// Advice that was pasted as it came would act on this machine's session of the same name.
fn redirect(sentence: &mut String, host: &Host) {
    *sentence = sentence.replace("`panekeep ", &format!("`{} ", host.command()));
}
