//! Changes a kept session, and leaves its process alone.

use super::{Revival, StoredLife};
use crate::core::{Changes, Edit};

impl Revival {
    pub(crate) fn edit(&mut self, changes: &Changes) -> Edit {
        let record = &mut self.file.record;
        // The policy has the lifecycle that counts, and the record only its last copy.
        record.life = StoredLife::new(self.policy.life.clone(), record.life.pause());
        let parts = changes.apply_to(record);
        self.policy.life.restarts_always = record.life.lifecycle.restarts_always;
        Edit {
            former_name: changes
                .name
                .as_ref()
                .and_then(|name| self.file.rename(name)),
            parts,
        }
    }
}
