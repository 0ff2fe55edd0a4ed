//! Our files, all of them private to the user.

mod files;
mod journal;
mod lock;
mod memories;
mod paths;
mod records;
mod settings;

pub use files::{private_file, read_env_file, read_state, read_text, read_up_to, replace_file};
pub use journal::{Entry, Journal, Standing, Tail};
pub use lock::{Lock, LockTaken};
pub use memories::{load_panes, save_panes};
pub use paths::Paths;
pub use records::Records;
pub use settings::{Channels, Flags, KEYS, Key, PageSettings, ResumeAnswer, Settings, parse_duration};
