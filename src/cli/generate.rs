//! What is made from the source: completions, the manual page and the JSON schema.

use anyhow::Result;
use clap::CommandFactory;

use super::args::{Args, Generate};
use super::output;
use crate::report::Snapshot;

pub(super) fn run(what: Generate) -> Result<bool> {
    let mut text = Vec::new();
    match what {
        Generate::Completions { shell } => {
            clap_complete::generate(shell, &mut Args::command(), "panekeep", &mut text)
        }
        Generate::Man => {
            let mut command = Args::command();
            command.build();
            clap_mangen::Man::new(command.clone()).render(&mut text)?;
            // One page for everything, so each command's own options follow.
            for verb in command.get_subcommands().filter(|verb| {
                !verb.is_hide_set()
                    && verb
                        .get_arguments()
                        .any(|arg| !arg.is_global_set() && arg.get_id() != "help")
            }) {
                let own = verb.clone().mut_args(|arg| {
                    if arg.is_global_set() || arg.get_id() == "help" {
                        arg.hide(true)
                    } else {
                        arg
                    }
                });
                let mut section = Vec::new();
                clap_mangen::Man::new(own).render_options_section(&mut section)?;
                text.extend(
                    String::from_utf8_lossy(&section)
                        .replacen(
                            ".SH OPTIONS",
                            &format!(".SH \"panekeep {}\"", verb.get_name()),
                            1,
                        )
                        .bytes(),
                );
            }
        }
        Generate::Schema => {
            serde_json::to_writer_pretty(&mut text, &schemars::schema_for!(Snapshot))?
        }
    }
    output::line(String::from_utf8_lossy(&text).trim_end()).map(|()| true)
}
