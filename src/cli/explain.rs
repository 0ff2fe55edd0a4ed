//! `explain` and `screen`: one screen, and how it is read.

use std::path::Path;

use anstyle::Style;
use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use super::args::Options;
use super::connection::Connection;
use super::output;
use crate::daemon::{Ask, Response, Role};
use crate::report::{Explanation, SessionView};
use crate::screen::Screen;
use crate::screen::cast::{Cast, Event};
use crate::store::read_up_to;
use crate::text::printable;

const MAX_FILE_MEGABYTES: u64 = 256;

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    screen: Explanation,
    /// What every witness together says, for a live session.
    session: Option<Box<SessionView>>,
}

pub(super) async fn run(target: &str, options: &Options) -> Result<bool> {
    let path = Path::new(target);
    let (screen, session) = if path.exists() && !path.is_dir() {
        (read_file(path).with_context(|| printable(target))?, None)
    } else {
        look_at(target.into(), options)
            .await
            .context("no such file, and no such pane")?
    };
    let mut report = Report {
        screen: Explanation::of(&screen),
        session,
    };
    report.heed_session();
    if options.json {
        output::json(&report)
    } else {
        output::line(report.render())
    }
    .map(|()| true)
}

pub(super) async fn print_screen(target: String, options: &Options) -> Result<bool> {
    let (screen, _) = look_at(target, options).await?;
    let mut rows: Vec<String> = screen.rows().iter().map(|row| row.text()).collect();
    rows.truncate(
        rows.iter()
            .rposition(|row| !row.is_empty())
            .map_or(0, |last| last + 1),
    );
    if options.json {
        output::json(&serde_json::json!({"rows": rows}))
    } else {
        output::line(rows.join("\n"))
    }
    .map(|()| true)
}

async fn look_at(target: String, options: &Options) -> Result<(Screen, Option<Box<SessionView>>)> {
    let mut connection = Connection::open(
        Ask::Screen {
            target,
            follow: false,
        },
        Role::Look,
        options,
    )
    .await?;
    let seen = look(&mut connection).await;
    connection.close(seen).await
}

fn read_file(path: &Path) -> Result<Screen> {
    let bytes = read_up_to(path, MAX_FILE_MEGABYTES)?;
    ensure!(!bytes.is_empty(), "the file is empty");
    let text = str::from_utf8(&bytes)
        .ok()
        .filter(|text| !text.contains('\0'));
    let text = text
        .context("not UTF-8 text; expected a recording, or the output of `tmux capture-pane -p`")?;
    if Cast::is_one(text) {
        Cast::last_screen(text)
    } else {
        Screen::from_capture(text)
    }
}

async fn look(connection: &mut Connection) -> Result<(Screen, Option<Box<SessionView>>)> {
    let (mut session, mut size) = (None, None);
    loop {
        match (connection.prompt().await?, size) {
            (Response::Decision(view), _) => session = Some(view),
            (Response::Frame(Event::Resize(new)), _) => size = Some(new),
            (Response::Frame(paint), Some(size)) => {
                let mut screen = Screen::new(size);
                paint.apply(&mut screen);
                return Ok((screen, session));
            }
            _ => bail!("the watcher sent no screen"),
        }
    }
}

impl Report {
    /// A live pane has more witnesses than its screen, and any of them can forbid typing.
    fn heed_session(&mut self) {
        let Some(session) = &self.session else { return };
        self.screen.link = session.link;
        self.screen.activity = session.activity.unwrap_or(self.screen.activity);
        if let (Some(hold), true) = (&session.hold, self.screen.safe_to_type) {
            self.screen.safe_to_type = false;
            (self.screen.reason, self.screen.detail) =
                (Some(hold.reason.clone()), Some(hold.detail.clone()));
        }
    }

    fn render(&self) -> String {
        let (screen, dim) = (&self.screen, Style::new().dimmed());
        let yes_no = |flag: bool| if flag { "yes" } else { "no" }.to_owned();
        let findings = [
            ("link", screen.link.to_string()),
            ("activity", screen.activity.to_string()),
            ("composer", screen.composer.to_string()),
            ("dialog", yes_no(screen.dialog)),
            ("usage_limit", yes_no(screen.usage_limit)),
        ];
        let mut lines = Vec::new();
        for (finding, value) in findings {
            let words =
                |text: &str| printable(&text.split_whitespace().collect::<Vec<_>>().join(" "));
            let evidence = screen
                .rows
                .get(finding)
                .map(|found| format!("{dim}row {}:{dim:#} {}", found.row, words(&found.text)));
            lines.push(format!(
                "{:<14}{value:<14}{}",
                finding.replace('_', " "),
                evidence.unwrap_or_default()
            ));
        }
        lines.push(format!(
            "{:<14}{:<14}{}",
            "safe to type",
            yes_no(screen.safe_to_type),
            screen.detail.as_deref().unwrap_or_default()
        ));
        lines.extend(self.session.iter().map(|session| {
            printable(&format!(
                "{:<14}{:<14}{}",
                "action", session.action, session.detail
            ))
        }));
        lines
            .iter()
            .map(|line| line.trim_end())
            .collect::<Vec<_>>()
            .join("\n")
    }
}
