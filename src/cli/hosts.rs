//! `--host`: has another machine's panekeep run the command. Only its words are sent, so the
//! environment, the folders and the processes that it sees are all that machine's.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::thread;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;

use super::args::{Args, Command, Options};
use super::output;
use crate::remote::{Host, Trouble, ssh};
use crate::text::printable;

/// A longer line of output is printed in pieces.
const MAX_LINE: u64 = 16 << 20;
/// Of what ssh and the shell say before the command starts, this much is kept to explain a failure.
const MAX_COMPLAINT: usize = 16 << 10;
const CANNOT_RUN: &str = "cannot run ssh";

pub(super) fn run(command: &Command, options: &Options) -> Result<bool> {
    let host = options.host.as_ref().context("no host was given")?;
    let words = words_without_host(host)?;
    let attaches = match command {
        Command::Attach { .. } => true,
        Command::New(new) => {
            ensure!(
                new.dir.is_some(),
                "with --host, also give the folder on {host}; a relative one starts from your home there"
            );
            !new.detach
        }
        _ => false,
    };
    let is_on_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    if attaches && is_on_terminal && !options.json {
        return Err(ssh::on_terminal(host, &words).exec()).context(CANNOT_RUN);
    }
    run_piped(host, &words)
}

/// The same words can be a message or a title, so the parser says which of them is the option.
fn words_without_host(host: &Host) -> Result<Vec<OsString>> {
    let all: Vec<OsString> = std::env::args_os().collect();
    let (apart, joined) = (["--host", host.as_str()], format!("--host={host}"));
    let without = |at: usize| {
        let length = match &all[at..] {
            [word, ..] if *word == *joined => 1,
            [option, value, ..] if [option, value] == apart => 2,
            _ => return None,
        };
        let rest = [&all[..at], &all[at + length..]].concat();
        let parsed = Args::try_parse_from(&rest).ok()?;
        parsed.options.host.is_none().then(|| rest[1..].to_vec())
    };
    (1..all.len())
        .find_map(without)
        .context("give --host only once")
}

fn run_piped(host: &Host, words: &[OsString]) -> Result<bool> {
    let mut child = ssh::piped(host)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context(CANNOT_RUN)?;
    let (Some(mut input), Some(out), Some(errors)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        bail!(CANNOT_RUN)
    };
    let complaint = thread::spawn(move || {
        pass_on(errors, |line| {
            output::note(line);
            Ok(())
        })
    });
    // If ssh has failed already, its exit status says why. The input stays open until we end,
    // however we do, and the command there ends with it.
    _ = writeln!(input, "{}", ssh::pack(words));
    let has_started = pass_on(out, output::line)?.is_none();
    let code = child.wait()?.code();
    let said = complaint.join().ok().and_then(Result::ok).flatten();
    if !has_started {
        let trouble = Trouble::of_exit(host, code, &said.unwrap_or_default());
        bail!("{host}: {trouble}");
    }
    ensure!(
        !matches!(code, Some(255) | None),
        "{host}: the connection ended before the command did"
    );
    Ok(code == Some(0))
}

/// Prints each line that follows the start mark, without anything that a terminal would act on.
/// Returns what there was instead if the mark never came.
fn pass_on(stream: impl Read, print: impl Fn(String) -> Result<()>) -> Result<Option<String>> {
    let (mut stream, mut before) = (BufReader::new(stream), Some(String::new()));
    loop {
        let mut bytes = Vec::new();
        if (&mut stream).take(MAX_LINE).read_until(b'\n', &mut bytes)? == 0 {
            return Ok(before);
        }
        let text = String::from_utf8_lossy(&bytes);
        let line = text.trim_end_matches(['\r', '\n']);
        match &mut before {
            None => print(
                line.split('\t')
                    .map(printable)
                    .collect::<Vec<_>>()
                    .join("\t"),
            )?,
            Some(_) if line.ends_with(ssh::START_MARK) => before = None,
            Some(before) if before.len() < MAX_COMPLAINT => *before += &text,
            Some(_) => {}
        }
    }
}
