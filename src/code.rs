//! The names by which programs know a reason, a command's outcome or a journal's event.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `docs/commands.md` lists them. They are in the JSON and in stored files, so none is ever
/// renamed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Abandoned,
    AccountChanged,
    AlertDropped,
    AlertFailed,
    Alerted,
    ApiError,
    BackgroundAgent,
    BackgroundShell,
    BadCommand,
    BadEnvFile,
    BadProgram,
    BadSettings,
    Barred,
    Busy,
    CannotStore,
    ClosingMenu,
    CommandReplaced,
    Connected,
    Connecting,
    Continued,
    Cooldown,
    CopyMode,
    CrashLoop,
    CutOff,
    Cycling,
    Damaged,
    DeadPane,
    Declined,
    DeclinedFolders,
    Delivered,
    Dialog,
    Down,
    Draft,
    Dropped,
    Duplicate,
    Edited,
    EditedByHand,
    Ended,
    EndedElsewhere,
    Ending,
    Erased,
    Exited,
    Expired,
    Failed,
    FocusElsewhere,
    Frozen,
    GaveUp,
    Imported,
    InputOff,
    InternalError,
    Interrupted,
    KeepsDying,
    Kept,
    KeyBindings,
    LinkDisabled,
    LinkUnknown,
    LinkWouldOpen,
    Lost,
    MaybeDraft,
    MessageBlocked,
    MissingVariables,
    NeedsLogin,
    NeedsPerson,
    NeverOn,
    NewEnvironment,
    NoAccount,
    NoFolder,
    NoLink,
    NoMenu,
    NoPath,
    NoReason,
    NoTranscript,
    NotForeground,
    NothingToContinue,
    Offline,
    OpenElsewhere,
    OtherCompletion,
    OtherWatchdog,
    OtherWatcher,
    OutOfReach,
    OutOfView,
    OutsideTmux,
    OwnKeys,
    Paused,
    PersonTyping,
    Pressed,
    Queued,
    Rearming,
    Reconnecting,
    Recovered,
    Refused,
    Removed,
    RestartPending,
    Restarted,
    Revived,
    Reviving,
    Running,
    Sandboxed,
    ScrolledBack,
    Sent,
    ServiceDown,
    Settling,
    ShellMode,
    ShuttingDown,
    SignedOut,
    Started,
    Starting,
    StartupDialog,
    Stash,
    Stopped,
    Stranded,
    TakenOver,
    Test,
    TmuxError,
    TooSmall,
    TurnedOff,
    Unconfirmed,
    UnknownReason,
    Unpaused,
    Unreadable,
    UsageLimit,
    WatcherStarted,
    WatcherStopped,
    WindDown,
    Withdrawn,
    Woke,
    Workers,
    WrongConversation,
    /// One that only a later release knows, from its watcher or its files.
    #[serde(untagged)]
    Other(String),
}

/// A view that only names a session has no reason.
impl Default for Code {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

impl fmt::Display for Code {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(out)
    }
}

#[cfg(test)]
mod tests {
    use super::Code;

    #[test]
    fn a_code_from_a_later_release_is_kept_as_it_is() {
        for (json, expected) in [
            (r#""gave_up""#, Code::GaveUp),
            (r#""novel""#, Code::Other("novel".into())),
        ] {
            let code: Code = serde_json::from_str(json).unwrap();
            assert_eq!(
                (serde_json::to_string(&code).unwrap(), format!("\"{code}\"")),
                (json.into(), json.into())
            );
            assert_eq!(code, expected);
        }
    }
}
