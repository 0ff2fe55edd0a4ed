//! What takes Claude Code's place in the self-test, and in the tests.

pub mod claude;
pub mod player;
