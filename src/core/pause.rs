use serde::{Deserialize, Serialize};

use super::Moment;

/// The owner's word that a session is to be neither re-armed nor revived.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pause {
    /// `None` lasts until the owner ends it.
    pub until: Option<Moment>,
}
