//! Finds the session that already has the conversation which `claude -c` or `claude -r ID` asks
//! for. A second record of it would reopen it once its owner had quit the first.

use anyhow::{Result, ensure};

use super::args::Options;
use super::{details, status};
use crate::claude::arguments::Arguments;
use crate::claude::{path_arguments, process, transcript};
use crate::daemon::NewSession;
use crate::report::{Fix, Kind, SessionView};

/// Returns the name of the kept session to start in place of `new`.
pub(super) async fn find(new: &NewSession, options: &Options) -> Result<Option<String>> {
    let asked = Arguments::parse(&new.arguments);
    if !asked.continues && asked.resumes.is_none() {
        return Ok(None);
    }
    let files = process::config_dir(&new.environment).map(|files| new.folder.join(files));
    let is_latest = |session: &SessionView| {
        let known = files.as_ref().zip(session.conversation.as_ref());
        known.is_some_and(|(files, id)| transcript::is_latest(files, id))
    };
    let mut sessions = status::fetch(options).await?.sessions;
    sessions.retain(|session| match &asked.resumes {
        Some(id) => session.conversation.as_ref() == Some(id),
        // `--continue` is not launched while any session runs in the folder.
        None => {
            session.kind != Kind::Server
                && session.cwd.as_deref() == new.folder.to_str()
                && (session.pid.is_some() || is_latest(session))
        }
    });
    let rank = |session: &SessionView| (is_latest(session), session.pid.is_some(), session.kept);
    let Some(session) = sessions.into_iter().max_by_key(rank) else {
        return Ok(None);
    };
    let (name, attach) = (&session.name, Fix::Attach.command(&session.name));
    ensure!(
        session.kept,
        "{name} is running with that conversation, or in this folder; {}",
        match session.pane {
            Some(_) => format!("`{attach}` goes there"),
            None => "use its terminal, or quit it first".into(),
        }
    );
    let lasting = path_arguments::anchor(&asked.lasting, &new.folder, None);
    let has_own_wishes = !lasting.is_empty() || asked.mode.is_some();
    let is_as_asked = !has_own_wishes
        || details::revival(name.clone(), options)
            .await?
            .revival
            .is_some_and(|kept| {
                kept.arguments == lasting && asked.mode.is_none_or(|mode| kept.mode == Some(mode))
            });
    ensure!(
        is_as_asked && !asked.has_prompt,
        "that conversation is kept as {name}, which would not get these arguments; leave them out, or use `panekeep edit` or `panekeep send`"
    );
    Ok(Some(session.name))
}
