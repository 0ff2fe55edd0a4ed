//! Why a kept session's process ended, and so whether it should come back.

use serde::{Deserialize, Serialize};

use crate::claude::ExitScreen;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExitCause {
    /// The owner asked for this start or stop.
    Asked,
    Quit,
    Closed,
    Unexplained,
    Status(i32),
    Signal(i32),
    /// Its session file was left behind.
    Killed,
    /// Its last screen shows that it was asked to end from outside.
    Signalled,
    ServerLost,
    AppGone,
    Reboot,
    Frozen,
    Outage,
    /// Claude Code refused to connect again until a restart.
    LinkDisabled,
    /// Its link was down where we could not type.
    LinkOutOfReach,
    /// Our copy gave way to another process that opened the conversation.
    Yielded,
    LaunchFailed,
    /// A server's sign-in was refused.
    SignedOut,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Home {
    /// Its pane is still there, or it never had one.
    #[default]
    Standing,
    PaneClosed,
    /// `with_last_pane`: closing that pane, its window or its session would have ended the server
    /// too.
    ServerGone {
        with_last_pane: bool,
    },
    AppGone,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Evidence {
    pub has_rebooted: bool,
    /// A file says that the owner quit it, which outlasts its pane and a reboot.
    pub has_recorded_quit: bool,
    /// [`ExitCause::Status`] or [`ExitCause::Signal`], which only a server of ours keeps.
    pub status: Option<ExitCause>,
    pub left_its_file: bool,
    pub exit_screen: Option<ExitScreen>,
    pub home: Home,
}

impl Evidence {
    pub fn cause(self) -> ExitCause {
        match (self.status, self.exit_screen, self.home) {
            (None, ..) if self.has_recorded_quit => ExitCause::Quit,
            _ if self.has_rebooted => ExitCause::Reboot,
            (Some(ExitCause::Status(0)), ..) => ExitCause::Quit,
            (Some(status), ..) => status,
            _ if self.left_its_file => ExitCause::Killed,
            (_, Some(ExitScreen::Quit), _) => ExitCause::Quit,
            (_, Some(ExitScreen::Signalled), _) => ExitCause::Signalled,
            (
                _,
                _,
                Home::ServerGone {
                    with_last_pane: false,
                },
            ) => ExitCause::ServerLost,
            (_, _, Home::PaneClosed) => ExitCause::Closed,
            (_, _, Home::AppGone) => ExitCause::AppGone,
            _ => ExitCause::Unexplained,
        }
    }
}

impl ExitCause {
    /// Whether the fault lies with the process itself.
    pub fn is_crash(self) -> bool {
        matches!(
            self,
            Self::Status(_) | Self::Signal(_) | Self::Killed | Self::Signalled
        )
    }

    /// Whether the owner may have meant it.
    pub fn may_be_meant(self) -> bool {
        matches!(self, Self::Quit | Self::Closed | Self::Unexplained)
    }
}
