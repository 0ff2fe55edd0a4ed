//! Delays a person's next key, because Claude Code drops what is typed just after it takes a
//! command.
//!
//! The person's client is put in a key table whose bindings first wait. Later keys queue behind
//! that one, and tmux leaves the table by itself after it.

use std::time::Duration;

use super::script::{self, Reply, Script, record_format};
use super::{Listing, PaneId, Version, quote};

const TABLE: &str = "panekeep";
/// Claude Code drops keys for some hundredths of a second, and for longer on a busy machine.
const WAIT: &str = "run-shell -d 0.5";
/// The key table is removed after this long. If a killed watcher leaves it, it delays only one key
/// for each client.
pub(super) const LIFE: Duration = Duration::from_secs(1);

/// The terminals that are attached to a server, and their bindings that need no prefix.
#[derive(Default)]
pub(super) struct KeyDelay {
    /// Each client's name is paired with its session's id.
    clients: Vec<(String, usize)>,
    root_bindings: Vec<String>,
}

impl KeyDelay {
    pub(super) fn ask(script: &mut Script) {
        let fields = [
            "#{session_id}",
            "#{client_control_mode}",
            "#{client_key_table}",
            "#{client_name}",
        ];
        script.push(&format!(
            "list-clients -F {}",
            record_format("client", &fields)
        ));
        script.push(&format!("{} ; list-keys -T root", script::announce("root")));
    }

    pub(super) fn parse(reply: &Reply) -> Self {
        // Only clients in the root table count, since in any other the next key is a command for
        // tmux.
        let clients = reply
            .all("client")
            .filter(|client| !client.flag(1))
            .filter_map(|client| match &client.fields[..] {
                [_, _, table, name] if table == "root" => Some((name.clone(), client.number(0)?)),
                _ => None,
            });
        let lines = reply.all("root").flat_map(|record| &record.body);
        Self {
            clients: clients.collect(),
            root_bindings: lines
                .filter_map(|line| rebind(str::from_utf8(line).ok()?))
                .collect(),
        }
    }

    /// Adds the commands that start the delay for whoever can type into these panes. Returns
    /// whether anyone can.
    pub(super) fn start(&self, panes: &[PaneId], listing: &Listing, script: &mut Script) -> bool {
        let shows_one = |session| {
            listing
                .placements
                .iter()
                .any(|place| place.session == session && panes.contains(&place.pane))
        };
        let clients: Vec<_> = self
            .clients
            .iter()
            .filter(|&&(_, session)| shows_one(session))
            .collect();
        if clients.is_empty()
            || !Version::parse(&listing.version).is_none_or(Version::can_pass_a_key_on)
        {
            return false;
        }
        script.push(&format!(
            "bind-key -T {TABLE} Any {}",
            quote::argument(format!("{WAIT} ; send-keys"))
        ));
        // The user's root bindings are copied, because `Any` would hide them. Each is parsed only
        // when it runs, so that one which does not parse stops no other.
        for binding in &self.root_bindings {
            script.push(&format!("if-shell -F 1 {}", quote::argument(binding)));
        }
        for (name, _) in clients {
            script.push(&format!(
                "switch-client -c {} -T {TABLE}",
                quote::argument(name)
            ));
        }
        true
    }

    /// tmux moves the clients that are still in the table back to their own.
    pub(super) fn end(script: &mut Script) {
        script.push(&format!("unbind-key -a -T {TABLE}"));
    }
}

/// A line of `list-keys`, as the same binding in our table. It waits too, since it may send the key
/// on.
fn rebind(line: &str) -> Option<String> {
    let (key, commands) = line
        .split_once("-T root ")?
        .1
        .trim_start()
        .split_once(' ')?;
    Some(format!(
        "bind-key -T {TABLE} {key} {WAIT} \\; {}",
        commands.trim_start()
    ))
}
