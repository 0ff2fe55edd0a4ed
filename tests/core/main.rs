//! The policy against a model of all that surrounds it, on a clock that jumps.

mod budget;
mod faults;
mod gate;
mod keeping;
mod model;
mod rules;
mod simulation;
mod stored;
