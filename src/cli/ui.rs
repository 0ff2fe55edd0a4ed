//! `ui`: has the watcher serve the page, and opens it.

use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use maud::{DOCTYPE, html};
use serde_json::json;

use super::args::Options;
use super::connection::Connection;
use super::{background, output};
use crate::daemon::{Ask, Response, Role};
use crate::host;
use crate::report::PageAddress;
use crate::store::{Paths, replace_file};
use crate::text::{printable, shell_word};

pub(super) async fn run(no_open: bool, options: &Options) -> Result<bool> {
    if options.dry_run {
        let say = || output::line("(dry run) Would serve the page on 127.0.0.1.");
        return if options.json {
            output::json(&json!({"dry_run": true}))
        } else {
            say()
        }
        .map(|()| true);
    }
    background::ensure_watcher(options).await?;
    let mut connection = Connection::open(Ask::Page, Role::Look, options).await?;
    let response = connection.prompt().await;
    let Response::Page(PageAddress { port, key, hosts }) = connection.close(response).await? else {
        bail!("the watcher sent no address")
    };
    let (url, tunnel) = (format!("http://127.0.0.1:{port}/{key}/"), tunnel(port));
    let proxied: Vec<String> = hosts
        .iter()
        .map(|host| format!("https://{host}/{key}/"))
        .collect();
    if options.json {
        let report = json!({"url": url, "port": port, "key": key, "proxied": proxied, "ssh": tunnel, "dry_run": false});
        return output::json(&report).map(|()| true);
    }
    output::line(&url)?;
    proxied.iter().try_for_each(|url| output::address(url))?;
    match tunnel {
        Some(line) => output::note(format!(
            "To reach it from your own machine, first run this there:\n{}",
            printable(&line)
        )),
        None if no_open || !host::has_desktop() => {}
        None => open(&url)
            .unwrap_or_else(|error| output::note(format!("Open that address yourself: {error:#}"))),
    }
    Ok(true)
}

/// From `SSH_CONNECTION`, which is the client's address and port, and then ours.
fn tunnel(port: u16) -> Option<String> {
    let connection = std::env::var("SSH_CONNECTION").ok()?;
    let [_, _, address, ssh_port] = connection.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let user = std::env::var("USER")
        .map(|user| user + "@")
        .unwrap_or_default();
    let option = if ssh_port == "22" {
        String::new()
    } else {
        format!("-p {} ", shell_word(ssh_port))
    };
    Some(format!(
        "ssh -N -L {port}:127.0.0.1:{port} {option}{}",
        shell_word(&(user + address))
    ))
}

/// By way of a private file, since every user can read a browser's command line.
fn open(url: &str) -> Result<()> {
    let path = Paths::find()?.page_opener();
    let page = html! { (DOCTYPE) meta http-equiv="refresh" content={"0;url=" (url)}; a href=(url) { "panekeep" } };
    replace_file(&path, page.into_string().as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))?;
    let program = if cfg!(target_os = "macos") {
        "open"
    } else {
        "xdg-open"
    };
    let mut command = Command::new(program);
    command
        .arg(path)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
        .spawn()
        .map(drop)
        .with_context(|| format!("cannot run {program}"))
}
