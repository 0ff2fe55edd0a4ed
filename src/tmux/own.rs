//! The servers that panekeep starts: one for each kept session, so that a crash costs at most that
//! session's turn and no environment passes between sessions.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::exit_record::ExitRecord;
use super::handover::Program;
use super::oneshot::{Client, NoServer};
use super::script::{self, Script, record_format};
use super::{IS_HUB, Listing, PaneId, borrowing, quote};
use crate::host::{self, Environment};

/// Some of these settings have `-q`, because older versions of tmux lack them.
const SETTINGS: [&str; 9] = [
    // A server that outlives its last pane tells a closed pane from a lost server.
    "set-option -s exit-empty off",
    "set-option -sq extended-keys on",
    "set-option -asq terminal-features xterm*:extkeys",
    "set-option -s focus-events on",
    "set-option -s escape-time 10",
    "set-option -gq allow-passthrough on",
    // The notice of a dead pane would scroll its first row away, and that is often the error.
    "set-option -gq remain-on-exit-format ''",
    "set-option -g history-limit 10000",
    "set-option -g detach-on-destroy on",
];
/// A new window is wide enough that no notice is cut short while nobody is attached.
pub(super) const SIZE: &str = "-x 120 -y 40";
/// A server that has not ended by then has found a live pane, or a client that will not leave.
const EXIT_TIME: Duration = Duration::from_secs(1);

pub struct Launch {
    pub tmux: PathBuf,
    pub socket: PathBuf,
    /// The server as it stands, if it is running.
    pub listing: Option<Listing>,
    pub extra_config: PathBuf,
    pub exit_record: ExitRecord,
    pub session: String,
}

impl Launch {
    /// Returns the pane and its process. The environment reaches tmux by inheritance, and the
    /// command by a pipe. The program needs an argument, because tmux hands a lone word to a shell.
    pub async fn run(&self, program: &Program) -> Result<(PaneId, u32)> {
        if self.listing.is_none() {
            // Only a tmux that we could go on to watch may start a server. An older one refuses
            // these options.
            let client = Client {
                program: self.tmux.clone(),
                socket: self.socket.clone(),
            };
            client
                .run(Script::default())
                .await
                .map(drop)
                .or_else(|error| error.downcast::<NoServer>().map(drop))?;
        }
        // Only a new server needs to get out of our service.
        match if self.listing.is_none() {
            host::outside_service()
        } else {
            &[]
        } {
            [] => self.run_after(&[], program).await,
            // A second try cannot start the session twice, because tmux refuses a name that is
            // taken.
            launcher => match self.run_after(launcher, program).await {
                Err(_) => self.run_after(&[], program).await,
                result => result,
            },
        }
    }

    async fn run_after(&self, launcher: &[&str], program: &Program) -> Result<(PaneId, u32)> {
        let environment = &program.environment;
        let words = launcher.iter().map(Path::new).chain([self.tmux.as_path()]);
        let words: Vec<PathBuf> = words
            .map(|word| {
                Environment::ours()
                    .find(word)
                    .unwrap_or_else(|| word.into())
            })
            .collect();
        let mut command = Command::new(&words[0]);
        environment.give_to(command.as_std_mut());

        command
            .args(&words[1..])
            .args(["-u", "-f", "/dev/null", "-S"])
            .arg(&self.socket)
            .args(["start-server", ";"]);
        command.current_dir("/").process_group(0).kill_on_drop(true);
        let client = Client {
            program: self.tmux.clone(),
            socket: self.socket.clone(),
        };
        let setup = if self.listing.is_some() {
            self.replace_variables(&client, environment).await?
        } else {
            settings(environment)
        };
        let reply = client
            .run_through(command, self.finish_script(setup, program))
            .await?;
        let launched = reply
            .all("launched")
            .find_map(|record| Some((PaneId(record.number(0)? as u32), record.number(1)? as u32)));
        launched.with_context(|| {
            format!(
                "tmux did not start it: {}",
                reply.complaint.as_deref().unwrap_or("no reason given")
            )
        })
    }

    /// A server that is running would hand on the variables that it started with, and those of
    /// whoever attached.
    async fn replace_variables(
        &self,
        client: &Client,
        environment: &Environment,
    ) -> Result<Script> {
        let mut scopes = vec!["-g".to_owned()];
        if self
            .listing
            .iter()
            .flat_map(|listing| listing.panes.values())
            .any(|pane| pane.session == self.session)
        {
            scopes.push(format!(
                "-t {}",
                quote::argument(format!("={}:", self.session))
            ));
        }
        let mut script = Script::default();
        for scope in &scopes {
            script.push(&format!(
                "{} ; show-environment {scope}",
                script::announce("variables")
            ));
        }
        let reply = client.run(script).await?;
        let mut script = Script::default();
        for (scope, record) in scopes.iter().zip(reply.all("variables")) {
            // The later lines of a value are mistaken for names, which are harmless to unset.
            let names = record.body.iter().filter_map(|line| {
                line.strip_prefix(b"-")
                    .unwrap_or(line)
                    .split(|&byte| byte == b'=')
                    .next()
            });
            for name in names.filter(|name| !name.is_empty()) {
                script.push(&format!(
                    "set-environment {scope} -u -- {}",
                    quote::argument(name)
                ));
            }
        }
        for (name, value) in environment.pairs() {
            script.push(&format!(
                "set-environment -g -- {} {}",
                quote::argument(name.as_bytes()),
                quote::argument(value.as_bytes())
            ));
        }
        Ok(script)
    }

    fn finish_script(&self, mut script: Script, program: &Program) -> Script {
        if self.extra_config.is_file() {
            let path = self.extra_config.to_string_lossy();
            let pattern: String = path
                .chars()
                .flat_map(|ch| "\\*?[".contains(ch).then_some('\\').into_iter().chain([ch]))
                .collect();
            script.push(&format!("source-file {}", quote::argument(pattern)));
        }
        // These options override the owner's file, because they could otherwise end the session or
        // the server.
        script.push(
            "set-option -s exit-empty off ; set-option -s exit-unattached off ; set-option -g destroy-unattached off",
        );
        let panes = || {
            self.listing
                .iter()
                .flat_map(|listing| listing.panes.values())
        };
        let (name, exact) = (
            quote::argument(&self.session),
            quote::argument(format!("={}:", self.session)),
        );
        let create = match panes().any(|pane| pane.session == self.session) {
            true => format!("new-window -t {exact}"),
            false => format!("new-session -d -E {SIZE} -s {name}"),
        };
        // `respawn-pane` would keep tmux's place in the old output, and then lose the new or crash.
        // Whoever is attached moves to the new window.
        let dead = panes().filter(|pane| pane.is_kept && pane.is_dead);
        let close_dead: String = dead
            .map(|pane| format!(" ; kill-pane -t {}", pane.id))
            .collect();
        // tmux 3.2 ignores the size that a session is made with.
        let resize =
            format!("resize-window -t {exact} {SIZE} ; set-option -wu -t {exact} window-size ; ");
        let folder = quote::argument(quote::in_bare_format(program.folder.as_os_str().as_bytes()));
        let words = [program.path.as_os_str().as_bytes()]
            .into_iter()
            .chain(program.arguments.iter().map(String::as_bytes));
        let command: Vec<String> = words.map(quote::argument).collect();
        // The commands go as one list, so that the pane is marked before even the quickest exit is
        // noticed.
        script.push(&format!(
            "{create} -c {folder} -- {} ; set-option -p -t {exact} remain-on-exit on ; set-option -p -t {exact} @panekeep 1 ; \
             {resize}display-message -p -t {exact} {} ; {}{close_dead}",
            command.join(" "),
            record_format("launched", &["#{pane_id}", "#{pane_pid}"]),
            self.exit_record.commands(&exact, None)
        ));
        script
    }
}

/// The commands that set up a new server.
fn settings(environment: &Environment) -> Script {
    let mut script = Script::default();
    SETTINGS.iter().for_each(|setting| script.push(setting));
    borrowing::commands(environment)
        .iter()
        .for_each(|command| script.push(command));
    script
}

/// The tmux session for a launch of the kept session `name`. One from before a rename is used
/// again, because whoever is attached would be thrown out if it closed.
pub fn session_name(listing: Option<&Listing>, name: &str) -> String {
    let mut panes = listing.iter().flat_map(|listing| listing.panes.values());
    panes
        .find(|pane| pane.is_kept)
        .map_or(name, |pane| &pane.session)
        .into()
}

/// Ends a server in which nothing runs any more, and waits for its process, since a launch would
/// fail on a server that is on its way out.
pub async fn close(tmux: PathBuf, socket: PathBuf, pid: Option<u32>) {
    let server = pid.and_then(host::process);
    let mut script = Script::default();
    // tmux checks again for a live pane outside the hub, since a launch or a person may have just
    // made one. `kill-server` is avoided, because whoever is attached would see it as a failure.
    let has_live_pane = [
        "#{m:*1*,#{S:#{?",
        IS_HUB,
        ",,#{W:#{P:#{?pane_dead,0,1}}}}}}",
    ]
    .concat();
    script.push(&format!(
        r#"if-shell -F "{has_live_pane}" "" "set-option -s exit-empty on ; kill-session -a ; kill-session""#
    ));
    _ = Client {
        program: tmux,
        socket,
    }
    .run(script)
    .await;
    if let Some(server) = server {
        _ = tokio::time::timeout(EXIT_TIME, server.id.exited()).await;
    }
}
