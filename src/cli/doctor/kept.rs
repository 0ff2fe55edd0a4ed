//! Whether each kept session could be revived.

use super::Findings;
use crate::claude::retention;
use crate::core::Record;
use crate::daemon::examine;

use crate::report::Risk;
use crate::store::{Paths, Records};

impl Findings {
    pub(super) fn check_records(&mut self, paths: &Paths) {
        let records = Records::new(paths);
        for (name, record) in records.load_all() {
            // A damaged one is reported among the sessions.
            let Ok(record) = record else { continue };
            let (before, found) = (self.0.len(), examine(&record));
            let copies = records.copies_of(&name);
            let edits = copies.iter().map(|copy| Risk::of_edit_by_hand(&name, copy));
            for Risk {
                is_blocking,
                problem,
                fix,
            } in Risk::all_of(&name, &record, &found)
                .into_iter()
                .chain(edits)
            {
                if is_blocking {
                    self.problem("kept", problem, fix)
                } else {
                    self.note("kept", problem, fix)
                }
            }

            if found.is_resumable {
                self.check_retention(&name, &record);
            }
            if self.0.len() == before {
                self.ok("kept", format!("{name} can be revived."));
            }
        }
    }

    fn check_retention(&mut self, name: &str, record: &Record) {
        let expiry = record
            .conversation
            .as_ref()
            .and_then(|id| retention::expiry(&record.spec.files, &record.spec.folder, id));
        let Some(expiry) = expiry else { return };
        let when = match expiry.left.as_secs().div_ceil(retention::DAY.as_secs()) {
            0 => "now".into(),
            1 => "within a day".into(),
            days => format!("in {days} days"),
        };
        self.note(
            "kept",
            format!(
                "Claude Code can delete {name}'s transcript {when}, and then it cannot be resumed."
            ),
            format!(
                "Set \"{}\": 3650 in {}.",
                retention::SETTING,
                expiry.settings.display()
            ),
        );
    }
}
