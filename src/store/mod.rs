//! Our files, all of them private to the user.

mod files;
mod journal;
mod lock;
mod memories;
mod paths;
mod records;
mod settings;

pub(crate) use files::{
    private_file, read_env_file, read_state, read_text, read_up_to, replace_file, write_in_place,
};
pub(crate) use journal::{Entry, Journal, Standing, Tail};
pub(crate) use lock::{Lock, LockTaken};
pub(crate) use memories::{load_panes, save_panes};
pub(crate) use paths::{Paths, real_path};
pub(crate) use records::Records;
pub(crate) use settings::{
    Channels, Flags, KEYS, Key, PageSettings, ResumeAnswer, Settings, parse_duration,
};
