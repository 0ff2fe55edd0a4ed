//! Each failure that Claude Code documents, and whether it is re-armed or reported.

use panekeep::claude::{Cause, Keys};
use panekeep::core::Reason;

use crate::frame::{Frame, MODE};
use crate::onlooker::Onlooker;

const REARMED: &[&str] = &[
    "could not reach the Remote Control server for about 30 minutes",
    "the connection was refused before it reached Anthropic (HTTP 403) — usually a proxy, VPN or firewall",
    "Couldn't reconnect to your Remote Control session",
    "Previous session is unavailable — run /remote-control to start a new one",
    "Remote Control could not verify the signed-in account",
    "Couldn't verify Remote Control eligibility",
    "Couldn't verify your organization's policy for remote control",
    "Remote credentials fetch failed",
    "Session creation failed — see debug log",
];
const LOGIN: &[&str] = &[
    "Claude.ai login expired",
    "Claude.ai login was rejected",
    "OAuth token unavailable",
    "OAuth token refresh failed",
    "JWT refresh failed: no OAuth token",
    "Signed out of Claude",
    "run /login to restore Remote Control",
    "Remote Control requires a claude.ai subscription",
    "Remote Control requires claude.ai subscription auth",
    "You must be logged in to use Remote Control",
    "Remote Control requires a full-scope login token",
    "Unable to determine your organization",
    "Remote Control isn't enabled for this account",
    "Remote Control is not yet enabled for your account",
    "Remote Control requires Trusted Devices, and this device is not enrolled",
    "session expired for trusted-device check",
];
const BARRED: &[&str] = &[
    "Remote Control requires feature-flag evaluation",
    "Remote Control is only available when using Claude via api.anthropic.com",
    "Remote Control is disabled by your organization's policy",
    "Remote Control was turned off by your organization's policy",
    "Remote Control is unavailable due to its compliance policy",
    "Remote Control got an unexpected server response",
    "Workspace not trusted",
];
const REPORTED: &[(Cause, &[&str])] = &[
    (Cause::Login, LOGIN),
    (Cause::Barred, BARRED),
    (
        Cause::AccountChanged,
        &["signed-in claude.ai account or organization changed on this machine, as by /login"],
    ),
    (
        Cause::TakenOver,
        &[
            "Another connection took over this session",
            "code 4090",
            "Remote Control not started here",
        ],
    ),
    (
        Cause::EndedElsewhere,
        &[
            "This session was ended or archived from another device or app",
            "The server no longer reports this session",
        ],
    ),
];

/// Broken anywhere, words included.
fn wrapped(text: &str, width: usize) -> String {
    let chars: Vec<char> = text.chars().collect();
    chars
        .chunks(width)
        .map(|row| String::from_iter(row).trim().to_owned())
        .collect::<Vec<_>>()
        .join("\n  ")
}

/// The notice in a wide pane with the indicator, and in a narrow one with none.
fn failed_with(reason: &str) -> [Frame; 2] {
    let notice = format!("Remote Control disconnected — {reason}");
    let wide = Frame::idle().replace(MODE, &Frame::idle().right_aligned(MODE, "/rc failed"));
    [(wide, 90), (Frame::last("narrow"), 28)]
        .map(|(frame, width)| frame.said(&format!("∷ {}", wrapped(&notice, width))))
}

#[test]
fn a_failure_that_the_command_can_fix_is_rearmed_even_with_no_advice() {
    for frame in REARMED.iter().flat_map(|reason| failed_with(reason)) {
        assert_eq!(
            Onlooker::default().next_keys(&frame),
            Some(Keys::Command),
            "{}",
            frame.text()
        );
    }
}

#[test]
fn any_other_needs_the_owner_even_when_it_advises_the_command() {
    for &(cause, reasons) in REPORTED {
        for frame in reasons
            .iter()
            .flat_map(|reason| failed_with(&format!("{reason} — run /remote-control")))
        {
            let mut onlooker = Onlooker::default();
            let keys = onlooker.next_keys(&frame);
            assert_eq!(
                (keys, onlooker.reason),
                (None, Some(Reason::Owner(cause))),
                "{}",
                frame.text()
            );
            assert!(onlooker.needs_owner());
        }
    }
}

#[test]
fn a_link_that_another_local_session_holds_is_left_to_it() {
    let mut onlooker = Onlooker::default();
    let keys = onlooker.next_keys(
        &Frame::failed().said("∷ Remote Control not started here — run /remote-control"),
    );
    assert_eq!(
        (keys, onlooker.reason),
        (None, Some(Reason::Owner(Cause::TakenOver)))
    );
}

#[test]
fn a_command_that_is_refused_for_the_sign_in_or_a_policy_is_not_tried_again() {
    for (cause, refusal) in [(Cause::Login, LOGIN[7]), (Cause::Barred, BARRED[2])] {
        let mut onlooker = Onlooker::default();
        assert_eq!(onlooker.next_keys(&Frame::failed()), Some(Keys::Command));
        assert_eq!(onlooker.next_keys(&Frame::echoed()), Some(Keys::Enter));
        let refused = Frame::failed().said(&format!("❯ /remote-control\n  ⎿  {refusal}."));
        assert_eq!(
            (onlooker.watch(&refused, 20 * 60_000), onlooker.reason),
            (None, Some(Reason::Owner(cause)))
        );
    }
}
