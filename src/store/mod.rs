//! Our files, all of them private to the user.

mod journal;
mod lock;
mod memories;
mod paths;
mod records;
mod settings;
mod text;

pub use journal::{Entry, Journal, Standing, Tail};
pub use lock::Lock;
pub use memories::Memories;
pub use paths::{Paths, private_file, replace_file};
pub use records::{Place, Recipe, Record, Records, Run};
pub use settings::{Channels, Flags, KEYS, Key, PageSettings, ResumeAnswer, Settings, parse_duration};
pub use text::{read_state, read_text, read_up_to};
