//! Screens that the lab cannot produce, made by altering recorded ones, and what the policy does
//! when it sees them.

mod activity;
mod completion;
mod composer;
mod dialogs;
mod frame;
mod link;
mod messages;
mod onlooker;
mod suggestions;
#[path = "../support/mod.rs"]
mod support;
mod typing;
