//! A hook that removes itself at a `send-keys` to one pane, which leaves no other trace until the
//! program echoes it.

use super::guard::NOW;
use super::{PaneId, quote};

/// After this many seconds any `send-keys` removes the hook, so that none stays behind for a pane
/// that has gone.
const LIFE: usize = 60;

pub(super) struct SendKeysHook {
    pane: PaneId,
    /// The user's session that has the pane. By its id alone, tmux could take it to be in the hub.
    session: String,
    hook: String,
    expires_at: usize,
}

impl SendKeysHook {
    pub(super) fn new(pane: PaneId, session: usize, now: usize) -> Self {
        // The hook's index is very high, so that it replaces none of the user's own hooks.
        Self {
            pane,
            session: quote::argument(format!("${session}:")),
            hook: format!("after-send-keys[{}]", 1_000_000 + pane.0),
            expires_at: now + LIFE,
        }
    }

    /// A session's own `after-send-keys` hooks hide the global ones, so ours is also set in a
    /// session that has some. In any other session, that would hide the user's global hooks.
    pub(super) fn set(&self) -> String {
        let Self {
            pane,
            session,
            hook,
            expires_at,
        } = self;
        let should_go = format!(
            "#{{||:#{{||:#{{==:#{{pane_id}},{pane}}},#{{pane_synchronized}}}},#{{e|>:{NOW},{expires_at}}}}}"
        );
        let body = quote::argument(format!(
            "if-shell -F {} {}",
            quote::argument(should_go),
            quote::argument(self.remove())
        ));
        let in_session = quote::argument(format!("set-hook -t {session} {hook} {body}"));
        format!(
            "set-hook -g {hook} {body} ; if-shell -F -t {session} '{}' '' {in_session}",
            self.is_set()
        )
    }

    pub(super) fn remove(&self) -> String {
        let Self { session, hook, .. } = self;
        let in_session = quote::argument(format!("set-hook -u -t {session} {hook}"));
        format!(
            "set-hook -gu {hook} ; if-shell -F -t {session} '{}' {in_session}",
            self.is_set()
        )
    }

    pub(super) fn is_set(&self) -> String {
        format!("#{{?{},1,0}}", self.hook)
    }
}
