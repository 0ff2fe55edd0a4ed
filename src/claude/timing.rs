//! How long Claude Code takes to do things, as measured on the tested releases.

use std::time::Duration;

/// Enter in the same read as the end of a paste is absorbed.
pub const KEY_GAP: Duration = Duration::from_millis(30);
/// A confirmation ignores Enter for its first 150 ms.
pub const PANEL_WARM_UP: Duration = Duration::from_millis(160);
/// A menu redraws within this time after a key.
pub const MENU_GAP: Duration = Duration::from_millis(250);
/// This is long enough for a frame to be drawn whole, and for a panel to open.
pub const SETTLE: Duration = Duration::from_millis(500);
/// After this, a key that has changed nothing was ignored, or never sent.
pub const LANDED: Duration = Duration::from_secs(2);
/// Even a Claude Code under heavy load has reacted to a key by then.
pub const REACTION: Duration = Duration::from_secs(10);
/// A connect that has neither failed nor succeeded by then is not going to say.
pub const CONNECTION: Duration = Duration::from_secs(60);
/// A process that is in a turn redraws something within this time, even in a terminal with no
/// focus.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// The transcript usually has what the session file says by then.
pub const TRANSCRIPT_LAG: Duration = Duration::from_millis(500);
/// A launch that is going well has its link by then.
pub const START: Duration = Duration::from_secs(30);
/// A process that is asked to end has tidied up and left by then.
pub const EXIT: Duration = Duration::from_secs(5);
/// A server that is told to end gives its workers 30 s, so it has left by then.
pub const SERVER_EXIT: Duration = Duration::from_secs(45);
/// The session file is removed this long before the process exits, at most.
pub const FILE_TO_EXIT: Duration = Duration::from_millis(300);
/// An app or the background service may restart a session itself. The service takes about 12 s.
pub const APP_RESTART: Duration = Duration::from_secs(30);
