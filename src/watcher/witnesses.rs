//! What Claude Code's files say of one process.

use super::clock;
use crate::claude::LinkEvent;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Bridge, Loaded, SessionFile};
use crate::claude::transcript::{Entry, Transcript};
use crate::policy::Moment;

#[derive(Default)]
pub struct Witnesses {
    pub file: Option<SessionFile>,
    transcript: Option<Transcript>,
    entry: Option<Entry>,
    pub has_twin: bool,
}

impl Witnesses {
    pub fn reload_session_file(&mut self, claude: &Claude) {
        match session_file::load(&claude.config_dir, claude.id) {
            Loaded::File(file) => self.file = Some(file),
            Loaded::Missing => self.file = None,
            // The end of the rewrite will bring another event.
            Loaded::Torn => {}
        }
    }

    pub fn read_transcript(&mut self, claude: &Claude) {
        let Some(conversation) = self.conversation().map(str::to_owned) else { return self.entry = None };
        // `/clear` and `/resume` change the conversation.
        self.transcript.take_if(|transcript| transcript.conversation() != conversation);
        self.entry =
            self.transcript.get_or_insert_with(|| Transcript::new(&claude.config_dir, &conversation)).last_entry();
    }

    pub fn finds_twin(&self, claude: &Claude) -> bool {
        let Some(conversation) = self.conversation() else { return false };
        let mut others = session_file::owners(&claude.config_dir).filter(|&other| other != claude.id);
        others.any(|other| match session_file::load(&claude.config_dir, other) {
            Loaded::File(file) => {
                matches!(file.bridge, Bridge::Set(_)) && file.conversation.as_deref() == Some(conversation)
            }
            _ => false,
        })
    }

    /// What an earlier process wrote says nothing of this one, except that the owner wanted the link off.
    pub fn entry(&self) -> Option<(LinkEvent, Option<Moment>)> {
        let started = self.file.as_ref()?.started;
        let is_inherited = |entry: &Entry| entry.at.zip(started).is_some_and(|(at, started)| at < started);
        let entry = self.entry.filter(|entry| entry.event == LinkEvent::TurnedOff || !is_inherited(entry))?;
        Some((entry.event, entry.at.map(clock::moment_of)))
    }

    pub fn conversation(&self) -> Option<&str> {
        self.file.as_ref()?.conversation.as_deref()
    }
}
