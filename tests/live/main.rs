//! Real Claude Code, judged by what the stand-in service received. Run only when asked for:
//! `cargo test --test live -- --ignored --test-threads=3 --skip corpus --skip timing`

#![cfg(target_os = "linux")]

mod away;
mod buttons;
mod corpus;
mod driving;
mod editing;
mod halts;
mod keeping;
mod lab;
mod layouts;
#[path = "../support/ntfy.rs"]
mod ntfy;
mod pane;
mod person;
mod places;
mod platforms;
mod races;
mod reasons;
mod revivals;
mod scenes;
mod servers;
mod service_faults;
mod setups;
#[path = "../support/mod.rs"]
mod support;
mod timing;
mod unknown;
