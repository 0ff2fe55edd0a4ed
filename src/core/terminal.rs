//! A session's pane: what was last seen there, and the policy for its link.

use std::time::Duration;

use super::context::Context;
use super::reachability::Need;
use super::{
    Act, Activity, Attention, ContinueMemory, Effect, Hold, Link, LinkPolicy, MessageId, Moment,
    Observation, Occurrence, Outcome, PaneAddress, PaneMemory, Pause, Reason, Refusal, Remembered,
    SendOutcome, SessionId, Status, Summary, Visibility, Vitals, screen_hold,
};
use crate::claude::session_file::{self, SessionFile};
use crate::claude::{Cause, Composer, Hotkey, ServerState, timing};

/// Nothing announces the end of some holds, so we ask this often while one of them is in the way.
const HOLD_POLL: Duration = Duration::from_secs(1);
/// Claude Code's files are read this often while a change in one would let a re-arm go ahead.
const FILE_POLL: Duration = Duration::from_secs(3);
/// A pane with no stream is looked at this often while our keys take effect.
const TYPING_POLL: Duration = Duration::from_millis(100);

pub(super) struct Terminal {
    pub address: PaneAddress,
    pub seen: Box<Observation>,
    pub policy: LinkPolicy,
    reason: Reason,
    /// This is the reason that was last announced.
    announced: Option<Reason>,
    outline: Option<Outline>,
    /// Claude Code has yet to draw anything that we can read, and gets until then.
    blank_until: Option<Moment>,
    /// The journal has heard of the drop that the link is in.
    has_noted_drop: bool,
    /// Who is at the terminal matters now. It is known until then, or with `None` nobody is.
    presence: Option<Option<Moment>>,
    attention: Attention,
    /// The policy has had every observation since then.
    deciding_since: Option<Moment>,
    read_files_at: Option<Moment>,
    look_at: Option<Moment>,
    scan_at: Option<Moment>,
}

/// All that a summary shows of a pane, less what the session file says.
type Outline = (Reason, Link, Option<Hold>, Option<Composer>, [bool; 4]);

/// What the session adds to a decision on its pane.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub is_halted: bool,
    pub continuation: ContinueMemory,
    pub observe_by: Option<Moment>,
    pub session: SessionId,
    pub pause: Option<Pause>,
    /// The pause is stored with the pane unless a record has it.
    pub has_record: bool,
    pub is_restart_pending: bool,
    pub may_type: bool,
}

/// What has just ended in a pane.
#[derive(Default)]
pub(super) struct Endings {
    pub drop: Option<Occurrence>,
    pub recovery: Option<Outcome>,
    pub message: Option<(MessageId, SendOutcome)>,
}

impl Terminal {
    /// A new process inherits the budget of its pane. A launch makes a new pane, so there it
    /// inherits its session's.
    pub(super) fn new(
        session: SessionId,
        address: PaneAddress,
        seen: Box<Observation>,
        context: &Context,
    ) -> Self {
        let memory = context
            .memories
            .recall(seen.server, address.pane)
            .or_else(|| context.memories.recall_session(session))
            .map(|known| match known.memory.link {
                memory if known.process == seen.claude.id => memory,
                memory => memory.for_new_process(),
            });
        let policy = LinkPolicy::new(memory.unwrap_or_default());
        Self {
            address,
            blank_until: seen.started_at.map(|at| at + timing::REACTION),
            has_noted_drop: policy.link().is_down(),
            presence: None,
            seen,
            policy,
            reason: Reason::Held(Hold::Unreadable),
            announced: None,
            outline: None,
            attention: Attention::default(),
            deciding_since: None,
            read_files_at: None,
            look_at: None,
            scan_at: None,
        }
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.seen.facts.pane.is_dead
    }

    pub(super) fn file(&self) -> Option<&SessionFile> {
        self.seen.file.as_ref()
    }

    /// The policy's reason, unless there is something more basic to say.
    pub(super) fn reason(&self) -> Reason {
        match self.reason {
            _ if !self.is_alive() => Reason::Held(Hold::DeadPane),
            Reason::LinkUnknown
                if !self.seen.facts.reading.is_readable() && self.blank_until.is_none() =>
            {
                Reason::Held(Hold::Unreadable)
            }
            reason => reason,
        }
    }

    /// `None` while the pane cannot be seen.
    pub(super) fn decide(&mut self, terms: Terms, context: &mut Context) -> Option<Endings> {
        if self.seen.visibility != Visibility::Read
            || context.servers.error(&self.address.socket).is_some()
        {
            self.deciding_since = None;
            self.policy.lose_sight();
            self.remember(terms, context);
            return None;
        }
        if self.seen.is_server {
            self.follow_server(terms, context);
            return Some(Endings::default());
        }
        let (now, link_before) = (context.now, self.policy.link());
        let facts = &mut self.seen.facts;
        facts.is_fresh &= terms.may_type;
        // A notice that only the executor saw, as during the rest after a fault, has escaped us all
        // the same.
        let deciding_since = *self.deciding_since.get_or_insert(now);
        facts.footer_watched_since = facts
            .footer_watched_since
            .map(|since| since.max(deciding_since));
        facts.pause = terms.pause;
        facts.network = context.network();
        facts.is_restart_pending = terms.is_restart_pending
            || (terms.has_record && self.reason == Reason::Owner(Cause::Disabled));
        let decision = self.policy.decide(facts, now, &context.config.rules);
        self.reason = decision.reason;
        // File events can be lost, so a deadline is met with the files read anew.
        self.blank_until
            .take_if(|until| now >= *until || facts.reading.is_readable());
        let drop = self.take_drop(now);
        let deadlines = [
            decision.wake_at,
            terms.observe_by,
            self.blank_until,
            drop.as_ref().err().copied().flatten(),
        ];
        self.read_files_at = deadlines.into_iter().flatten().min();
        self.plan_polls(terms.may_type, now);
        self.follow_presence(terms.is_halted, context);
        self.remember(terms, context);
        self.attend(context);
        context.has_news |= self.take_news();
        context.has_made_link |= self.has_made_link(link_before, now);
        match decision.act {
            Some(Act::Look) if terms.may_type => self.look_for_keys(context),
            Some(Act::CheckNetwork) => context.check_network(),
            Some(Act::Press(permit)) => {
                let (revision, panes) = (
                    context.memories.saver.force_write(),
                    context.memories.to_stored(),
                );
                context.emit(Effect::StoreAndPress {
                    revision,
                    panes,
                    pane: self.address.clone(),
                    permit,
                });
            }
            Some(Act::Look) | None => {}
        }
        Some(Endings {
            drop: drop.ok(),
            recovery: decision.outcome,
            message: decision.sent,
        })
    }

    /// A server's link policy is never asked, so nothing is typed there.
    fn follow_server(&mut self, terms: Terms, context: &mut Context) {
        let reading = &self.seen.facts.reading;
        self.reason = match reading.server {
            _ if self.seen.facts.pane.is_suspended => Reason::ServerSuspended,
            _ if reading.startup_question.is_some() => Reason::ServerAsking,
            Some(ServerState::Asking) => Reason::ServerAsking,
            Some(ServerState::Connected) => Reason::Connected,
            Some(ServerState::Reconnecting) => Reason::ServerReconnecting,
            None => Reason::Connecting,
        };
        // A worker that is starting, or is killed, changes no file.
        let is_busy = self.seen.facts.status == Some(session_file::Status::Busy);
        self.read_files_at = is_busy.then_some(context.now + FILE_POLL);
        self.follow_presence(self.reason.needs_owner(), context);
        self.remember(terms, context);
        context.has_news |= self.take_news();
    }

    pub(super) fn link(&self) -> Link {
        match self.reason {
            _ if !self.seen.is_server => self.policy.link(),
            Reason::Connected => Link::Active,
            Reason::Connecting => Link::Connecting,
            Reason::ServerReconnecting => Link::Reconnecting {
                since: Moment::ZERO,
            },
            _ => Link::Unknown,
        }
    }

    pub(super) fn look_for_keys(&self, context: &mut Context) {
        context.emit(Effect::Look {
            pane: self.address.clone(),
            for_keys: true,
        });
    }

    /// Why no order to type can be taken now, if none can.
    pub(super) fn refusal(&self, context: &Context) -> Option<Refusal> {
        let error = context
            .servers
            .error(&self.address.socket)
            .or(context.memories.saver.error());
        match error {
            _ if self.seen.is_server => Some(Refusal::Server),
            // The other watcher would not hear of an order that this one took.
            _ if self.seen.facts.pane.has_other_typist => Some(Refusal::Held(Hold::OtherTypist)),
            Some(error) => Some(Refusal::Failed(error.into())),
            None => (self.seen.visibility != Visibility::Read)
                .then_some(Refusal::Held(Hold::Unreadable)),
        }
    }

    pub(crate) fn message_hold(&self, context: &Context) -> Option<Hold> {
        let is_read = self.seen.visibility == Visibility::Read;
        let hold = self
            .policy
            .message_hold(&self.seen.facts, context.now, &context.config.rules);
        if is_read {
            hold
        } else {
            Some(Hold::Unreadable)
        }
    }

    /// What a `rearm` would meet, without giving it.
    pub(super) fn preview_rearm(&self, context: &Context) -> Reason {
        let (mut policy, mut facts) = (self.policy.clone(), self.seen.facts.clone());
        facts.network = context.network();
        policy.force(context.now);
        policy
            .decide(&facts, context.now, &context.config.rules)
            .reason
    }

    pub(super) fn vitals(&self, context: &Context) -> Vitals {
        if self.seen.is_server {
            return Vitals {
                has_dialog: self.reason == Reason::ServerAsking,
                ..Vitals::of_file(self.file(), self.seen.facts.is_fresh)
            };
        }
        self.policy
            .vitals(&self.seen.facts, context.now, &context.config.rules)
    }

    /// The reason, if it is of another kind than the one that was last announced.
    pub(super) fn take_announcement(&mut self) -> Option<Reason> {
        let reason = self.reason();
        self.announced
            .replace(reason)
            .is_none_or(|before| !before.is_like(reason))
            .then_some(reason)
    }

    /// Has even an unchanged reason announced, so that it reaches someone who has just asked.
    pub(super) fn announce_again(&mut self) {
        self.announced = None;
    }

    pub(super) fn next_deadline(&self) -> Option<Moment> {
        [self.read_files_at, self.look_at, self.scan_at]
            .into_iter()
            .flatten()
            .min()
    }

    /// Asks for whatever is due. Each answer is an observation, and so leads to a decision.
    pub(super) fn poll(&mut self, context: &mut Context) {
        let now = context.now;
        let is_due = |timer: &mut Option<Moment>| timer.take_if(|at| now >= *at).is_some();
        if is_due(&mut self.read_files_at) {
            context.emit(Effect::ReadFiles(self.address.clone()));
        }
        if is_due(&mut self.look_at) {
            context.emit(Effect::Look {
                pane: self.address.clone(),
                for_keys: false,
            });
        }
        if is_due(&mut self.scan_at) {
            context.emit(Effect::Scan(self.address.socket.clone()));
        }
    }

    pub(super) fn network_need(&self, is_network_down: bool) -> Option<Need> {
        let is_reconnecting = matches!(self.policy.link(), Link::Reconnecting { .. });
        match self.reason() {
            Reason::Held(Hold::DeadPane) => None,
            Reason::Offline if !self.policy.link().is_up() => Some(Need::Urgent),
            Reason::WindDown { .. } | Reason::ServiceDown { .. } => Some(Need::Urgent),
            Reason::GaveUp { .. } => Some(Need::Routine),
            _ => (is_network_down || is_reconnecting || self.policy.is_stalled())
                .then_some(Need::Routine),
        }
    }

    pub(super) fn summary(&self, id: SessionId, name: &str, context: &Context) -> Summary {
        let (facts, reason) = (&self.seen.facts, self.reason());
        let file_status = self.file().and_then(|file| file.status);
        let is_known = facts.reading.is_readable() || file_status.is_some();
        let mut summary = Summary {
            next_at: reason.until(),
            pane: Some(self.address.clone()),
            tmux_session: Some(self.seen.tmux_session.clone()),
            pid: Some(self.seen.claude.id.pid),
            file: self.seen.file.clone(),
            folder: self.seen.folder.clone(),
            link: self.link(),
            attempts: self.policy.attempts(),
            is_stalled: self.policy.is_stalled(),
            activity: is_known.then(|| Activity::of(&facts.reading, file_status)),
            reading: facts.reading,
            hold: self
                .policy
                .would_hold(facts, context.now, &context.config.rules)
                .filter(|_| !self.seen.is_server)
                .filter(|_| self.blank_until.is_none() || matches!(reason, Reason::Held(_))),
            hotkey: facts.hotkey.clone(),
            attended_until: self
                .policy
                .attended_until(facts, context.now, &context.config.rules),
            ..Summary::bare(id, name, Status::Link(reason))
        };
        if !self.is_alive() {
            // A dead pane keeps its last frame, indicator and all.
            summary.link = Link::Unknown;
            summary.activity = Some(Activity::Down);
            summary.reading.composer = None;
        }
        // What stops every key matters more than what the policy would like to do.
        let store_error = context
            .memories
            .saver
            .error()
            .filter(|_| summary.status.action() != super::Action::None);
        if let Some(error) = context.servers.error(&self.address.socket) {
            summary.overrule(Status::TmuxError(error.into()));
        } else if self.seen.visibility == Visibility::Fault {
            summary.overrule(Status::Fault);
        } else if let Some(error) = store_error {
            summary.overrule(Status::CannotStorePanes(error.into()));
        }
        summary
    }

    fn remember(&self, terms: Terms, context: &mut Context) {
        context.memories.remember(Remembered {
            server: self.seen.server,
            pane: self.address.pane,
            process: self.seen.claude.id,
            session: Some(terms.session),
            memory: PaneMemory {
                link: self.policy.memory(),
                pause: terms.pause.filter(|_| !terms.has_record),
                continuation: if terms.has_record {
                    ContinueMemory::default()
                } else {
                    terms.continuation
                },
            },
        });
    }

    /// Succeeds once for each drop. Its notice can come a moment after it, so until then this gives
    /// when to ask again.
    fn take_drop(&mut self, now: Moment) -> Result<Occurrence, Option<Moment>> {
        let cause = match self.policy.link() {
            Link::Failed { .. } | Link::Lost { .. } if self.has_noted_drop || !self.is_alive() => {
                return Err(None);
            }
            Link::Failed {
                cause: Cause::NotStated,
                since,
                ..
            } if now < since + timing::LANDED => {
                return Err(Some(since + timing::LANDED));
            }
            Link::Failed { cause, .. } => Some(cause),
            Link::Lost { .. } => None,
            link => {
                self.has_noted_drop &= link != Link::Active;
                return Err(None);
            }
        };
        self.has_noted_drop = true;
        Ok(Occurrence::Dropped(cause))
    }

    /// Only a look shows who is at the terminal. One is made when that begins to matter, and when
    /// they may have left.
    fn follow_presence(&mut self, is_halted: bool, context: &Context) {
        let (facts, now) = (&self.seen.facts, context.now);
        let is_stuck = matches!(self.reason, Reason::MessageBlocked)
            || matches!(self.reason, Reason::Held(hold) if !hold.is_passing());
        let is_at_question = facts.reading.dialog.is_some() && self.file().is_none();
        let matters =
            context.is_unattended() && self.is_alive() && (is_stuck || is_halted || is_at_question);
        let until = self
            .policy
            .attended_until(facts, now, &context.config.rules);
        let look_at = match std::mem::replace(&mut self.presence, matters.then_some(until)) {
            _ if !matters => None,
            None => Some(now),
            Some(_) => until,
        };
        self.look_at = self.look_at.into_iter().chain(look_at).min();
    }

    /// Plans to ask again for what no stream and no file event would bring.
    fn plan_polls(&mut self, may_type: bool, now: Moment) {
        let facts = &self.seen.facts;
        let is_blocked_by_tmux =
            facts.pane.is_in_mode || facts.pane.is_input_off || !facts.is_foreground;
        let is_awaited = self.policy.has_messages() || facts.is_restart_pending;
        // Only the transcript shows a message that comes while a menu is open.
        let is_in_menu = facts.status == Some(session_file::Status::Waiting { on_panel: true });
        if is_in_menu || facts.hotkey == Hotkey::JustBound {
            self.read_files_at = self
                .read_files_at
                .into_iter()
                .chain([now + FILE_POLL])
                .min();
        }
        match (self.reason, self.seen.is_streamed) {
            _ if !self.is_alive() => {}
            (_, false) if is_awaited => self.look_at = Some(now + TYPING_POLL * 2),
            (_, true) if is_awaited && is_blocked_by_tmux => self.scan_at = Some(now + HOLD_POLL),
            (Reason::Recovering(_), false) if may_type => self.look_at = Some(now + TYPING_POLL),
            (Reason::Held(_), false) => self.look_at = Some(now + HOLD_POLL),
            (
                Reason::Held(
                    Hold::CopyMode | Hold::InputOff | Hold::NotForeground | Hold::OtherTypist,
                ),
                true,
            ) => {
                self.scan_at = Some(now + HOLD_POLL);
            }
            (
                Reason::Owner(Cause::Login)
                | Reason::Held(Hold::CommandReplaced | Hold::KeyBindings),
                _,
            ) => {
                self.read_files_at = self
                    .read_files_at
                    .into_iter()
                    .chain([now + FILE_POLL])
                    .min();
            }
            _ => {}
        }
    }

    fn attend(&mut self, context: &mut Context) {
        let attention = Attention {
            is_link_down: self.policy.link().is_down(),
            is_stalled: self.policy.is_stalled(),
            is_typing: matches!(self.reason, Reason::Recovering(_) | Reason::ClosingMenu)
                || self.policy.has_messages(),
        };
        if std::mem::replace(&mut self.attention, attention) != attention {
            context.emit(Effect::Attend(self.address.clone(), attention));
        }
    }

    fn take_news(&mut self) -> bool {
        let reading = &self.seen.facts.reading;
        let shown = [
            reading.work.is_some(),
            reading.dialog.is_some(),
            reading.usage_limit.is_some(),
            self.seen.facts.has_waiting_message,
        ];
        let outline = Some((
            self.reason(),
            self.policy.link(),
            screen_hold(reading),
            reading.composer(),
            shown,
        ));
        std::mem::replace(&mut self.outline, outline) != outline
    }

    /// Whether it has just connected. A link that was up when we first looked may be hours old.
    fn has_made_link(&self, before: Link, now: Moment) -> bool {
        let started = self.file().and_then(|file| file.started);
        let is_new =
            || started.is_some_and(|at| self.seen.facts.wall_time(now - timing::START) < at);
        self.policy.link() == Link::Active
            && before != Link::Active
            && (before != Link::Unknown || is_new())
    }
}
