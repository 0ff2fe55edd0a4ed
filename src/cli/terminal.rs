//! The terminal that shows the tmux pane in which a command runs.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::host::Environment;
use crate::host::program::{ANSWER_TIME, output_within};
use crate::tmux::discover;

/// A person's client of the server that this command runs in.
pub(super) struct Terminal {
    socket: PathBuf,
    client: String,
    session: String,
}

/// A control client has no terminal to hand over, and these options would end the owner's session
/// as soon as its client left.
const MUST_STAY: &str = "#{?client_control_mode,1,#{?exit-unattached,1,#{?#{m/r:^(0|off)$,#{destroy-unattached}},0,1}}}";

/// The socket of the server that this command runs in.
pub(super) fn enclosing_server() -> Option<PathBuf> {
    discover::from_variable(&std::env::var_os("TMUX")?)
}

impl Terminal {
    /// The one that was last typed at, if it can leave its server for a while.
    pub(super) fn find(tmux: &Path) -> Option<Self> {
        // A script in the pane must not take the terminal from whoever is looking at it.
        let socket = enclosing_server().filter(|_| io::stdin().is_terminal())?;
        let format = format!(
            "{MUST_STAY} #{{client_activity}} #{{pane_id}} #{{session_id}} #{{client_name}}"
        );
        let mut list = Command::new(tmux);
        list.args(["-u", "-N", "-S"])
            .arg(&socket)
            .args(["list-clients", "-F", &format]);
        let listed = output_within(&mut list, ANSWER_TIME).ok()?;
        let (listed, own_pane) = (
            String::from_utf8_lossy(&listed.stdout),
            std::env::var("TMUX_PANE").ok(),
        );
        let clients = listed.lines().filter_map(|line| {
            let ["0", activity, pane, session, client] =
                line.splitn(5, ' ').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            // A popup is in no pane.
            let is_here = own_pane.as_ref().is_none_or(|own| own == pane);
            is_here.then_some((activity.parse::<u64>().ok()?, session, client))
        });
        let (_, session, client) = clients.max()?;
        Some(Self {
            socket,
            client: client.into(),
            session: session.into(),
        })
    }

    /// The command that moves it to a session of another server, and back when it leaves that.
    /// Nesting would show two status bars, and the outer server would take the prefix.
    pub(super) fn visit(&self, tmux: &Path, socket: &Path, target: &str) -> Result<Command> {
        let program = Environment::ours()
            .find(tmux)
            .unwrap_or_else(|| tmux.into());
        let attach = |socket: &Path, target: &str| {
            let (program, socket) = (program.to_str()?, socket.to_str()?);
            shlex::try_join([
                program,
                "-u",
                "-N",
                "-S",
                socket,
                "attach-session",
                "-t",
                target,
            ])
            .ok()
        };
        let (there, back) = attach(socket, target)
            .zip(attach(&self.socket, &self.session))
            .context("the path of tmux or of its socket is not UTF-8")?;
        let mut detach = Command::new(tmux);
        detach.args(["-u", "-N", "-S"]).arg(&self.socket);
        detach.args([
            "detach-client",
            "-t",
            &self.client,
            "-E",
            &format!("{there}; exec {back}"),
        ]);
        Ok(detach)
    }
}
