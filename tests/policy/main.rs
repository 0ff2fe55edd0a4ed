//! The policy against a model of Claude Code, on a clock that jumps.

mod keeping;
mod rules;
mod sequences;
#[path = "../support/mod.rs"]
mod support;
mod world;
