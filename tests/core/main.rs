//! The core against a model of all that surrounds it, on a clock that jumps.

mod alerts;
mod budget;
mod containment;
mod faults;
mod gate;
mod halts;
mod hotkey;
mod keeping;
mod menus;
mod model;
mod orders;
mod purity;
mod revivals;
mod rules;
mod simulation;
mod stored;
