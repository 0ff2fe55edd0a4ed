//! Pure state machines. Facts and the time go in; a reason, at most one act and the next deadline come out.

mod budget;
mod facts;
mod gate;
mod link;
mod reason;
mod recovery;
mod session;
mod time;

pub use facts::{Facts, PaneFacts, Rules};
pub use gate::{Hold, Permit, screen_hold};
pub use link::Link;
pub use reason::Reason;
pub use recovery::{Goal, Outcome};
pub use session::{Act, Decision, Delivery, Memory, Session};
pub use time::Moment;
