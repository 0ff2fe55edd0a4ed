//! The folders that the form for a new session suggests.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use maud::{Markup, html};
use tokio::task::spawn_blocking;

use super::Site;
use crate::claude::preferences::Preferences;
use crate::claude::trust::Trust;
use crate::host;
use crate::text::abbreviate_home;

/// The sessions' folders and all that Claude Code has run in. Trusted ones come first, because the
/// question about any other cannot be answered from the page. Then the last to change do.
pub(super) async fn suggestions(site: &Site) -> Result<Markup> {
    let sessions = site.snapshot().await?.sessions;
    let environment = host::login::environment(&site.program).await?;
    let listing = spawn_blocking(move || {
        let trust = Trust::load(Preferences::folder(&environment));
        let in_use = sessions.into_iter().filter_map(|session| session.cwd);
        let known: BTreeSet<PathBuf> = in_use.map(Into::into).chain(trust.folders()).collect();
        let mut folders: Vec<_> = known
            .into_iter()
            .filter_map(|folder| {
                let changed_at = folder.metadata().ok().filter(|it| it.is_dir())?.modified();
                let path = abbreviate_home(folder.to_str()?);
                Some((trust.will_ask(&folder), Reverse(changed_at.ok()), path))
            })
            .collect();
        folders.sort();
        folders
    });
    let folders = listing.await?;
    Ok(html! {
        div #folders role="group" aria-label="Suggested folders" {
            @for (will_ask, _, path) in folders {
                button type="button" value=(path) { span { (path) } @if will_ask { small { "not trusted yet" } } }
            }
        }
    })
}
