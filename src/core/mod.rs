mod facts;
mod ids;
mod incidents;
mod link;
mod network;
mod revival;
mod throttle;
mod time;
mod typing;

pub use facts::{Facts, PaneFacts, Rules, SignIn};
pub use ids::*;
pub use incidents::{Health, Incidents, News};
pub use link::*;
pub use network::{Check, Network};
pub use revival::*;
pub use throttle::ReadThrottle;
pub use time::Moment;
pub use typing::*;
