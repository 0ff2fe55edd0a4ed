//! The steps of one recovery. Each key is followed by a reading of what it did, and none is ever
//! repeated blind.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::tracker::is_witnessed_down;
use crate::claude::session_file::Bridge;
use crate::claude::timing::{CONNECTION, KEY_GAP, LANDED, PANEL_WARM_UP, REACTION, SETTLE};
use crate::claude::{Choice, Composer, Keys, Panel, PanelKind, Reading};
use crate::core::typing::{Entry, Gate, Progress, Text};
use crate::core::{Hold, Link, Moment, Permit, Rules};

/// This is well inside a wind-down, during which the command only opens a panel.
const BLIND: Duration = Duration::from_secs(5);
/// A watcher that has been away this long cannot know whose a panel is.
const FORGOTTEN: Duration = Duration::from_secs(120);
const MAX_PASTES: u8 = 3;
const MAX_PANEL_KEYS: u8 = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Rearm,
    /// Disconnect through the panel, and then re-arm.
    Cycle,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Recovered,
    /// The command ran and no failure followed, but no witness can show the link.
    Unconfirmed,
    Failed,
    /// It was no longer wanted, or a person took over.
    Abandoned,
    /// The owner asked for it, and the gate said no.
    Refused(Hold),
    /// The list of commands showed that Claude Code's own would not run, so the text was erased.
    CommandReplaced,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Step {
    Ready,
    Pasted {
        echoed: bool,
    },
    Erasing {
        forwards: bool,
    },
    Submitted,
    /// The composer may hold a draft and a turn may be running, so no further key follows.
    Hotkey,
    Navigating,
    Enabled,
    Disconnected,
    /// `had_bridge`: the session file will mark the end of the wind-down.
    Dismissed {
        had_bridge: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Recovery {
    pub goal: Goal,
    /// The budget has paid for this one.
    pub is_charged: bool,
    step: Step,
    last_key_at: Moment,
    pastes: u8,
    panel_keys: u8,
    /// This starts again at each paste.
    #[serde(default)]
    erasures: u8,
    /// The list of commands did not offer Claude Code's own for the text that was last pasted.
    #[serde(default)]
    is_replaced: bool,
    /// The panel as it stood at our last key. Not stored, as a later watcher cannot know that the
    /// key was sent.
    #[serde(skip)]
    pressed_in: Option<Panel>,
    #[serde(skip)]
    panel_seen_at: Option<Moment>,
    /// The row of the panel that our keys have been making for.
    #[serde(skip)]
    target: Option<Choice>,
}

pub(super) enum Next {
    Press(Result<Permit, Hold>),
    Look,
    Wait(Moment),
    WindDown(Moment),
    Finish(Outcome),
}

pub(super) struct Situation<'a> {
    pub gate: Gate<'a>,
    pub link: Link,
    /// `None` when all that is left to do is to tidy up.
    pub wanted: Option<Goal>,
    pub rules: &'a Rules,
}

impl Outcome {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Recovered | Self::Unconfirmed)
    }
}

impl Recovery {
    pub(super) fn new(goal: Goal, now: Moment) -> Self {
        Self {
            goal,
            is_charged: false,
            step: Step::Ready,
            last_key_at: now - KEY_GAP,
            pastes: 0,
            panel_keys: 0,
            erasures: 0,
            is_replaced: false,
            pressed_in: None,
            panel_seen_at: None,
            target: None,
        }
    }

    pub(super) fn has_typed(&self) -> bool {
        self.pastes > 0
    }

    /// Nothing of ours is on screen or on its way there.
    pub(super) fn is_at_rest(&self) -> bool {
        self.step == Step::Ready
    }

    /// Its last key has had Claude Code try to connect.
    pub(super) fn has_tried_to_connect(&self) -> bool {
        matches!(self.step, Step::Submitted | Step::Hotkey | Step::Enabled)
    }

    /// Whether what the screen shows can have been left there by us.
    pub(super) fn may_have_left(&self, reading: &Reading) -> bool {
        match self.step {
            Step::Hotkey => reading.panel().is_some(),
            _ => reading
                .composer()
                .is_none_or(|composer| matches!(composer, Composer::Command { .. })),
        }
    }

    pub(super) fn is_disconnecting(&self) -> bool {
        self.step == Step::Disconnected
    }

    /// Its last key was Enter in a panel, other than on Disconnect.
    pub(super) fn has_chosen(&self) -> bool {
        matches!(self.step, Step::Enabled | Step::Dismissed { .. })
    }

    /// Once the composer is back, the next panel may be a person's.
    pub(super) fn observe(&mut self, reading: &Reading) {
        self.panel_seen_at.take_if(|_| reading.composer.is_some());
    }

    /// So may a panel that has been out of sight.
    pub(super) fn lose_sight(&mut self) {
        self.panel_seen_at = None;
    }

    pub(super) fn next(&mut self, at: &Situation) -> Next {
        let reading = &at.gate.facts.reading;
        if let Some(wait) = self.wait(KEY_GAP, at) {
            return wait;
        }
        match (
            self.step,
            reading.panel().filter(|panel| panel.kind.is_of_link()),
        ) {
            (Step::Ready, _) => self.when_ready(at),
            (Step::Pasted { echoed }, _) => self.read_back(echoed, at),
            (Step::Hotkey, Some(_)) => self.wait_or_fail(at),
            (Step::Hotkey, None) => self.confirm(at),
            // Our text or our panel may still be there, out of sight. The gate says why.
            (_, None) if !reading.is_readable() => self
                .wait(REACTION, at)
                .unwrap_or_else(|| Next::Press(at.gate.erase())),
            (Step::Submitted | Step::Erasing { .. }, None)
                if reading.composer() == Some(Composer::Unfocused { empty: false }) =>
            {
                self.wait(SETTLE, at)
                    .unwrap_or_else(|| Next::Press(at.gate.erase()))
            }
            (Step::Erasing { forwards }, _) => {
                self.follow(self.entry(at).check_erased(forwards), at)
            }
            (_, Some(panel)) => self.in_panel(panel, at),
            // Between two frames, or under a dialog that is not ours.
            (_, None) if reading.composer.is_none() && at.link != Link::Active => {
                self.wait_or_fail(at)
            }
            (Step::Submitted | Step::Enabled, None) => self.confirm(at),
            (Step::Navigating, None) => self
                .wait(SETTLE, at)
                .unwrap_or(Next::Finish(Outcome::Abandoned)),
            (Step::Disconnected, None) if at.link == Link::Cycled => {
                (self.goal, self.pastes) = (Goal::Rearm, 1);
                self.restart(at)
            }
            (Step::Disconnected, None) => self.wait_or_fail(at),
            (Step::Dismissed { had_bridge }, None) => {
                let is_released = had_bridge && at.gate.facts.bridge == Some(Bridge::Cleared);
                let until = self.last_key_at + at.rules.wind_down;
                match at.link {
                    Link::Failed { .. } if is_released || at.gate.now >= until => self.restart(at),
                    Link::Failed { .. } => Next::WindDown(until),
                    _ => Next::Finish(Outcome::Abandoned),
                }
            }
        }
    }

    /// Moves on as if the keys have been sent, so that the step can be stored before they are.
    pub(super) fn press(&mut self, keys: Keys, at: &Situation) {
        let facts = at.gate.facts;
        self.last_key_at = at.gate.now;
        self.pressed_in = facts.reading.panel();
        self.panel_keys += u8::from(self.pressed_in.is_some());
        self.step = match (keys, self.pressed_in.map(|panel| panel.focus)) {
            (Keys::Command, _) => {
                (self.pastes, self.erasures) = (self.pastes + 1, 0);
                Step::Pasted { echoed: false }
            }
            (Keys::Hotkey, _) => {
                (self.pastes, self.goal) = (self.pastes + 1, Goal::Rearm);
                Step::Hotkey
            }
            (Keys::Backspaces | Keys::Deletes, _) => {
                self.erasures += 1;
                Step::Erasing {
                    forwards: keys == Keys::Deletes,
                }
            }
            (Keys::Enter, None) => {
                self.goal = at.wanted.unwrap_or(self.goal);
                Step::Submitted
            }
            (Keys::Enter, Some(Choice::Enable)) => Step::Enabled,
            (Keys::Enter, Some(Choice::Disconnect)) => Step::Disconnected,
            (Keys::Enter, Some(_)) => Step::Dismissed {
                had_bridge: matches!(facts.bridge, Some(Bridge::Set(_))),
            },
            _ => Step::Navigating,
        };
    }

    /// tmux has not said whether the last key was sent, which leaves us where a later watcher would
    /// be.
    pub(super) fn doubt_last_key(&mut self) {
        self.pressed_in = None;
    }

    fn when_ready(&self, at: &Situation) -> Next {
        match at.wanted {
            None => Next::Finish(Outcome::Abandoned),
            Some(_) if self.is_replaced => Next::Finish(Outcome::CommandReplaced),
            Some(_) if self.pastes >= MAX_PASTES => Next::Finish(Outcome::Failed),
            // On a link that may be up, the hotkey could open a panel that no key may then close.
            Some(Goal::Rearm) if at.link != Link::Unknown && is_witnessed_down(at.gate.facts) => {
                Next::Press(at.gate.rearm())
            }
            Some(_) => Next::Press(at.gate.paste()),
        }
    }

    fn entry<'a>(&self, at: &'a Situation) -> Entry<'a> {
        Entry {
            gate: &at.gate,
            text: Text::Command,
            last_key_at: self.last_key_at,
            erasures: self.erasures,
        }
    }

    fn read_back(&mut self, echoed: bool, at: &Situation) -> Next {
        let entry = self.entry(at);
        self.step = Step::Pasted {
            echoed: echoed || entry.is_shown(),
        };
        // Our text covers the footer. Once a wind-down could have passed unseen, uncover it before
        // going on.
        let is_blind = !at.gate.facts.records_failures && at.gate.now > self.last_key_at + BLIND;
        self.follow(
            entry.read_back(echoed, at.wanted.is_some() && !is_blind),
            at,
        )
    }

    fn follow(&mut self, progress: Progress, at: &Situation) -> Next {
        match progress {
            Progress::Press(permit) => Next::Press(permit),
            Progress::Wait(until) => Next::Wait(until),
            Progress::Rejected(_) => {
                self.is_replaced = true;
                Next::Press(at.gate.erase())
            }
            Progress::Gone => self.restart(at),
            // The gate refuses, and so says why the text is out of reach.
            Progress::Hidden => Next::Press(at.gate.erase()),
            Progress::Stuck => Next::Finish(Outcome::Failed),
        }
    }

    fn in_panel(&mut self, panel: Panel, at: &Situation) -> Next {
        let is_another = self.pressed_in.is_some_and(|before| {
            (before.kind == PanelKind::Consent) != (panel.kind == PanelKind::Consent)
        });
        if self.panel_seen_at.is_none() || is_another {
            // A panel is ours if nothing but our Enter can have opened it. It then stays ours while
            // we see it open.
            let (facts, age) = (at.gate.facts, at.gate.now.since(self.last_key_at));
            let is_too_soon_for_a_person = self.step == Step::Submitted
                && at.wanted.is_some()
                && panel.kind == PanelKind::Consent
                && age < LANDED;
            let person_has_typed = at.gate.last_key.is_some_and(|key| key > self.last_key_at);
            if age > FORGOTTEN || (person_has_typed && !is_too_soon_for_a_person) {
                return Next::Finish(Outcome::Abandoned);
            }
            if !facts.is_fresh {
                return Next::Look;
            }
        }
        if self.step == Step::Submitted {
            self.step = Step::Navigating;
        }
        let target = match (panel.kind, at.wanted) {
            (PanelKind::Consent, Some(_)) => Choice::Enable,
            (PanelKind::Consent, None) => Choice::NeverMind,
            (PanelKind::Status, Some(Goal::Cycle)) if self.goal == Goal::Cycle => {
                Choice::Disconnect
            }
            _ => Choice::Continue,
        };
        // The limit is for keys that lead nowhere. Those for another row count only as having been
        // sent.
        if self.target.replace(target).is_some_and(|old| old != target) {
            self.panel_keys = self.panel_keys.min(1);
        }
        if self.panel_keys >= MAX_PANEL_KEYS {
            return Next::Finish(Outcome::Failed);
        }
        let warm_at = *self.panel_seen_at.get_or_insert(at.gate.now) + PANEL_WARM_UP;
        let press = |enter| Next::Press(at.gate.panel_key(enter));
        match self.pressed_in {
            // Enter was ignored, or is still on its way. A second one could land in the composer
            // and submit a suggestion, so first see the focus move.
            _ if self.step != Step::Navigating => {
                self.wait(LANDED, at).unwrap_or_else(|| press(false))
            }
            Some(before) if before == panel => self.wait_or_fail(at),
            None if self.panel_keys > 0 => self.wait(LANDED, at).unwrap_or_else(|| press(false)),
            _ if at.gate.now < warm_at => Next::Wait(warm_at),
            _ => press(panel.focus == target),
        }
    }

    fn confirm(&mut self, at: &Situation) -> Next {
        let reading = &at.gate.facts.reading;
        if matches!(reading.composer(), Some(Composer::Command { .. }))
            && self.step == Step::Submitted
        {
            // Enter did not take. A second one could land anywhere, so start again from an empty
            // composer.
            return self
                .wait(REACTION, at)
                .unwrap_or_else(|| Next::Press(at.gate.erase()));
        }
        let (patience, outcome) = match at.link {
            Link::Active if self.goal == Goal::Rearm || self.step == Step::Enabled => {
                (SETTLE, Outcome::Recovered)
            }
            Link::Connecting => (CONNECTION, Outcome::Unconfirmed),
            _ if !is_witnessed_down(at.gate.facts) => (REACTION, Outcome::Unconfirmed),
            Link::Failed { .. } if reading.notice.is_some() => (LANDED, Outcome::Failed),
            _ => (REACTION, Outcome::Failed),
        };
        self.wait(patience, at).unwrap_or(Next::Finish(outcome))
    }

    fn restart(&mut self, at: &Situation) -> Next {
        (self.step, self.panel_keys) = (Step::Ready, 0);
        // What is wanted may depend on the step that we have just left.
        Next::Wait(at.gate.now)
    }

    fn wait(&self, after_last_key: Duration, at: &Situation) -> Option<Next> {
        Some(self.last_key_at + after_last_key)
            .filter(|&until| at.gate.now < until)
            .map(Next::Wait)
    }

    fn wait_or_fail(&self, at: &Situation) -> Next {
        self.wait(REACTION, at)
            .unwrap_or(Next::Finish(Outcome::Failed))
    }
}
