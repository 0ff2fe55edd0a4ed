//! `enable` and `disable`.

use std::io::{self, BufRead, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::Signal;
use serde_json::json;
use tokio::net::UnixStream;

use super::args::{Options, Switch};
use super::{background, hotkey, output, status};
use crate::host::program::lasting_path;
use crate::host::{self, Process};
use crate::report::Channel;
use crate::service::{self, Job};
use crate::store::{Paths, Settings, replace_file};

/// These belong to one login, and the service manager has its own.
const NOT_CARRIED: [&str; 8] = [
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "SSH_AUTH_SOCK",
    "TERM",
    "TMPDIR",
    "WAYLAND_DISPLAY",
    "XDG_RUNTIME_DIR",
    "XDG_SESSION_",
];

/// crontab refuses a command of 1000 bytes.
const MAX_CRON_BYTES: usize = 990;

pub(super) const WSL_WARNING: &str = "WSL stops this distribution, and every session in it, soon after its last terminal closes. No service prevents that.";
pub(super) const WSL_FIX: &str = "In %UserProfile%\\.wslconfig, put instanceIdleTimeout=-1 under [general] and vmIdleTimeout=-1 under [wsl2], then run `wsl --shutdown`. Open the distribution once after each start of Windows.";

pub(super) async fn enable(options: &Options) -> Result<bool> {
    let (manager, paths, settings) = (service::manager(), Paths::find()?, options.settings()?);
    let program = lasting_path()?;
    let job = job(&program, &paths, options)?;
    let (file, text) = (manager.file()?, manager.render(&job)?);
    if host::is_wsl() {
        output::note(format!("{WSL_WARNING}\n{WSL_FIX}"));
    }
    if options.dry_run {
        check_lasts(&program).unwrap_or_else(output::note);
        output::note(format!("(dry run) Would write {}:", file.display()));
        return if options.json {
            output::json(&json!({"file": file, "text": text, "dry_run": true}))
        } else {
            output::line(text.trim_end())
        }
        .map(|()| true);
    }
    let has_manager = manager.check();
    if has_manager.is_ok() {
        check_lasts(&program)?;
    }
    if !options.json && io::stdin().is_terminal() {
        if !Channel::all_in(&settings.channels).any(|channel| channel != Channel::Desktop) {
            offer_ntfy(&paths, options).await?;
        }
        offer_hotkey(options).await?;
    }
    if let Err(error) = has_manager {
        check_lasts(&program).unwrap_or_else(output::note);
        let watch = command_line(&job, &paths)?;
        bail!(
            "there is no service manager for this user ({error:#}).\nInstead, run `nohup {watch} &` now, and add `@reboot {}` with `crontab -e`",
            watch.replace('%', "\\%")
        );
    }
    paths.create_state_folder()?;
    std::fs::create_dir_all(file.parent().unwrap_or(&file))
        .and_then(|()| replace_file(&file, text.as_bytes()))
        .with_context(|| format!("cannot write {}", file.display()))?;
    if let Some(old) = watcher_process(options).await {
        stop(old).await?;
    }
    let see_log = || {
        format!(
            "the service did not come up; see {}",
            manager.log_hint(&job.log)
        )
    };
    manager.load().with_context(see_log)?;
    ensure!(background::await_watcher(&paths).await, see_log());
    let pid = watcher_process(options).await.with_context(see_log)?.id.pid;
    if let Some(command) = manager.missing_linger().filter(|_| !host::has_desktop()) {
        output::note(format!(
            "It will stop when you log out, until you run: {command}"
        ));
    }
    if options.json {
        output::json(&json!({"file": file, "pid": pid, "dry_run": false}))
    } else {
        output::line(format!(
            "Enabled. The watcher is running (pid {pid}), and starts by itself from now on."
        ))
    }
    .map(|()| true)
}

pub(super) async fn disable(options: &Options) -> Result<bool> {
    let manager = service::manager();
    let file = manager.file()?;
    let (was_there, dry_run) = (file.exists(), options.dry_run);
    if was_there && !dry_run {
        if manager.check().is_ok() {
            manager.unload()?;
        }
        std::fs::remove_file(&file).with_context(|| format!("cannot remove {}", file.display()))?;
        manager.forget();
    }
    // Any that is left was started by a command, or by hand.
    let watcher = watcher_process(options).await;
    if let Some(watcher) = watcher.filter(|_| !dry_run) {
        stop(watcher).await?;
    }
    let pid = watcher.map(|watcher| watcher.id.pid);
    match (options.json, was_there, pid, dry_run) {
        (true, ..) => output::json(
            &json!({"file": file, "removed": was_there, "stopped": pid, "dry_run": dry_run}),
        ),
        (_, false, None, _) => output::line("The service is not enabled."),
        (_, false, Some(pid), true) => {
            output::line(format!("(dry run) Would stop the watcher (pid {pid})."))
        }
        (_, false, Some(pid), false) => output::line(format!(
            "Stopped the watcher (pid {pid}). Every session is still running, unwatched."
        )),
        (_, true, _, true) => output::line(format!(
            "(dry run) Would stop the service and remove {}.",
            file.display()
        )),
        (_, true, _, false) => output::line("Disabled. Every session is still running, unwatched."),
    }
    .map(|()| true)
}

async fn stop(watcher: Process) -> Result<()> {
    watcher.id.signal(Signal::TERM);
    // One that is suspended would not act on that.
    watcher.id.signal(Signal::CONT);
    let ended = tokio::time::timeout(Duration::from_secs(10), watcher.id.exited()).await;
    ended.with_context(|| {
        format!(
            "the running watcher (pid {}) does not stop; end it and try again",
            watcher.id.pid
        )
    })
}

pub(super) async fn reload_watcher(options: &Options) {
    watcher_process(options)
        .await
        .into_iter()
        .for_each(|watcher| watcher.id.signal(Signal::HUP));
}

async fn watcher_process(options: &Options) -> Option<Process> {
    host::process(match status::fetch(options).await {
        Ok(snapshot) => snapshot.watcher.pid?,
        // The socket still names a watcher that does not answer.
        Err(_) => {
            let socket = UnixStream::connect(Paths::find().ok()?.socket()).await;
            socket.ok()?.peer_cred().ok()?.pid()?.try_into().ok()?
        }
    })
}

fn check_lasts(program: &Path) -> Result<()> {
    let cache = directories::BaseDirs::new().map(|dirs| dirs.cache_dir().to_owned());
    let folders = ["/tmp", "/var/tmp", "/var/folders", "/dev/shm"]
        .map(PathBuf::from)
        .into_iter()
        .chain([std::env::temp_dir()])
        .chain(cache);
    let is_temporary = folders
        .filter_map(|folder| folder.canonicalize().ok())
        .any(|folder| {
            program
                .canonicalize()
                .is_ok_and(|real| real.starts_with(&folder))
                || program.starts_with(folder)
        });
    ensure!(
        !is_temporary,
        "{} is in a temporary folder, and the service would die with it; install it first, as with `cargo install`",
        program.display()
    );
    Ok(())
}

fn job(program: &Path, paths: &Paths, options: &Options) -> Result<Job> {
    let mut environment = background::watcher_environment()?;
    environment.retain(|name, _| !NOT_CARRIED.iter().any(|start| name.starts_with(start)));
    if cfg!(target_os = "macos") {
        // Nothing rotates launchd's log, and the journal has the rest.
        environment.set("PANEKEEP_LOG", Some("warn".as_ref()));
    } else if host::has_desktop() && environment.get("XDG_CURRENT_DESKTOP").is_none() {
        environment.set("XDG_CURRENT_DESKTOP", Some("X-Generic".as_ref()));
    }
    let program = program
        .to_str()
        .with_context(|| format!("{} is not a UTF-8 path", program.display()))?;
    let words = [program.to_owned(), "watch".into()]
        .into_iter()
        .chain(options.words())
        .collect();
    Ok(Job {
        words,
        variables: environment.into_text(),
        log: paths.background_log(),
    })
}

/// The job as one line for a shell. It has every variable, since cron's own would give it other
/// folders and servers.
fn command_line(job: &Job, paths: &Paths) -> Result<String> {
    let variables = job
        .variables
        .iter()
        .map(|(name, value)| format!("{name}={value}"));
    let words: Vec<String> = ["env".into()]
        .into_iter()
        .chain(variables)
        .chain(job.words.iter().cloned())
        .collect();
    let line = shlex::try_join(words.iter().map(String::as_str))?;
    // cron gives a meaning of its own to a line break and to a backslash.
    if line.len() + line.matches('%').count() <= MAX_CRON_BYTES && !line.contains(['\n', '\\']) {
        return Ok(line);
    }
    let script = job.log.with_file_name("watch.sh");
    paths.create_state_folder()?;
    replace_file(&script, format!("exec {line}\n").as_bytes())
        .with_context(|| format!("cannot write {}", script.display()))?;
    Ok(shlex::try_join(["sh", &script.to_string_lossy()])?)
}

/// An empty line takes the default. The end of the input is a no.
fn confirm(question: &str, default: bool) -> Result<bool> {
    output::note(format!(
        "{question} {}",
        if default { "[Y/n]" } else { "[y/N]" }
    ));
    let answer = io::stdin().lock().lines().next().transpose()?;
    Ok(answer.is_some_and(|answer| {
        answer
            .trim()
            .chars()
            .next()
            .map_or(default, |first| first.eq_ignore_ascii_case(&'y'))
    }))
}

async fn offer_hotkey(options: &Options) -> Result<()> {
    let bindings = hotkey::apply(None, &status::fetch(options).await?, true)?;
    let question = "With one binding in Claude Code's keybindings.json, panekeep can re-arm a link past a draft or a running turn.\nAdd it?";
    if bindings.iter().any(|binding| binding.key.is_none()) && confirm(question, true)? {
        hotkey::run(Some(Switch::On), options).await?;
    }
    Ok(())
}

async fn offer_ntfy(paths: &Paths, options: &Options) -> Result<()> {
    let question = "When a session needs you, panekeep can tell your phone through ntfy.sh: its name and the reason, never the conversation. A button there fixes it.\nSet that up?";
    if !confirm(question, false)? {
        return Ok(());
    }
    let url = format!("https://ntfy.sh/panekeep-{}", uuid::Uuid::new_v4().simple());
    let added = Settings::add_to_file(
        paths,
        toml::Table::from_iter([("ntfy_url".into(), url.as_str().into())]),
        false,
    )?;
    ensure!(
        !added.is_empty(),
        "{} turns `ntfy_url` off; remove that line first",
        paths.config_file().display()
    );
    // With no service manager, a watcher that runs already is not replaced.
    reload_watcher(options).await;
    output::line(
        "Subscribe to this topic in the ntfy app, then try it with `panekeep doctor --alert`:",
    )?;
    output::address(&url)
}
