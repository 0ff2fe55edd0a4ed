//! Every decision, for all sessions at once. Events and the time go in, and effects and one
//! deadline come out.
//!
//! Nothing here does any input or output, so the simulation runs this very code on a clock that
//! jumps.

mod adoption;
mod agenda;
mod buttons;
mod changes;
mod channel_queue;
mod commands;
mod config;
mod context;
mod continuation;
mod effect;
mod event;
mod facts;
mod halt;
mod ids;
mod incidents;
mod link;
mod loss;
mod memories;
mod names;
mod network;
mod orders;
mod pause;
mod pending;
mod query;
mod reachability;
mod remedy;
mod removal;
mod request;
mod revival;
mod saver;
mod servers;
mod session;
mod sessions;
mod status;
mod summarize;
mod supervisor;
mod terminal;
mod throttle;
mod time;
mod typing;

pub use adoption::{Adoption, Candidate, Target};
pub(crate) use buttons::{ButtonOrder, Buttons, Press};
pub use changes::{Changes, Edit, Misfit, Part};
pub(crate) use channel_queue::{Attempt, ChannelQueue};
pub use config::{Config, Initiative, Rules};
pub use continuation::{ContinueMemory, Delay};
pub use effect::{Attention, Effect, Signal};
pub use event::{Census, Event, LastFrame, Observation, Sighting, Visibility};
pub use facts::{Facts, PaneFacts, SignIn};
pub use halt::{CutOff, Halt, HaltCause};
pub use ids::{ClientId, PaneAddress, SessionId, Socket, Ticket};
pub use incidents::{Incidents, News};
pub use link::{Act, Decision, Goal, Link, LinkPolicy, Memory, Outcome, Reason};
pub use loss::{Loss, Losses};
pub use memories::{PaneMemory, Remembered, StoredPanes};
pub(crate) use names::{free_name, pane_names};
pub use network::{Check, Network};
pub use pause::Pause;
pub use query::{
    Answer, DuplicateHistory, ExitFiles, Findings, Inspection, LaunchCommand, LaunchError, Opening,
    Plan, Query, Question, Scene, Started,
};
pub use remedy::{Offer, Remedy};
pub use request::{Command, Creation, OrderKind, Refusal, Reply, Request};
pub use revival::{
    Circumstances, Clearance, Confinement, Evidence, ExitCause, Hindrance, Home, Lifecycle,
    Obstacle, Origin, Phase, Place, Record, Restart, RevivalAct, RevivalPolicy, RevivalState,
    Rival, Ruling, Run, ServerMemory, Spec, StoredLife, TerminalSigns, Trouble, Vitals,
    WORKER_GRACE,
};
pub use saver::Revision;
pub use servers::{KeptPane, Server, ServerListing, ServerNews};
pub use status::{Action, Activity, Occurrence, Status, Summary};
pub use supervisor::{CensusList, Stored, Supervisor};
pub use throttle::ReadThrottle;
pub use time::Moment;
pub use typing::{Content, Delivery, Hold, MessageId, Permit, SendOutcome, screen_hold};
