//! The session that a control client attaches to.
//!
//! A client attached to the user's own session would tell its pane that it has focus, and Claude
//! Code then sends no notifications to the phone. So the hub's current window is a dummy, and
//! watched windows are linked in behind it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CString, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::oneshot::Client;
use super::script::Script;
use super::{Listing, PaneId, quote};
use crate::host::Environment;

/// This format tells a hub by an option and not by name, since one that a plugin has restored is an
/// ordinary session.
pub const IS_HUB: &str = "#{?@panekeep_hub,1,0}";

/// The dummy window waits for our FIFO to close, and then ends the hub. It opens the FIFO for
/// writing first, so that it never waits for a writer that has gone. tmux's own
/// `destroy-unattached` would be simpler, but crashes the server if another client leaves at the
/// same moment as ours. A bare `tmux attach` can land a person here, who is then moved on.
const DUMMY: &str = r#"exec 3<>"$1" 4<"$1" 3>&-
echo "This session is panekeep's. To reach yours, press your prefix key and then s."
read -r _ <&4
exec "$0" -S "$2" set-option -t "$TMUX_PANE" detach-on-destroy off ';' kill-session -t "$TMUX_PANE""#;

/// With no target, tmux picks the session that was last attached to or typed in, and that is
/// usually the hub. On a server of ours the keys can only be meant for its one session, so the
/// dummy passes them on. It does not while a person is in the hub, who would be typing blind.
const PASS_KEYS_ON: &str = r##"stty -icanon -isig -iexten -ixon -icrnl -istrip -echo min 1
exec 5<&0
while bytes=$(dd bs=512 count=1 2>/dev/null | od -An -v -tx1) && [ -n "$bytes" ]; do
  if [ "$("$0" -S "$2" display-message -p -t "$TMUX_PANE" '#{session_attached}')" = 1 ]; then
    pane=$("$0" -S "$2" list-panes -a -f '#{?pane_dead,0,#{@panekeep}}' -F '#{pane_id}' | head -n 1)
    [ -n "$pane" ] && "$0" -S "$2" send-keys -H -t "$pane" $bytes
  else
    printf '\rKeys typed here go nowhere.'
  fi
done <&5 2>/dev/null &
"##;

/// A FIFO that only we hold open, so that it closes however we end.
pub(super) struct Lifeline {
    path: PathBuf,
    _writer: File,
}

impl Lifeline {
    /// `path` must be in a folder that only this user can enter.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        _ = std::fs::remove_file(path);
        let name = CString::new(path.as_os_str().as_bytes())?;
        // SAFETY: the name is a live C string.
        if unsafe { libc::mkfifo(name.as_ptr(), 0o600) } != 0 {
            return Err(io::Error::last_os_error());
        }
        Ok(Self {
            path: path.into(),
            _writer: File::options().read(true).write(true).open(path)?,
        })
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        _ = std::fs::remove_file(&self.path);
    }
}

/// The command line that makes the hub.
pub(super) fn creation(client: &Client, lifeline: &Lifeline, is_ours: bool) -> Vec<OsString> {
    let script = [if is_ours { PASS_KEYS_ON } else { "" }, DUMMY].concat();
    let name = format!("panekeep-hub-{}", std::process::id());
    let tmux = Environment::ours()
        .find(&client.program)
        .unwrap_or_else(|| client.program.clone());
    let start = [
        "new-session",
        "-E",
        "-s",
        &name,
        "-c",
        "/",
        "-n",
        "hub",
        "--",
        "/bin/sh",
        "-c",
        &script,
    ]
    .map(OsString::from);
    let paths = [&tmux, &lifeline.path, &client.socket]
        .map(|path| quote::command_line_word(path.as_os_str()));
    let options = [
        ("@panekeep_hub", "1"),
        ("destroy-unattached", "off"),
        ("detach-on-destroy", "on"),
    ];
    let options = options.into_iter().flat_map(|(option, value)| {
        [";", "set-option", "-t", &name, option, value].map(OsString::from)
    });
    start.into_iter().chain(paths).chain(options).collect()
}

pub(super) struct Hub {
    pub session: usize,
    /// The windows that the hub began with: the dummy, and any that the user's hooks add to every
    /// session.
    own: Option<BTreeSet<usize>>,
    /// The windows that we linked in, each with the session that it came from.
    linked: BTreeMap<usize, usize>,
    paused: BTreeSet<PaneId>,
}

impl Hub {
    pub(super) fn new(session: usize) -> Self {
        Self {
            session,
            own: None,
            linked: BTreeMap::new(),
            paused: BTreeSet::new(),
        }
    }

    /// Adds the commands that make the hub carry the output of `followed` and of no other pane.
    pub(super) fn reconcile(
        &mut self,
        listing: &Listing,
        followed: &BTreeSet<PaneId>,
        script: &mut Script,
    ) {
        let hub = self.session;
        let users = || listing.placements.iter().filter(|place| !place.is_in_hub);
        let homes = users()
            .filter(|place| followed.contains(&place.pane))
            .map(|place| (place.window, place.session));
        let wanted: BTreeMap<usize, usize> = homes.collect();
        let mut present: BTreeSet<usize> = listing
            .placements
            .iter()
            .filter(|place| place.session == hub)
            .map(|place| place.window)
            .collect();
        let own = self.own.get_or_insert_with(|| present.clone());
        present.retain(|window| !own.contains(window));

        for window in present.iter().filter(|window| !wanted.contains_key(window)) {
            let home = match self.linked.get(window) {
                _ if users().any(|place| place.window == *window) => None,
                // The window goes back, since without our link tmux would have refused to unlink it
                // from there.
                Some(&session) => users().find(|place| place.session == session),
                // A script's `new-window` with no target picked the hub, so the window goes where
                // it would have gone.
                None => users().max_by_key(|place| place.session_activity),
            };
            let target = quote::argument(format!("${hub}:@{window}"));
            script.push(&match home {
                Some(home) => {
                    format!(
                        "move-window -d -s {target} -t {}",
                        quote::argument(format!("${}:", home.session))
                    )
                }
                // `-k` closes the window only if its own session has gone, which is what its owner
                // asked for.
                None => format!("unlink-window -k -t {target}"),
            });
        }
        for window in wanted.keys().filter(|window| !present.contains(window)) {
            script.push(&format!(
                "link-window -d -s @{window} -t {}",
                quote::argument(format!("${hub}:"))
            ));
        }
        let neighbours: BTreeSet<PaneId> = users()
            .filter(|place| wanted.contains_key(&place.window) && !followed.contains(&place.pane))
            .map(|place| place.pane)
            .collect();
        for &pane in neighbours.difference(&self.paused) {
            // The output is paused and never turned `off`, which would freeze the pane or crash the
            // server.
            script.push(&flow(pane, "pause"));
        }
        (self.linked, self.paused) = (wanted, neighbours);
    }
}

pub(super) fn resume(pane: PaneId) -> String {
    flow(pane, "continue")
}

fn flow(pane: PaneId, state: &str) -> String {
    format!(
        "refresh-client -A {}",
        quote::argument(format!("{pane}:{state}"))
    )
}
