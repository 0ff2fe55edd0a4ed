//! One session as the policy sees it. Every key that arrives is checked against the gate's rules.

use std::time::Duration;

use panekeep::claude::session_file::{Bridge, Status};
use panekeep::claude::{
    Cause, Choice, Composer, Dialog, Found, Indicator, Keys, LinkEvent, Panel, PanelKind, Reading, Work,
};
use panekeep::policy::{Act, Delivery, Facts, Moment, Network, Outcome, PaneFacts, Reason, Rules, Session};

pub const WIND_DOWN: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    NeverOn,
    Up,
    Reconnecting,
    Failed(Cause, Moment),
    /// Gone, with no notice.
    Lost,
    Off {
        by_owner: bool,
        at: Moment,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Turn,
    /// Only the session file shows it.
    HiddenTurn,
    Agent,
    Permission,
    CopyMode,
    InputOff,
    Dead,
    Suspended,
    ScrolledBack,
    Unreadable,
}

pub struct World {
    pub now: Moment,
    pub rules: Rules,
    pub policy: Session,
    pub link: Link,
    pub composer: Composer,
    pub panel: Option<Panel>,
    pub obstacles: Vec<Obstacle>,
    pub last_key: Option<Moment>,
    pub has_files: bool,
    pub records_failures: bool,
    pub footer_watched_since: Option<Moment>,
    pub has_twin: bool,
    pub shows_indicator: bool,
    pub is_online: bool,
    pub network: Network,
    pub needs_consent: bool,
    pub is_vim_normal: bool,
    /// What the next connection fails with, if it does.
    pub refusal: Option<Cause>,
    /// So many keys are refused by tmux's guard.
    pub withholds: u32,
    /// Happens just after our next paste.
    pub surprise: Option<Obstacle>,
    pub is_insisting: bool,
    pub text_is_ours: bool,
    pub panel_is_ours: bool,
    pub reason: Reason,
    pub keys: Vec<Keys>,
    pub outcomes: Vec<Outcome>,
    /// When each recovery that the owner did not ask for first pressed Enter.
    pub attempts: Vec<Moment>,
    is_counted: bool,
}

fn found<T>(value: T) -> Found<T> {
    Found { value, row: 0 }
}

impl World {
    pub fn new(link: Link) -> Self {
        let now = Moment::ZERO + Duration::from_secs(1000);
        Self {
            now,
            rules: Rules::default(),
            policy: Session::default(),
            link,
            composer: Composer::Empty,
            panel: None,
            obstacles: Vec::new(),
            last_key: None,
            has_files: true,
            records_failures: true,
            footer_watched_since: None,
            has_twin: false,
            shows_indicator: true,
            is_online: true,
            network: Network::default(),
            needs_consent: false,
            is_vim_normal: false,
            refusal: None,
            withholds: 0,
            surprise: None,
            is_insisting: false,
            text_is_ours: false,
            panel_is_ours: false,
            reason: Reason::LinkUnknown,
            keys: Vec::new(),
            outcomes: Vec::new(),
            attempts: Vec::new(),
            is_counted: false,
        }
    }

    pub fn fail(&mut self, cause: Cause) {
        self.link = Link::Failed(cause, self.now);
    }

    pub fn insist(&mut self) {
        self.policy.insist(self.now);
        self.is_insisting = true;
    }

    /// Only what was stored survives.
    pub fn restart_watcher(&mut self) {
        self.policy =
            Session::new(serde_json::from_str(&serde_json::to_string(&self.policy.memory()).unwrap()).unwrap());
        self.is_insisting = false;
    }

    pub fn run_secs(&mut self, seconds: u64) {
        self.run(Duration::from_secs(seconds));
    }

    /// Decides only when the watcher would: at a deadline, or when something has changed.
    pub fn run(&mut self, duration: Duration) {
        let (end, mut is_fresh) = (self.now + duration, false);
        self.network.handle_check(self.is_online, self.now, &self.rules);
        for _ in 0..10_000 {
            let decision = self.policy.decide(&self.facts(is_fresh), self.now, &self.rules);
            self.reason = decision.reason;
            if let Some(outcome) = decision.outcome {
                self.outcomes.push(outcome);
                self.is_insisting = false;
                self.is_counted &= matches!(outcome, Outcome::Refused(_));
            }
            let was_fresh = std::mem::replace(&mut is_fresh, decision.act == Some(Act::Look));
            match decision.act {
                Some(Act::CheckNetwork) => self.network.handle_check(self.is_online, self.now, &self.rules),
                Some(Act::Look) => assert!(!was_fresh, "looked twice for nothing"),
                Some(Act::Press(permit)) => {
                    assert!(was_fresh, "typed without looking");
                    self.deliver(permit.keys());
                }
                None => {
                    let release = if let Link::Failed(_, at) = self.link { Some(at + WIND_DOWN) } else { None };
                    match decision.wake_at.into_iter().chain(release.filter(|&at| at > self.now)).min() {
                        Some(at) if at <= end => self.now = at.max(self.now),
                        _ => return self.now = end,
                    }
                }
            }
        }
        panic!("the policy spins: {:?}", self.reason);
    }

    fn has(&self, obstacle: Obstacle) -> bool {
        self.obstacles.contains(&obstacle)
    }

    fn is_winding_down(&self) -> bool {
        matches!(self.link, Link::Failed(_, at) if self.now < at + WIND_DOWN)
    }

    fn facts(&self, is_fresh: bool) -> Facts {
        let (indicator, event, at) = match self.link {
            Link::NeverOn => (None, None, None),
            Link::Up => (Some(Indicator::Active), Some(LinkEvent::Connected), None),
            Link::Reconnecting => (Some(Indicator::Reconnecting), Some(LinkEvent::Connected), None),
            Link::Failed(cause, at) => (Some(Indicator::Failed), Some(LinkEvent::Failed(cause)), Some(at)),
            Link::Lost => (None, Some(LinkEvent::Connected), None),
            Link::Off { at, .. } => (None, Some(LinkEvent::TurnedOff), Some(at)),
        };
        let bridge = match self.link {
            Link::NeverOn => Bridge::Unstated,
            Link::Up | Link::Reconnecting => Bridge::Set("id".into()),
            _ if self.is_winding_down() => Bridge::Set("id".into()),
            _ => Bridge::Cleared,
        };
        let shows_composer = self.panel.is_none();
        let reading = Reading {
            composer: shows_composer.then_some(found(self.composer)),
            work: [(Obstacle::Turn, Work::Turn), (Obstacle::Agent, Work::BackgroundAgent)]
                .into_iter()
                .find_map(|(obstacle, work)| (shows_composer && self.has(obstacle)).then_some(found(work))),
            dialog: self
                .has(Obstacle::Permission)
                .then_some(Dialog::Other)
                .or(self.panel.map(Dialog::Panel))
                .map(found),
            indicator: indicator.filter(|_| shows_composer && self.shows_indicator).map(found),
            last_link_event: event
                .map(|event| found(if event == LinkEvent::Connected { LinkEvent::Commanded } else { event })),
            scrolled_back: self.has(Obstacle::ScrolledBack).then_some(0),
            ..Reading::default()
        };
        let status = match self.panel {
            _ if self.has(Obstacle::Permission) => Status::Waiting { on_panel: false },
            _ if self.has(Obstacle::Turn) || self.has(Obstacle::HiddenTurn) => Status::Busy,
            Some(_) => Status::Waiting { on_panel: true },
            None => Status::Idle,
        };
        Facts {
            reading: if self.has(Obstacle::Unreadable) { Reading::default() } else { reading },
            pane: PaneFacts {
                is_dead: self.has(Obstacle::Dead),
                is_in_mode: self.has(Obstacle::CopyMode),
                is_input_off: self.has(Obstacle::InputOff),
                last_key: self.last_key,
            },
            is_foreground: !self.has(Obstacle::Suspended),
            is_fresh,
            status: self.has_files.then_some(status),
            bridge: self.has_files.then_some(bridge),
            entry: event.filter(|_| self.has_files).map(|event| (event, at)),
            records_failures: self.records_failures,
            footer_watched_since: self.footer_watched_since,
            has_twin: self.has_twin,
            progress_hash: 0,
            network: self.network,
        }
    }

    fn deliver(&mut self, keys: Keys) {
        self.check(keys);
        if keys == Keys::Enter && !std::mem::replace(&mut self.is_counted, true) && !self.is_insisting {
            self.attempts.push(self.now);
        }
        if self.withholds > 0 {
            self.withholds -= 1;
            return self.policy.handle_delivery(Delivery::Withheld, self.now);
        }
        self.keys.push(keys);
        self.react(keys);
        self.policy.handle_delivery(Delivery::Sent, self.now);
    }

    fn check(&self, keys: Keys) {
        use Obstacle::*;
        let is_erasing = matches!(keys, Keys::Backspaces | Keys::Deletes);
        for &obstacle in &self.obstacles {
            let is_harmless = match obstacle {
                Turn | HiddenTurn => {
                    is_erasing || (!self.has_files && (obstacle == HiddenTurn || self.panel.is_some()))
                }
                Agent | ScrolledBack => is_erasing || self.panel.is_some(),
                Permission => is_erasing,
                CopyMode | InputOff | Dead | Suspended | Unreadable => false,
            };
            assert!(is_harmless, "{keys:?} during {obstacle:?}");
        }
        assert!(self.last_key.is_none_or(|at| self.now >= at + self.rules.quiet), "{keys:?} just after a person's key");
        let holds_our_text = self.text_is_ours && matches!(self.composer, Composer::Command { .. });
        match (keys, self.panel) {
            (Keys::Enter | Keys::Up, Some(_)) => assert!(self.panel_is_ours, "{keys:?} in a person's panel"),
            (Keys::Command, None) => assert_eq!(self.composer, Composer::Empty),
            (Keys::Enter | Keys::Backspaces | Keys::Deletes, None) => {
                assert!(holds_our_text, "{keys:?} on {:?}", self.composer)
            }
            _ => panic!("{keys:?} with {:?}", self.panel),
        }
        let connects = keys == Keys::Enter && self.panel.is_none_or(|panel| panel.focus == Choice::Enable);
        if (connects || keys == Keys::Command) && !self.is_insisting {
            use Cause::*;
            assert!(self.is_online || keys != Keys::Command, "a re-arm was spent on a dead network");
            let is_forbidden = match self.link {
                Link::NeverOn | Link::Off { by_owner: true, .. } => true,
                Link::Failed(cause, _) => !matches!(cause, Network | Server | Unverified | Advised),
                _ => false,
            };
            assert!(!is_forbidden && !self.policy.is_paused(), "{keys:?} against the owner, on {:?}", self.link);
        }
    }

    pub fn open_panel(&mut self, is_ours: bool) {
        let (kind, focus) = match self.link {
            Link::Up | Link::Reconnecting => (PanelKind::Status, Choice::Continue),
            _ if self.is_winding_down() => (PanelKind::NotConnected, Choice::Continue),
            _ => (PanelKind::Consent, Choice::Enable),
        };
        (self.panel, self.panel_is_ours) = (Some(Panel { kind, focus }), is_ours);
    }

    fn connect(&mut self) {
        self.link = self.refusal.map_or(Link::Up, |cause| Link::Failed(cause, self.now));
    }

    fn react(&mut self, keys: Keys) {
        match (keys, self.panel.take()) {
            (Keys::Command, _) => {
                (self.composer, self.text_is_ours) = (Composer::Command { cursor_at_end: true }, true);
                self.obstacles.extend(self.surprise.take());
            }
            (Keys::Backspaces, _) if self.is_vim_normal => self.composer = Composer::Command { cursor_at_end: false },
            (Keys::Backspaces | Keys::Deletes, _) => self.composer = Composer::Empty,
            (Keys::Enter, None) => {
                self.composer = Composer::Empty;
                let has_link = matches!(self.link, Link::Up | Link::Reconnecting) || self.is_winding_down();
                if has_link || self.needs_consent { self.open_panel(true) } else { self.connect() }
            }
            (Keys::Enter, Some(panel)) if panel.focus == Choice::Enable => {
                self.needs_consent = false;
                self.connect();
            }
            (Keys::Enter, Some(panel)) if panel.focus == Choice::Disconnect => {
                assert_eq!(panel.kind, PanelKind::Status, "this Disconnect can archive the session for good");
                self.link = Link::Off { by_owner: false, at: self.now };
            }
            (Keys::Enter, Some(_)) => {}
            (_, panel) => {
                self.panel = panel.map(|Panel { kind, focus }| {
                    let focus = match focus {
                        Choice::Enable => Choice::NeverMind,
                        Choice::NeverMind => Choice::Enable,
                        Choice::Continue if self.link == Link::Up => Choice::QrCode,
                        Choice::Continue | Choice::QrCode => Choice::Disconnect,
                        _ => Choice::Continue,
                    };
                    Panel { kind, focus }
                });
            }
        }
    }
}
