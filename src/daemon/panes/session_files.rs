//! What Claude Code's files say of one process. They are read off the loop.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use std::time::SystemTime;

use crate::claude::preferences::Preferences;
use crate::claude::process::Claude;
use crate::claude::session_file::{self, Bridge, Loaded, SessionFile, Status};
use crate::claude::transcript::{Entry, Transcript};
use crate::claude::{Hotkey, KeyMap, LastTurn, LastTurnReader, LinkEvent, own_commands, timing};
use crate::core::{Facts, Moment, SignIn};
use crate::daemon::clock;
use crate::host::{self, Environment, Process, ProcessId};

#[derive(Default)]
pub(crate) struct SessionFiles {
    pub file: Option<SessionFile>,
    /// The file is being rewritten, so `file` is out of date.
    pub is_torn: bool,
    /// A turn may have ended a moment ago, even one too short to be seen, and the transcript may
    /// not have it yet.
    pub may_lag: bool,
    pub process: Option<Process>,
    /// The process that shows a background session has the terminal.
    pub is_viewer_in_front: bool,
    /// The process's folder is read only if the session file names none.
    pub folder: Option<String>,
    transcript: Option<Transcript>,
    entry: Option<Entry>,
    has_duplicate: bool,
    children: Vec<u32>,
    progress_hash: u64,
    keys: KeyMap,
    is_command_replaced: bool,
    sign_in: SignIn,
    hotkey: Hotkey,
    has_consent: bool,
    turns: Option<LastTurnReader>,
    last_turn: Option<LastTurn>,
    queued_at: Option<SystemTime>,
    is_confined: bool,
}

/// What decides how much is worth reading.
#[derive(Clone, Copy)]
pub(crate) struct Occasion {
    pub follows_look: bool,
    pub shows_active_link: bool,
    pub is_link_down: bool,
    pub is_stalled: bool,
    pub viewer: Option<ProcessId>,
}

impl SessionFiles {
    pub(crate) fn read(&mut self, claude: &Claude, occasion: Occasion) {
        let loaded = claude.load();
        self.is_torn = matches!(loaded, Loaded::Torn);
        match loaded {
            Loaded::File(file) => self.file = Some(file),
            Loaded::Missing => self.file = None,
            Loaded::Torn => {}
        }
        // The transcript can be huge, and has nothing to add while the screen and the file agree
        // that all is well.
        let has_bridge = self
            .file
            .as_ref()
            .is_some_and(|file| matches!(file.bridge, Bridge::Set(_)));
        if occasion.is_stalled || !(has_bridge && occasion.shows_active_link) {
            self.read_transcript(claude);
        }
        let is_in_trouble = occasion.is_link_down || occasion.is_stalled;
        self.read_last_turn(claude, is_in_trouble || occasion.follows_look);
        self.is_confined |= is_in_trouble && host::is_confined(claude.id.pid);
        self.has_duplicate = occasion.is_link_down && self.finds_duplicate(claude);
        // Every key follows a look, so between looks the owner's setup is read only while something
        // is wrong.
        if occasion.follows_look
            || occasion.is_link_down
            || self.is_command_replaced
            || self.has_failed_turn()
        {
            self.read_setup(claude);
        }
        let may_be_down =
            (has_bridge || occasion.follows_look) && !(has_bridge && occasion.shows_active_link);
        self.hotkey = if occasion.is_link_down || may_be_down {
            Hotkey::load(&claude.config_dir, || self.read_consent(claude, occasion))
        } else {
            Hotkey::Unbound
        };
        self.is_viewer_in_front = occasion
            .viewer
            .and_then(|viewer| viewer.look_up())
            .is_some_and(|viewer| viewer.is_foreground);
        if occasion.is_stalled {
            self.measure_progress(claude);
        }
        let lacks_folder = self.file.as_ref().is_none_or(|file| file.cwd.is_none());
        self.folder = lacks_folder
            .then(|| Some(host::cwd(claude.id.pid)?.to_string_lossy().into_owned()))
            .flatten();
        self.process = claude.id.look_up();
    }

    /// The facts that come from the files.
    pub(crate) fn facts(&self) -> Facts {
        let file = self.file.as_ref();
        Facts {
            // The rewrite may be the start of a turn.
            status: if self.is_torn {
                Some(Status::Busy)
            } else {
                file.and_then(|file| file.status)
            },
            bridge: file.map(|file| file.bridge.clone()),
            entry: self.entry(),
            records_failures: file.is_some_and(SessionFile::records_failures),
            has_duplicate: self.has_duplicate,
            progress_hash: self.progress_hash,
            keys: self.keys.clone(),
            is_command_replaced: self.is_command_replaced,
            sign_in: self.sign_in,
            hotkey: self.hotkey.clone(),
            last_turn: self.last_turn,
            is_confined: self.is_confined,
            has_waiting_message: self
                .queued_at
                .is_some_and(|at| Some(at) >= file.and_then(|file| file.started)),
            ..Facts::default()
        }
    }

    pub(crate) fn has_failed_turn(&self) -> bool {
        self.last_turn.is_some_and(|turn| turn.failure.is_some())
    }

    pub(crate) fn status(&self) -> Option<Status> {
        self.file.as_ref()?.status
    }

    /// A running turn has not halted, and its transcript grows all the time, so it is read only for
    /// a waiting message that a restart would lose.
    fn read_last_turn(&mut self, claude: &Claude, may_restart: bool) {
        let conversation = self
            .file
            .as_ref()
            .and_then(|file| file.conversation.as_deref());
        self.turns
            .take_if(|turns| Some(turns.conversation()) != conversation);
        let is_in_turn = self.status().is_some_and(Status::is_in_turn);
        let age = || {
            session_file::written_at(&claude.config_dir, claude.id.pid)?
                .elapsed()
                .ok()
        };
        self.may_lag = !is_in_turn && age().is_some_and(|age| age < timing::LANDED * 2);
        let turn = conversation
            .filter(|_| !is_in_turn || may_restart)
            .and_then(|conversation| {
                self.turns
                    .get_or_insert_with(|| LastTurnReader::new(conversation))
                    .read(&claude.config_dir)
            });
        self.queued_at = turn.and_then(|turn| turn.queued_at);
        self.last_turn = turn.filter(|_| !is_in_turn);
    }

    /// The preferences can be large, so a yes is read again only before a key.
    fn read_consent(&mut self, claude: &Claude, occasion: Occasion) -> bool {
        if !self.has_consent || (occasion.follows_look && occasion.is_link_down) {
            let preferences = Environment::of(claude.id.pid)
                .and_then(|it| Preferences::load(Preferences::folder(&it)?));
            self.has_consent =
                preferences.is_some_and(|preferences| preferences.remote_dialog_seen);
        }
        self.has_consent
    }

    /// Reads the owner's files that decide what a key would do.
    fn read_setup(&mut self, claude: &Claude) {
        let version = self.file.as_ref().and_then(|file| file.version.as_deref());
        self.keys = KeyMap::load(
            &claude.config_dir,
            &session_file::release(version.unwrap_or_default()),
        );
        let folder = host::cwd(claude.id.pid).unwrap_or_default();
        self.is_command_replaced = own_commands::replacement(&claude.config_dir, &folder).is_some();
        let signed_in_at = session_file::signed_in_at(&claude.config_dir);
        self.sign_in = signed_in_at.map_or(SignIn::NoFile, |time| {
            SignIn::FileChangedAt(clock::moment_of(time))
        });
    }

    fn read_transcript(&mut self, claude: &Claude) {
        let Some(conversation) = self.conversation().map(str::to_owned) else {
            return self.entry = None;
        };
        // `/clear` and `/resume` change the conversation.
        self.transcript
            .take_if(|transcript| transcript.conversation() != conversation);
        self.entry = self
            .transcript
            .get_or_insert_with(|| Transcript::new(&claude.config_dir, &conversation))
            .last_entry();
    }

    /// Only children that were there last time too count, because a status line's come and go all
    /// the time.
    fn measure_progress(&mut self, claude: &Claude) {
        let before = std::mem::replace(&mut self.children, host::children(claude.id.pid));
        let lasting: Vec<&u32> = self
            .children
            .iter()
            .filter(|pid| before.is_empty() || before.contains(pid))
            .collect();
        let progress = (self.transcript.as_ref().map(Transcript::messages), lasting);
        self.progress_hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(progress);
    }

    fn finds_duplicate(&self, claude: &Claude) -> bool {
        let Some(conversation) = self.conversation() else {
            return false;
        };
        session_file::all(&claude.config_dir).any(|(other, file)| {
            other != claude.id
                && matches!(file.bridge, Bridge::Set(_))
                && file.conversation.as_deref() == Some(conversation)
        })
    }

    fn entry(&self) -> Option<(LinkEvent, Option<Moment>)> {
        let entry = self.entry?.unless_inherited(self.file.as_ref()?.started)?;
        Some((entry.event, entry.at.map(clock::moment_of)))
    }

    fn conversation(&self) -> Option<&str> {
        self.file.as_ref()?.conversation.as_deref()
    }
}
