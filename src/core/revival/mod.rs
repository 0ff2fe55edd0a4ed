//! The part of a session that only a kept one has: its record, and the life of its processes.

mod duplicate;
mod editing;
mod environment;
mod evidence;
mod exit;
mod launch;
mod learner;
mod lifecycle;
mod origin;
mod owner_search;
mod policy;
mod record;
mod record_file;
mod rehearsal;
mod running;
mod server;
mod spec;
mod stages;

pub use evidence::{Evidence, ExitCause, Home};
pub use lifecycle::{Lifecycle, Obstacle, Phase, RevivalState, Trouble};
pub use origin::Origin;
pub use policy::{Circumstances, Clearance, Restart, RevivalAct, RevivalPolicy, Ruling, Vitals};
pub use record::{Place, Record, Rival, Run, StoredLife};
pub use server::{ServerMemory, TerminalSigns, WORKER_GRACE};
pub use spec::{Confinement, Hindrance, Spec};
pub(super) use stages::{Revival, Terms};
