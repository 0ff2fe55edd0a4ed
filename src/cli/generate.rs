//! What is made from the source: completions, the manual page and the JSON schema.

use std::path::Path;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::args::{Args, Generate, Options};
use super::{completions, output};
use crate::report::Snapshot;
use crate::text::printable;

pub(super) fn run(what: Generate, options: &Options) -> Result<bool> {
    let mut text = Vec::new();
    match what {
        Generate::Completions { shell } => text = completions::script(shell).into(),
        Generate::Man { dir: Some(folder) } => return write_pages(&folder, options),
        Generate::Man { dir: None } => {
            let command = manual();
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

fn manual() -> clap::Command {
    let mut command = Args::command().disable_help_subcommand(true);
    command.build();
    command
}

fn pages(command: &clap::Command) -> Vec<clap_mangen::Man> {
    let verbs = command.get_subcommands().filter(|verb| !verb.is_hide_set());
    let own = clap_mangen::Man::new(command.clone());
    [own].into_iter().chain(verbs.flat_map(pages)).collect()
}

fn write_pages(folder: &Path, options: &Options) -> Result<bool> {
    let (pages, dry_run) = (pages(&manual()), options.dry_run);
    if !dry_run {
        std::fs::create_dir_all(folder)
            .and_then(|()| {
                pages
                    .iter()
                    .try_for_each(|page| page.generate_to(folder).map(drop))
            })
            .with_context(|| format!("cannot write to {}", folder.display()))?;
    }
    if options.json {
        let path = |page: &clap_mangen::Man| folder.join(page.get_filename()).display().to_string();
        let files: Vec<String> = pages.iter().map(path).collect();
        output::json(&serde_json::json!({"files": files, "dry_run": dry_run}))?;
    } else {
        let verb = if dry_run {
            "(dry run) Would write"
        } else {
            "Wrote"
        };
        let folder = printable(&folder.to_string_lossy());
        output::line(format!("{verb} {} pages to {folder}.", pages.len()))?;
    }
    Ok(true)
}
