//! What Claude Code's files say of one process.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::clock;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Bridge, Loaded, SessionFile};
use crate::claude::transcript::{Entry, Transcript};
use crate::claude::{KeyMap, LinkEvent, own_commands};
use crate::core::{Moment, SignIn};
use crate::host;

#[derive(Default)]
pub struct Witnesses {
    pub file: Option<SessionFile>,
    /// The file is being rewritten, so `file` is out of date.
    pub is_torn: bool,
    transcript: Option<Transcript>,
    entry: Option<Entry>,
    pub has_duplicate: bool,
    children: Vec<u32>,
    pub progress_hash: u64,
    pub keys: KeyMap,
    pub is_command_replaced: bool,
    pub sign_in: SignIn,
}

impl Witnesses {
    pub fn reload_session_file(&mut self, claude: &Claude) {
        let loaded = session_file::load(&claude.config_dir, claude.id);
        self.is_torn = matches!(loaded, Loaded::Torn);
        match loaded {
            Loaded::File(file) => self.file = Some(file),
            Loaded::Missing => self.file = None,
            Loaded::Torn => {}
        }
    }

    /// Reads the owner's files that decide what a key would do.
    pub fn read_setup(&mut self, claude: &Claude) {
        let version = self.file.as_ref().and_then(|file| file.version.as_deref());
        self.keys = KeyMap::load(&claude.config_dir, &session_file::release(version.unwrap_or_default()));
        let folder = host::cwd(claude.id.pid).unwrap_or_default();
        self.is_command_replaced = own_commands::replacement(&claude.config_dir, &folder).is_some();
        let signed_in_at = session_file::signed_in_at(&claude.config_dir);
        self.sign_in = signed_in_at.map_or(SignIn::NoFile, |time| SignIn::FileChangedAt(clock::moment_of(time)));
    }

    pub fn read_transcript(&mut self, claude: &Claude) {
        let Some(conversation) = self.conversation().map(str::to_owned) else { return self.entry = None };
        // `/clear` and `/resume` change the conversation.
        self.transcript.take_if(|transcript| transcript.conversation() != conversation);
        self.entry =
            self.transcript.get_or_insert_with(|| Transcript::new(&claude.config_dir, &conversation)).last_entry();
    }

    /// Only children that were there last time too count: a status line's come and go all the time.
    pub fn measure_progress(&mut self, claude: &Claude) {
        self.read_transcript(claude);
        let before = std::mem::replace(&mut self.children, host::children(claude.id.pid));
        let lasting: Vec<&u32> = self.children.iter().filter(|pid| before.is_empty() || before.contains(pid)).collect();
        let progress = (self.transcript.as_ref().map(Transcript::messages), lasting);
        self.progress_hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(progress);
    }

    pub fn finds_twin(&self, claude: &Claude) -> bool {
        let Some(conversation) = self.conversation() else { return false };
        session_file::all(&claude.config_dir).any(|(other, file)| {
            other != claude.id
                && matches!(file.bridge, Bridge::Set(_))
                && file.conversation.as_deref() == Some(conversation)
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
