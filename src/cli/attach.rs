//! `attach`: puts a session's pane on this terminal.

use std::io::{self, BufRead, IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use super::args::Options;
use super::terminal::{self, Terminal};
use super::{output, status, table};
use crate::host::program::{ANSWER_TIME, output_within};
use crate::report::SessionView;
use crate::text::{printable, suggestion};
use crate::tmux::IS_HUB;

pub(super) async fn run(name: Option<String>, options: &Options) -> Result<bool> {
    let mut sessions = status::fetch(options).await?.sessions;
    let names: Vec<String> = sessions.iter().map(|it| it.name.clone()).collect();
    sessions.retain(|session| match &name {
        Some(name) => session.name == *name || session.pane.as_ref() == Some(name),
        None => session.pane.is_some(),
    });
    match (sessions.as_slice(), name) {
        ([], Some(name)) if !names.is_empty() => bail!(
            "nothing is called {name:?}; there is {}{}",
            names.join(", "),
            suggestion(&name, &names)
        ),
        ([], _) => bail!("there is no session to attach to; `panekeep new NAME` starts one"),
        ([only], _) => enter(only, options),
        (several, _) => enter(pick(several, options)?, options),
    }
}

fn pick<'a>(sessions: &'a [SessionView], options: &Options) -> Result<&'a SessionView> {
    let names: Vec<&str> = sessions
        .iter()
        .map(|session| session.name.as_str())
        .collect();
    ensure!(
        io::stdin().is_terminal(),
        "name one of {}",
        names.join(", ")
    );
    let margin = "     ";
    let rows = status::table(
        sessions,
        table::width().saturating_sub(margin.len()),
        options,
    );
    for (number, row) in rows.iter().enumerate() {
        let label = if number == 0 {
            String::new()
        } else {
            number.to_string()
        };
        output::line(format!(
            "{label:>3}  {}",
            row.replace('\n', &format!("\n{margin}"))
        ))?;
    }
    loop {
        write!(io::stderr(), "Attach to (number or name): ")?;
        let answer = io::stdin()
            .lock()
            .lines()
            .next()
            .transpose()?
            .filter(|line| !line.trim().is_empty())
            .context("nothing was picked")?;
        let by_number = answer
            .trim()
            .parse::<usize>()
            .ok()
            .and_then(|number| sessions.get(number.checked_sub(1)?));
        if let Some(session) = by_number.or_else(|| {
            sessions
                .iter()
                .find(|session| session.name == answer.trim())
        }) {
            return Ok(session);
        }
    }
}

/// Replaces this process, unless it is a dry run.
pub(super) fn enter(session: &SessionView, options: &Options) -> Result<bool> {
    let (Some(socket), Some(pane)) = (&session.socket, &session.pane) else {
        bail!("{} has no pane. {}", session.name, session.detail)
    };
    let program = options.settings()?.tmux;
    let mut tmux = Command::new(&program);
    // Only a session that is not the hub: a bare pane id could mean either.
    let list = [
        "-u",
        "-N",
        "-S",
        socket,
        "list-panes",
        "-a",
        "-F",
        &format!("#{{pane_id}} {IS_HUB} #{{session_id}}"),
    ];
    let listed =
        output_within(Command::new(&program).args(list), ANSWER_TIME).context("cannot ask tmux")?;
    let (listed, start) = (
        String::from_utf8_lossy(&listed.stdout),
        format!("{pane} 0 "),
    );
    let home = listed
        .lines()
        .find_map(|line| line.strip_prefix(&start))
        .context("its pane has just closed")?;
    let target = format!("{home}:.{pane}");
    tmux.args(["-u", "-N", "-S", socket]);
    if terminal::enclosing_server().is_some_and(|ours| ours == Path::new(socket)) {
        tmux.args(["switch-client", "-t", &target]);
    } else if let Some(terminal) = Terminal::find(&program) {
        tmux = terminal.visit(&program, Path::new(socket), &target)?;
    } else {
        // Inside another server, this nests.
        tmux.args(["attach-session", "-t", &target])
            .env_remove("TMUX");
    }
    match (options.json, options.dry_run) {
        (true, _) => output::json(session).map(|()| true),
        (false, true) => output::line(format!(
            "(dry run) Would attach to {}, pane {pane} on {}.",
            session.name,
            printable(socket)
        ))
        .map(|()| true),
        (false, false) => {
            Err(tmux.exec()).with_context(|| format!("cannot run {}", program.display()))
        }
    }
}
