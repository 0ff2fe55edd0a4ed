//! Why a link failed. The notice's text is matched here and dropped.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use serde::{Deserialize, Serialize};

/// Ordered by weight: of two witnesses, the later variant is believed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    NotStated,
    Unrecognised,
    /// Unrecognised, but the notice advises `/remote-control`.
    Advised,
    Network,
    Server,
    Unverified,
    /// Three connects in a row have failed, and this process will try no more.
    Disabled,
    Barred,
    Login,
    AccountChanged,
    EndedElsewhere,
    TakenOver,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cure {
    /// `persists`: worth trying again long after the budget is spent.
    Rearm {
        persists: bool,
    },
    RearmOnce,
    Owner,
}

/// The first match wins. Causes that forbid typing come first, because several of their notices
/// also advise `/remote-control`, and the account notice comes before those for `/login`, which it
/// mentions. A narrow footer cuts a notice short, so some phrases are only its start.
const PHRASES: &[(Cause, &[&str])] = &[
    (
        Cause::TakenOver,
        &[
            "took over",
            "is standing down",
            "this connection is no",
            "not started here",
        ],
    ),
    (
        Cause::EndedElsewhere,
        &[
            "ended or archived",
            "no longer reports this session",
            "moved to another region",
        ],
    ),
    (
        Cause::Server,
        &[
            "no active worker holds it",
            "worker registration went stale",
        ],
    ),
    // With none of the texts above, this code may still mean that someone else has the session.
    (Cause::TakenOver, &["code 4090"]),
    (Cause::Disabled, &["disabled after repeated"]),
    (Cause::AccountChanged, &["account or organization changed"]),
    (
        Cause::Barred,
        &[
            "requires feature-flag evaluation",
            "only available when using claude via",
            "by your organization's policy",
            "compliance policy",
            "unexpected server response",
            "workspace not trusted",
        ],
    ),
    (
        Cause::Login,
        &[
            "/login",
            "login expired",
            "login was rejected",
            "oauth token",
            "re-authenticate",
            "signed out of claude",
            "claude.ai subscription",
            "must be logged in",
            "full-scope login token",
            "unable to determine your organization",
            "enabled for this account",
            "enabled for your account",
            "trusted device",
            "trusted-device",
            "server rejected credentials",
        ],
    ),
    (
        Cause::Network,
        &[
            "could not reach the remote control server",
            "refused before it reached",
            "couldn't verify remote control eligibility",
            "couldn't verify your organization's",
            "no close reason from server",
            "presence heartbeats",
            "transport init failed",
            "session expired or not found",
            "transport recovery exhausted",
            "rejected the connection handshake",
        ],
    ),
    (
        Cause::Server,
        &[
            "closed: session not found",
            "session not found on server",
            "couldn't reconnect to your remote control",
            "previous session is unavailable",
            "worker credential expired",
        ],
    ),
    (
        Cause::Unverified,
        &[
            "could not verify the signed-in account",
            "remote credentials fetch failed",
            "session creation failed",
        ],
    ),
    (Cause::Advised, &["/remote-control"]),
];

/// Claude Code refuses the command for good once this many connects in a row have failed.
pub const CONNECTS: u32 = 3;

impl Cause {
    /// Whether someone chose this, so that only the owner may undo it.
    pub fn is_someones_choice(self) -> bool {
        matches!(
            self,
            Self::TakenOver | Self::EndedElsewhere | Self::AccountChanged
        )
    }

    /// `None` unless the text is a failure notice.
    pub fn of_notice(text: &str) -> Option<Self> {
        let text = squeeze(Some(text.trim_start()).filter(|text| text.starts_with(['R', 'r']))?);
        let opens_with = |heading: &str| {
            text.strip_prefix("remotecontrol")
                .is_some_and(|rest| rest.starts_with(heading))
        };
        // The owner's Disconnect prints the bare sentence, with a full stop.
        let is_notice = ["disconnected", "failed", "notstartedhere"]
            .into_iter()
            .any(opens_with);
        if !is_notice || opens_with("disconnected.") {
            return None;
        }
        Some(Self::named_in(&text).unwrap_or(Self::Unrecognised))
    }

    /// From what the command printed. Only a cause that forbids typing counts, since this may be
    /// anyone's command.
    pub(super) fn of_refusal(output: &str) -> Option<Self> {
        Self::named_in(&squeeze(output)).filter(|cause| cause.cure() == Cure::Owner)
    }

    fn named_in(squeezed: &str) -> Option<Self> {
        static FINDERS: LazyLock<Vec<(Cause, Finder)>> = LazyLock::new(|| {
            let finders = |&(cause, phrases): &(Cause, &'static [&str])| {
                phrases
                    .iter()
                    .map(move |phrase| (cause, Finder::new(&squeeze(phrase)).into_owned()))
            };
            PHRASES.iter().flat_map(finders).collect()
        });
        FINDERS
            .iter()
            .find(|(_, finder)| finder.find(squeezed.as_bytes()).is_some())
            .map(|&(cause, _)| cause)
    }

    pub fn cure(self) -> Cure {
        match self {
            Self::Network | Self::Server => Cure::Rearm { persists: true },
            Self::Unverified => Cure::Rearm { persists: false },
            Self::Advised => Cure::RearmOnce,
            _ => Cure::Owner,
        }
    }
}

/// Without spaces, so that it does not matter where a narrow pane broke the line.
fn squeeze(text: &str) -> String {
    let mut squeezed = String::with_capacity(text.len());
    let letters = text.chars().filter(|ch| !ch.is_whitespace());
    letters.for_each(|ch| {
        squeezed.push(if ch == '’' {
            '\''
        } else {
            ch.to_ascii_lowercase()
        })
    });
    squeezed
}

#[cfg(test)]
mod tests {
    use super::Cause::{self, *};

    #[test]
    fn notices_give_their_cause() {
        let advice = " — run /remote-control to reconnect";
        for (reason, cause) in [
            (
                "Transport closed: session not found on server (code 404)",
                Server,
            ),
            (
                "could not reach the Remote Control server for about 30 minutes",
                Network,
            ),
            ("Couldn’t reconnect to your Remote Control session", Server),
            ("Previous session is unavailable", Server),
            (
                "Remote Control could not verify the signed-in account",
                Unverified,
            ),
            (
                "Couldn't verify your organization's policy for remote control",
                Network,
            ),
            ("Session creation failed — see debug log", Unverified),
            (
                "this connection is no longer the active worker for the session (code 4090)",
                TakenOver,
            ),
            ("Another connection took over this session", TakenOver),
            (
                "This session was ended or archived from another device or app",
                EndedElsewhere,
            ),
            ("The server no longer reports this session", EndedElsewhere),
            (
                "signed-in claude.ai account or organization changed on this machine, or /login",
                AccountChanged,
            ),
            ("OAuth token refresh failed — run /login", Login),
            ("JWT refresh failed: no OAuth token", Login),
            ("session expired for trusted-device check", Login),
            ("Remote Control isn't enabled for this account", Login),
            ("was turned off by your organization's policy", Barred),
            ("Workspace not trusted", Barred),
            (
                "the session worker registration went stale — no active worker holds it (code 4090)",
                Server,
            ),
            (
                "this session was ended or archived from another device or app (code 4090)",
                EndedElsewhere,
            ),
            (
                "this session moved to another region with its organization (code 4090)",
                EndedElsewhere,
            ),
            ("something new (code 4090)", TakenOver),
            (
                "connection dropped — no close reason from server (code 4092)",
                Network,
            ),
            (
                "presence heartbeats to the server kept failing (code 4093)",
                Network,
            ),
            ("transport init failed (code 4091)", Network),
            (
                "session expired or not found on server (code 4001)",
                Network,
            ),
            (
                "Transport recovery exhausted (worker credential failures)",
                Network,
            ),
            (
                "Couldn't verify your organization's Remote Control policy. Retry",
                Network,
            ),
            (
                "disabled after repeated failures · restart to retry",
                Disabled,
            ),
            ("the moon is in the way", Advised),
        ] {
            assert_eq!(
                Cause::of_notice(&format!("Remote Control disconnected — {reason}{advice}")),
                Some(cause),
                "{reason}"
            );
        }
    }

    #[test]
    fn other_text_is_no_notice() {
        assert_eq!(
            Cause::of_notice("Remote Control disconnected · Tra…"),
            Some(Unrecognised)
        );
        assert_eq!(Cause::of_notice("Remote Control disconnected."), None);
        assert_eq!(
            Cause::of_notice("I saw Remote Control disconnected — session not found on server"),
            None
        );
    }
}
