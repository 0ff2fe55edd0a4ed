//! One login shell serves every session that asks while it runs.

use std::path::PathBuf;
use std::rc::{Rc, Weak};

use tokio::sync::OnceCell;

use crate::host::{Environment, login};

#[derive(Default)]
pub(super) struct LoginShell(Weak<OnceCell<Result<Environment, String>>>);

impl LoginShell {
    /// No shell is started unless the result is awaited. `program` is our own binary.
    pub(super) fn environment(
        &mut self,
        program: PathBuf,
    ) -> impl Future<Output = Result<Environment, String>> + use<> {
        // An answer that has come already may be from before the owner changed a start-up file.
        let shared = self
            .0
            .upgrade()
            .filter(|shared| !shared.initialized())
            .unwrap_or_default();
        self.0 = Rc::downgrade(&shared);
        async move {
            let ask = async || {
                login::environment(&program)
                    .await
                    .map_err(|error| format!("{error:#}"))
            };
            shared.get_or_init(ask).await.clone()
        }
    }
}
