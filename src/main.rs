use std::process::ExitCode;

use panekeep::{cli, stand_in};

fn main() -> ExitCode {
    stand_in::claude::run_if_called().unwrap_or_else(cli::main)
}
