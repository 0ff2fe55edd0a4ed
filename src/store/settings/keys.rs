//! Every setting: its name, its kind, where it goes and what it means.

use anyhow::{Result, ensure};
use toml::Value;

use super::values::{
    Address, CommandLine, Count, File, Hosts, Kind, OneOf, Port, Secret, Span, Switch,
};
use super::{ResumeAnswer, Settings};
use crate::claude::Mode;
use crate::tmux::Feed;

pub(crate) struct Key {
    pub name: &'static str,
    pub help: &'static str,
    pub set: fn(&mut Settings, &Value) -> Result<()>,
    pub get: fn(&Settings) -> Value,
}

macro_rules! keys {
    ($($name:literal: $($field:ident).+, $kind:expr, $help:literal;)*) => {
        pub(crate) const KEYS: &[Key] = &[$(Key {
            name: $name,
            help: $help,
            set: |settings, value| $kind.read(value).map(|value| settings.$($field).+ = value),
            get: |settings| $kind.show(&settings.$($field).+),
        }),*];
    };
}

const TIME: Span = Span(0);
const PERIOD: Span = Span(100);
const FEED: OneOf<Option<Feed>> = OneOf(&[
    ("auto", None),
    ("control", Some(Feed::Control)),
    ("tap", Some(Feed::Tap)),
]);
const KEEP: OneOf<bool> = OneOf(&[("chosen", false), ("all", true)]);
const REVIVE_IN: OneOf<bool> = OneOf(&[("place", true), ("own", false)]);
const AUTO_SWITCH: OneOf<Option<bool>> = OneOf(&[
    ("auto", None),
    ("true", Some(true)),
    ("false", Some(false)),
    ("on", Some(true)),
    ("off", Some(false)),
]);
const RESUME: OneOf<ResumeAnswer> = OneOf(&[
    ("full", ResumeAnswer::Full),
    ("summary", ResumeAnswer::Summary),
    ("ask", ResumeAnswer::Ask),
]);
const MODE: OneOf<Option<Mode>> = OneOf(&[
    ("unset", None),
    ("default", Some(Mode::Default)),
    ("manual", Some(Mode::Default)),
    ("acceptEdits", Some(Mode::AcceptEdits)),
    ("plan", Some(Mode::Plan)),
    ("auto", Some(Mode::Auto)),
    ("dontAsk", Some(Mode::DontAsk)),
    ("bypassPermissions", Some(Mode::BypassPermissions)),
]);

keys! {
    "feed": feed, FEED, "How panes are followed: auto, control or tap";
    "socket": sockets, File, "The servers to watch: names, paths, and \"all\" for every one that can be found";
    "tmux": tmux, File, "The tmux program";
    "rescan": rescan, PERIOD, "How often to look for sessions that no file event announced";
    "quiet": rules.quiet, TIME, "How long after a person's key to send none";
    "away_after": rules.away_after, TIME, "How long after a person's key they count as away, so that a menu may be closed";
    "wind_down": rules.wind_down, TIME, "When Claude Code takes the command again after a failure, if no file says so";
    "lost_after": rules.lost_after, TIME, "The wait before re-arming a link that went with no notice";
    "stuck_after": rules.stuck_after, TIME, "How long a link may reconnect, online, before it is cycled";
    "cooldown": rules.cooldown, TIME, "The least time between recoveries of a pane";
    "max_attempts": rules.max_attempts, Count, "Recoveries in one outage";
    "outage_ends_after": rules.outage_ends_after, TIME, "How long connected ends an outage";
    "retry_every": rules.retry_every, PERIOD, "The time between later tries, when the network or the server is at fault";
    "reachability_url": reachability_url, Address, "What curl fetches to check the network; \"off\" takes it to be up";
    "long_outage": rules.long_outage, TIME, "Time asleep or offline after which Claude Code gets outage_grace";
    "outage_grace": rules.outage_grace, TIME, "Time online for Claude Code to come back by itself";
    "frozen_after": rules.frozen_after, TIME, "How long a turn may wait on the model with no progress";
    "send_expires_after": rules.send_expires_after, TIME, "How long `send` waits for a session to be free";
    "keep": keeps_all, KEEP, "Which sessions are kept: chosen, or all that have a link";
    "revive_in": revives_in_place, REVIVE_IN, "Where a session from your tmux comes back: in its place there, or on a server of panekeep's own";
    "claude": claude, File, "The Claude Code program, looked for on each session's own PATH";
    "mode": mode, MODE, "The permission mode for `new`; unset leaves it to Claude Code";
    "resume_dialog": resume_dialog, RESUME, "The answer when Claude Code offers to resume from a summary: full, summary or ask";
    "settle": rules.settle, TIME, "The wait between a death and its verdict";
    "stagger": rules.stagger, TIME, "The least time between revivals";
    "login_grace": rules.login_grace, TIME, "The wait after a reboot, on a desktop";
    "quick_death": rules.quick_death, TIME, "A death this soon after a launch counts towards a crash loop";
    "max_quick_deaths": rules.max_quick_deaths, Count, "So many quick deaths in a row need you";
    "max_slow_deaths": rules.max_slow_deaths, Count, "So many later deaths, each within two hours of the last, need you";
    "auto_continue": auto_continue, Switch, "Carry on work that an error, a usage limit or a death has stopped. It spends your usage";
    "restart_after_outage": restart_after_outage, Switch, "After a long outage, also restart idle sessions that report connected";
    "keep_awake": keep_awake, Switch, "Hold off idle sleep on mains power while a kept session runs";
    "alert_after": alert_after, TIME, "How long a question may wait, or someone at the terminal may block a session, before an alert";
    "alert_desktop": channels.desktop, AUTO_SWITCH, "Desktop notifications: true, false, or auto for where there is a desktop";
    "ntfy_url": channels.ntfy_url, Address, "An ntfy topic's address, for alerts on your phone";
    "ntfy_token": channels.ntfy_token, Secret, "The access token for an ntfy topic that needs a sign-in";
    "ntfy_buttons": channels.ntfy_buttons, AUTO_SWITCH, "Buttons on ntfy's alerts: true, false, or auto for a topic that is hard to guess or needs a sign-in";
    "webhook_url": channels.webhook_url, Address, "Each alert is posted here as JSON";
    "alert_command": channels.command, CommandLine, "Run for each alert, with its JSON on standard input";
    "heartbeat_url": heartbeat_url, Address, "Fetched regularly, so that an outside monitor can notice a dead machine";
    "heartbeat_every": heartbeat_every, PERIOD, "The time between heartbeats";
    "ui_port": page.port, Port, "Keeps the page on at this port, with a lasting key; \"off\" serves it only when asked";
    "ui_hosts": page.hosts, Hosts, "The host names of proxies that may reach the page";
    "hosts": page.machines, Hosts, "Your other machines, as ssh names them, for `status --all-hosts` and the page";
}

pub(super) fn find(name: &str) -> Result<&'static Key> {
    let nearest = KEYS
        .iter()
        .min_by_key(|key| strsim::osa_distance(key.name, &name.to_lowercase()))
        .unwrap_or(&KEYS[0]);
    ensure!(
        nearest.name == name,
        "there is no setting `{}`; did you mean `{}`?",
        name.escape_debug(),
        nearest.name
    );
    Ok(nearest)
}
