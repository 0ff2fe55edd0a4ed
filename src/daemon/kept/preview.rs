//! Prepares a kept session's launch only to show it.

use std::rc::Rc;

use super::login::LoginShell;
use super::{examine, launch};
use crate::core::Summary;
use crate::daemon::setup::Setup;
use crate::host::Environment;
use crate::report::{RevivalView, Risk};
use crate::store::Records;

/// `environment` is the one that the core holds for it. Returns `None` for a session that has no
/// record, and after a panic.
pub(crate) async fn preview(
    session: Summary,
    is_asked: bool,
    environment: Option<Environment>,
    records: Records,
    setup: Rc<Setup>,
) -> Option<RevivalView> {
    let record = session.record.clone()?;
    let (name, pid, to_examine) = (session.name.clone(), session.pid, record.clone());
    let read = move || {
        // With no watcher nobody holds its environment, and the next one would read the process's.
        let is_in_app = to_examine.run.as_ref().is_some_and(|run| run.app.is_some());
        let environment = environment.or_else(|| Environment::of(pid.filter(|_| !is_in_app)?));
        let unread = records
            .unread_edit(&name)
            .map(|file| Risk::of_unread_edit(&name, &file));
        let copies = records.copies_of(&name);
        let edits = copies.iter().map(|copy| Risk::of_edit_by_hand(&name, copy));
        (
            environment,
            examine(&to_examine),
            edits.chain(unread).collect::<Vec<_>>(),
        )
    };
    let (environment, findings, edits) = setup.lanes.queries.run(read).await?;
    let login = LoginShell::default().environment(setup.program.clone());
    let plan = launch::prepare(record.clone(), is_asked, environment, login, setup).await?;
    let mut view = RevivalView::of(&session, &record, &findings, plan);
    view.risks.extend(edits);
    Some(view)
}
