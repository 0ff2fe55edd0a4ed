//! Keeps a panic over one session from stopping the others.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// `None` after a panic. The caller must then discard whatever `work` may have left half changed.
pub(super) fn contain<T>(work: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(work)).ok()
}

/// A panic's own message can quote the text that caused it, and that can be a conversation.
pub(crate) fn log_panics_without_their_text() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic
            .location()
            .map(ToString::to_string)
            .unwrap_or_default();
        tracing::error!(
            "a bug in panekeep {} at {place}; please report it",
            env!("CARGO_PKG_VERSION")
        );
    }));
}
