//! Keeps the machine from idle sleep.

use std::process::Stdio;

use tokio::process::{Child, Command};

use crate::host;

/// The helper reads its input until that closes, so it ends with us however we end.
#[derive(Default)]
pub struct StayAwake {
    /// The inner `None` is a helper that could not be started, which is not tried again until the need has passed.
    helper: Option<Option<Child>>,
}

impl StayAwake {
    pub fn set(&mut self, is_wanted: bool) {
        let Some(words) = is_wanted.then(host::stay_awake_command).flatten() else { return self.helper = None };
        let helper = self.helper.get_or_insert_with(|| {
            let spawned = Command::new(words[0])
                .args(&words[1..])
                .stdin(Stdio::piped())
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn();
            spawned.inspect_err(|error| tracing::debug!("cannot run {}: {error}", words[0])).ok()
        });
        if let Some(Ok(Some(status))) = helper.as_mut().map(Child::try_wait) {
            tracing::info!("{} ended ({status}), so the machine may sleep", words[0]);
            *helper = None;
        }
    }
}
