//! Launches a kept session in its owner's server, where it was. The focus, the options and the
//! environment of everything else there stay as they are.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::exit_record::ExitRecord;
use super::handover::{HELPER_COMMAND, Handover, Program};
use super::oneshot::Client;
use super::own::SIZE;
use super::script::{self, Reply, Script, record_format};
use super::{Listing, PaneId, quote};
use crate::core::{Origin, SessionId};

pub struct Launch {
    pub tmux: PathBuf,
    pub origin: Origin,
    pub id: SessionId,
    /// A new window gets this name.
    pub name: String,
    pub exit_record: ExitRecord,
    /// This is a free path in our private folder.
    pub meeting_point: PathBuf,
}

impl Launch {
    /// Returns the pane and its process. If it fails, the program has not started and never will.
    pub async fn run(&self, program: &Program) -> Result<(PaneId, u32)> {
        let client = Client {
            program: self.tmux.clone(),
            socket: self.origin.socket.clone(),
        };
        let mut script = Script::default();
        Listing::ask(&mut script);
        let listing = Listing::parse(&client.run(script).await?)
            .context("cannot read tmux's list of panes")?;
        ensure!(
            listing.server.pid == self.origin.server.pid,
            "your tmux server was replaced"
        );
        let dead = listing
            .panes
            .get(&self.origin.pane)
            .filter(|pane| pane.is_dead)
            .map(|pane| pane.id);

        let handover = Handover::open(&self.meeting_point)?;
        let reply = client
            .run(self.create(&listing, dead.is_some(), program))
            .await?;
        let launched = reply
            .all("launched")
            .find_map(|it| Some((PaneId(it.number(0)? as u32), it.number(1)? as u32)));
        let (pane, pid) = launched.with_context(|| refusal(&reply))?;
        let reply = client.run(self.mark(pane, dead)).await?;
        ensure!(reply.by_pane("marked").contains_key(&pane), refusal(&reply));
        handover.give(program).await?;
        Ok((pane, pid))
    }

    fn create(&self, listing: &Listing, replaces_pane: bool, program: &Program) -> Script {
        let creation = match self.neighbour(listing) {
            // The pane is swapped out of this window at once, so no other should make room for it.
            Some((session, _)) if replaces_pane => format!("new-window -t '${session}:'"),
            // Making room would move the other sessions of a group to another window.
            Some((session, Some(window))) if is_shared(listing, session, window) => {
                format!("new-window -t '${session}:'")
            }
            Some((session, Some(window))) => format!("new-window -a -t '${session}:@{window}'"),
            Some((session, None)) => {
                format!("new-window -t '${session}:{}'", self.origin.window_index)
            }
            None => {
                let name =
                    quote::argument(quote::in_bare_format(self.origin.tmux_session.as_bytes()));
                format!("new-session -E {SIZE} -s {name}")
            }
        };
        let [helper, socket] = [&self.exit_record.helper, &self.meeting_point]
            .map(|path| quote::argument(path.as_os_str().as_bytes()));
        let mut script = Script::default();
        script.push(&format!(
            "{creation} -d -n {} -c {} -P -F {} -- {helper} {HELPER_COMMAND} {socket}",
            quote::argument(&self.name),
            quote::argument(quote::in_bare_format(program.folder.as_os_str().as_bytes())),
            record_format("launched", &["#{pane_id}", "#{pane_pid}"]),
        ));
        script
    }

    /// The session that it was in, and the window that is where it was, if they are still there.
    fn neighbour(&self, listing: &Listing) -> Option<(usize, Option<usize>)> {
        let origin = &self.origin;
        let places = || listing.placements.iter().filter(|place| !place.is_in_hub);
        if let Some(place) = places().find(|place| place.pane == origin.pane) {
            return Some((place.session, Some(place.window)));
        }
        let session = *listing.sessions.get(&origin.tmux_session)?;
        let same = places()
            .find(|place| (place.session, place.window_index) == (session, origin.window_index));
        Some((session, same.map(|place| place.window)))
    }

    fn mark(&self, pane: PaneId, dead: Option<PaneId>) -> Script {
        let mut script = Script::default();
        let commands = [
            format!("set-option -p -t {pane} remain-on-exit on"),
            format!("set-option -p -t {pane} @panekeep {}", self.id),
            // The owner's own pane would not have stayed after a quit.
            self.exit_record
                .commands(&pane.to_string(), Some(&format!("kill-pane -t {pane}"))),
            script::print(pane, "marked", &["#{pane_id}"]),
        ];
        script.push(&script::only_if(pane, "1", &commands));
        // The notice of a dead pane would scroll its first row away. Older versions lack this.
        script.push(&format!(
            "set-option -pq -t {pane} remain-on-exit-format ''"
        ));
        if let Some(dead) = dead {
            // `respawn-pane` can crash the server, and a swap keeps the layout and the focus too.
            let swap = [
                format!("swap-pane -d -Z -s {pane} -t {dead}"),
                format!("kill-pane -t {dead}"),
            ];
            script.push(&script::only_if(dead, "#{pane_dead}", &swap));
        }
        script
    }
}

fn is_shared(listing: &Listing, session: usize, window: usize) -> bool {
    let mut places = listing.placements.iter().filter(|place| !place.is_in_hub);
    places.any(|place| place.window == window && place.session != session)
}

fn refusal(reply: &Reply) -> String {
    format!(
        "your tmux did not start it: {}",
        reply.complaint.as_deref().unwrap_or("its pane was closed")
    )
}
