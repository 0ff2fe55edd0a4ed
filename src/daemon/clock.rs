use std::time::SystemTime;

use crate::core::Moment;
use crate::host;

pub(super) fn now() -> Moment {
    Moment::ZERO + host::awake_time()
}

/// tmux and Claude Code give times by the wall clock.
pub(super) fn moment_of(time: SystemTime) -> Moment {
    match time.elapsed() {
        Ok(age) => now() - age,
        Err(ahead) => now() + ahead.duration(),
    }
}
