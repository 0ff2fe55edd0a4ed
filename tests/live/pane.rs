//! Types into Claude Code as a person does: each key only once the one before it has been taken.

use rustix::fs::{Mode, OFlags};

use crate::lab::Lab;
use crate::support::{eventually, pause, target};

/// A new panel ignores keys for 150 ms, and nothing shows when that ends.
const WARM_UP: u64 = 400;
const PROMPT: &str = "❯\u{a0}";

pub struct Pane<'a> {
    lab: &'a Lab,
    socket: String,
    target: String,
}

impl Lab {
    /// A session on the user's server.
    pub fn pane(&self, name: &str) -> Pane<'_> {
        Pane {
            lab: self,
            socket: self.format(name, "#{socket_path}"),
            target: target(name),
        }
    }

    /// A kept session, wherever it has been launched.
    pub fn kept_pane(&self, name: &str) -> Pane<'_> {
        let session = self.session(name);
        let text = |field: &str| session[field].as_str().unwrap().to_owned();
        Pane {
            lab: self,
            socket: text("socket"),
            target: text("pane"),
        }
    }

    pub fn submit(&self, name: &str, text: &str) {
        self.pane(name).submit(text);
    }
}

impl Pane<'_> {
    /// Empty once the pane has closed.
    fn tmux(&self, command: &str, arguments: &[&str]) -> String {
        let output = self.lab.try_tmux(
            &[
                &["-S", &self.socket, command, "-t", &self.target],
                arguments,
            ]
            .concat(),
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane", &["-p"])
    }

    /// The composer's first row as far as the cursor, which leaves ghost text out and keeps spaces.
    pub fn draft(&self) -> Option<String> {
        let cursor: usize = self
            .tmux("display-message", &["-p", "#{cursor_x}"])
            .trim()
            .parse()
            .ok()?;
        let screen = self.screen();
        let row = screen.rsplit_once(PROMPT)?.1.lines().next()?;
        Some(
            row.chars()
                .chain(std::iter::repeat(' '))
                .take(cursor.saturating_sub(2))
                .collect(),
        )
    }

    /// The link can be up before the first frame.
    pub fn await_start(&self) {
        let has_prompt = || {
            self.screen()
                .lines()
                .any(|row| row.starts_with(PROMPT) || row.starts_with('$'))
        };
        assert!(
            eventually(has_prompt),
            "{} drew no prompt:\n{}",
            self.target,
            self.screen()
        );
    }

    /// Keys that Claude Code gets in one read count as a paste, so this returns only when it has
    /// read these.
    pub fn send(&self, keys: &[&str]) {
        self.tmux("send-keys", keys);
        let terminal = self.tmux("display-message", &["-p", "#{pane_tty}"]);
        let unread = || {
            let terminal = rustix::fs::open(
                terminal.trim(),
                OFlags::RDONLY | OFlags::NOCTTY,
                Mode::empty(),
            )?;
            rustix::io::ioctl_fionread(terminal)
        };
        assert!(
            eventually(|| unread().unwrap_or(0) == 0),
            "{} reads nothing:\n{}",
            self.target,
            self.screen()
        );
    }

    pub fn press(&self, key: &str) {
        pause(WARM_UP);
        self.send(&[key]);
    }

    pub fn submit(&self, text: &str) {
        self.send(&["-l", text]);
        let unwrapped = |text: &str| text.split_whitespace().collect::<String>();
        let is_shown = || {
            self.screen()
                .rsplit_once(PROMPT)
                .is_some_and(|(_, draft)| unwrapped(draft).starts_with(&unwrapped(text)))
        };
        assert!(
            eventually(is_shown),
            "{} never showed {text:?}:\n{}",
            self.target,
            self.screen()
        );
        self.press("Enter");
    }

    /// Ctrl+C or Ctrl+D. Only two within a moment count, so it is pressed until Claude Code says
    /// that it is leaving.
    pub fn quit_with(&self, key: &str) {
        let has_left = eventually(|| {
            self.send(&[key]);
            pause(200);
            let screen = self.screen();
            !screen.contains(PROMPT) || screen.contains("Resume this session")
        });
        assert!(has_left, "{}", self.screen());
    }
}
