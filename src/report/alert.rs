//! What the owner is told.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{ActionView, PhoneExtras, SessionView, Wording};
use crate::code::Code;
use crate::core::News;
use crate::text::printable;

/// Holds no conversation text.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Alert {
    pub version: u32,
    pub time: String,
    pub host: String,
    pub event: News,
    pub session: String,
    pub reason: Code,
    pub detail: String,
    /// The command to run.
    pub fix: Option<String>,
    /// What would help, best first.
    #[serde(default)]
    pub actions: Vec<ActionView>,
    /// No other channel than ntfy may be given this, because it holds the buttons' tokens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phone: Option<PhoneExtras>,
}

impl Alert {
    pub fn new(event: News, session: &str, reason: Code, detail: &str) -> Self {
        let time = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        Self {
            version: 1,
            time,
            host,
            event,
            session: printable(session),
            reason,
            detail: printable(detail),
            fix: None,
            actions: Vec::new(),
            phone: None,
        }
    }

    /// This is a message about a button, for ntfy alone.
    pub fn outcome(session: &str, reason: Code, detail: &str) -> Self {
        Self {
            phone: Some(PhoneExtras::default()),
            ..Self::new(News::Outcome, session, reason, detail)
        }
    }

    pub fn about(event: News, view: &SessionView) -> Self {
        let what = match event {
            News::Recovered => Wording::new(Code::Recovered, "It no longer needs you."),
            _ => Wording::new(view.reason.clone(), &view.detail).fixed_by(view.fix),
        };
        Self {
            actions: view.actions.clone(),
            ..Self::saying(event, view, &what)
        }
    }

    pub fn saying(event: News, view: &SessionView, what: &Wording) -> Self {
        let phone = PhoneExtras {
            problem: printable(&view.problem),
            url: view.working_url(),
            ..PhoneExtras::default()
        };
        Self {
            fix: (event == News::Trouble).then(|| what.fix.command(&view.name)),
            phone: Some(phone),
            ..Self::new(event, &view.name, what.code.clone(), &what.detail)
        }
    }

    pub(super) fn title(&self) -> &'static str {
        match self.event {
            News::Trouble => "A Claude Code session needs you",
            News::Recovered => "A Claude Code session is back",
            News::Test => "A test from panekeep",
            News::Outcome => "A button of panekeep's was pressed",
        }
    }

    pub(super) fn text(&self) -> String {
        let fix = self
            .fix
            .as_ref()
            .filter(|fix| !self.detail.contains(*fix))
            .map(|fix| format!(" Run `{fix}`."))
            .unwrap_or_default();
        format!("{} on {}: {}{fix}", self.session, self.host, self.detail)
    }
}
