//! Whether alerts reach the owner.

use std::path::Path;

use super::Findings;
use crate::cli::args::Options;
use crate::code::Code;
use crate::core::News;
use crate::daemon::AlertsFile;
use crate::host::{self, network::BadStatus};
use crate::report::{Alert, Channel, PhoneExtras, Topic};
use crate::store::{Paths, Settings};

impl Findings {
    pub(super) async fn check_alerts(
        &mut self,
        settings: &Settings,
        paths: &Paths,
        sends: bool,
        options: &Options,
    ) {
        let stored = AlertsFile::load(paths);
        if stored.is_newer() {
            self.problem(
                "alerts",
                format!(
                    "{} is from a newer panekeep, so a restart loses undelivered alerts.",
                    paths.alerts().display()
                ),
                "Upgrade panekeep, or remove that file and run `panekeep enable`.",
            );
        }
        let channels: Vec<Channel> = Channel::all_in(&settings.channels).collect();
        if channels.iter().all(|&channel| channel == Channel::Desktop) {
            let fix = "Set `ntfy_url`, `webhook_url` or `alert_command`. On a terminal, `panekeep enable` offers ntfy.";
            let report = if sends && channels.is_empty() {
                Self::problem
            } else {
                Self::note
            };
            report(self, "alerts", "No alert leaves this machine.", fix);
        }
        let mut alert = Alert::new(News::Test, "panekeep", Code::Test, "Alerts reach you.");
        if let Some(topic) = Topic::of(&settings.channels).filter(|_| sends) {
            let buttons = Vec::from_iter(self.check_buttons(&topic, options).await);
            alert.phone = Some(PhoneExtras {
                problem: alert.detail.clone(),
                buttons,
                ..PhoneExtras::default()
            });
        }
        for channel in channels {
            match if sends { Some(channel.deliver(&alert, &settings.channels).await) } else { None } {
                Some(Err(error)) => self.problem(
                    "alerts",
                    format!("{channel:?}: {error:#}"),
                    match (channel, error.downcast_ref()) {
                        (Channel::Ntfy, Some(BadStatus(401))) => "The server has rejected the sign-in. Correct `ntfy_token`.",
                        (Channel::Ntfy, Some(BadStatus(403))) => "Set `ntfy_token`, and on the server run `ntfy access USER TOPIC write`.",
                        _ => "Check that channel's setting with `panekeep config`.",
                    },
                ),
                Some(Ok(_)) => {
                    AlertsFile::forget_drop(paths, channel);
                    self.ok("alerts", format!("{channel:?}: a test was sent."))
                }
                None if stored.backlog(channel) > 0 => self.problem(
                    "alerts",
                    format!("{channel:?} has {} undelivered.", stored.backlog(channel)),
                    "`panekeep logs` says why, and `panekeep doctor --alert` tests it.",
                ),
                None if channel == Channel::Command && !can_run(&settings.channels.command) => {
                    self.problem("alerts", "The command cannot be found.", "Give its full path in `alert_command`.")
                }
                None => match AlertsFile::last_drop(paths, channel) {
                    Some(why) => self.problem(
                        "alerts",
                        format!("{channel:?} dropped its last alert: {why}."),
                        "Check that channel's setting with `panekeep config`, then run `panekeep doctor --alert`.",
                    ),
                    None => self.ok("alerts", format!("{channel:?} is on. `--alert` tests it.")),
                },
            }
        }
    }
}

fn can_run(command: &[String]) -> bool {
    command
        .first()
        .is_some_and(|program| host::Environment::ours().find(Path::new(program)).is_some())
}
