//! What every part of the daemon is given. A reload replaces it, and work that has begun keeps the
//! old one.

use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use super::Role;
use super::inbox::Inbox;
use super::lanes::Lanes;
use super::upkeep::Stamp;
use crate::core::{Config, Rules};
use crate::host;
use crate::store::{Flags, Paths, ResumeAnswer, Settings};

#[derive(Clone)]
pub(super) struct Setup {
    pub role: Role,
    pub paths: Paths,
    pub flags: Flags,
    pub settings: Settings,
    /// This is how `config.toml` stood when the first settings were read.
    pub settings_stamp: Stamp,
    pub settings_error: Option<String>,
    /// This is our binary as it was named at the start, because an upgrade replaces the file. If
    /// the new file does not work, it is a copy of the old one.
    pub program: PathBuf,
    /// An upgrade replaces this file, or repoints this link.
    pub installed: PathBuf,
    /// This says why we have not handed over to the installed program.
    pub handover: Option<String>,
    pub build: Option<String>,
    pub inbox: Inbox,
    pub lanes: Rc<Lanes>,
}

impl Setup {
    /// Whether every server of this user's is watched, and not only those that the settings name.
    pub(super) fn finds_all(&self) -> bool {
        self.settings
            .sockets
            .iter()
            .any(|socket| socket == Path::new(Settings::ALL_SOCKETS))
    }

    pub(super) fn config(&self) -> Config {
        let settings = &self.settings;
        // Only a desktop has apps that restore their own sessions after a login.
        let login_grace = if host::has_desktop() {
            settings.rules.login_grace
        } else {
            Duration::ZERO
        };
        Config {
            rules: Rules {
                login_grace,
                ..settings.rules
            },
            initiative: self.role.initiative(),
            boot: host::boot_id(),
            own_folder: self.paths.own_folder(),
            longest_socket: size_of::<libc::sockaddr_un>()
                - offset_of!(libc::sockaddr_un, sun_path)
                - 1,
            checks_network: self.role == Role::Watch && settings.reachability_url.is_some(),
            shows_outside: self.finds_all(),
            keeps_all: settings.keeps_all,
            keeps_awake: settings.keep_awake,
            revives_in_place: settings.revives_in_place,
            continues_unasked: settings.auto_continue,
            restarts_after_outage: settings.restart_after_outage,
            resumes_from_summary: match settings.resume_dialog {
                ResumeAnswer::Ask => None,
                answer => Some(answer == ResumeAnswer::Summary),
            },
            alert_after: settings.alert_after,
        }
    }
}
