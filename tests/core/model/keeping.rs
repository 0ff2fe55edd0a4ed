//! Drives a `RevivalPolicy` as `src/watcher/keep` does.

use panekeep::core::{Evidence, Hold, Lifecycle, Moment, Obstacle, Order, Phase, RevivalPolicy, RevivalState, Vitals};

use super::claude::{Actor, Link};
use super::process::Death;
use super::watcher::through_json;
use super::world::{Event, Input, World};
use super::{Ms, SECOND, moment, ms};

#[derive(Clone)]
pub struct Record {
    life: Lifecycle,
    process: Option<u32>,
    boot: u32,
}

pub struct Kept {
    pub keeper: RevivalPolicy,
    pub keeping: RevivalState,
    pub process: Option<u32>,
    boot: u32,
    exit_seen_at: Option<Ms>,
}

impl World {
    pub fn keep(&mut self, is_own_server: bool, restarts_always: bool) {
        self.note(format_args!("kept: own server {is_own_server}, always {restarts_always}"));
        let life = Lifecycle::new(Phase::Running, restarts_always);
        self.stored_record = Some(Record { life, process: Some(self.claude.id), boot: self.boot });
        (self.watcher.kept, self.is_own_server) = (self.load_record(), is_own_server);
        (self.ledger.kept.restarts_always, self.ledger.kept.is_on_record) = (restarts_always, true);
    }

    pub fn is_kept(&self) -> bool {
        self.stored_record.is_some()
    }

    pub(super) fn load_record(&self) -> Option<Kept> {
        let &Record { ref life, process, boot } = self.stored_record.as_ref()?;
        let mut keeper = RevivalPolicy::new(through_json(life));
        if boot != self.boot {
            keeper.life.forget_times();
        }
        Some(Kept { keeper, keeping: RevivalState::Starting, process, boot, exit_seen_at: None })
    }

    pub(super) fn tend(&mut self, is_fresh: bool) {
        let Some(mut kept) = self.watcher.kept.take() else { return };
        if kept.process.is_none() && !kept.keeper.is_launching() && self.claude.is_alive {
            self.count("launches found by the next watcher");
            (kept.process, kept.boot) = (Some(self.claude.id), self.boot);
            kept.keeper.adopt();
        }
        let is_alive = self.claude.is_alive && kept.process == Some(self.claude.id);
        self.ledger.kept.is_on_record |= is_alive;
        let verdict_at = if is_alive || kept.keeper.is_launching() { None } else { self.hold_inquest(&mut kept) };
        let vitals = is_alive.then(|| self.vitals(is_fresh));
        let ruling = kept.keeper.decide(vitals, &self.watcher.network, Moment::ZERO, moment(self.now));
        if std::mem::replace(&mut kept.keeping, ruling.keeping) != ruling.keeping {
            self.note(format_args!("    keeper: {:?}, {:?}", ruling.keeping, kept.keeper.life.phase));
        }
        self.reschedule(Event::For(Input::Tend), ruling.wake_at.map(ms).into_iter().chain(verdict_at).min());
        self.stored_record = Some(Record { life: kept.keeper.life.clone(), process: kept.process, boot: kept.boot });
        self.watcher.kept = Some(kept);
        match ruling.order {
            None if ruling.keeping == RevivalState::Offline => self.poll_network(),
            None => {}
            Some(Order::CheckNetwork) => self.check_network(),
            Some(Order::Look) => self.look(),
            Some(order) => self.carry_out(order),
        }
    }

    fn vitals(&self, is_fresh: bool) -> Vitals {
        let (is_ours, has_started) = (self.is_own_server, self.claude.link != Link::Connecting);
        match self.watcher.pane.as_ref().filter(|pane| pane.process == self.claude.id) {
            Some(pane) => {
                let of_pane = pane.policy.vitals(&self.facts(pane, is_fresh), moment(self.now), &self.rules);
                Vitals { is_ours, has_started, ..of_pane }
            }
            None => Vitals { is_ours, hold: Some(Hold::Unreadable), ..Vitals::default() },
        }
    }

    /// Returns when the verdict is due, if it is still to come.
    fn hold_inquest(&mut self, kept: &mut Kept) -> Option<Ms> {
        if !matches!(kept.keeper.life.phase, Phase::Running | Phase::Ending { .. }) {
            return None;
        }
        let seen_at = *kept.exit_seen_at.get_or_insert(self.now);
        if self.now < seen_at + SECOND {
            return Some(seen_at + SECOND);
        }
        let (remains, has_last_frame) = (self.remains, self.watcher.pane.is_some());
        let evidence = Evidence {
            has_recorded_quit: false,
            has_rebooted: kept.boot != self.boot,
            status: remains.status,
            left_its_file: remains.left_its_file,
            exit_screen: remains.exit_screen.filter(|_| has_last_frame),
            home: remains.home,
        };
        self.note(format_args!("    verdict: {:?}", evidence.verdict()));
        kept.keeper.handle_death(evidence.verdict(), moment(seen_at), moment(self.now), &self.rules);
        (kept.process, kept.boot, kept.exit_seen_at) = (None, self.boot, None);
        self.ledger.see_inquest(seen_at, has_last_frame, evidence.has_rebooted);
        None
    }

    fn carry_out(&mut self, order: Order) {
        self.note(format_args!("    order: {order:?}"));
        if self.crashes(false) {
            return;
        }
        if order == Order::Launch {
            self.judge_launch();
            let lag = self.lag(&[100, 2 * SECOND]);
            return self.schedule(Event::For(Input::Spawn), lag);
        }
        self.judge_signal(order);
        // A stopped or wedged process can outlast SIGTERM.
        if order == Order::Kill || !self.is_unlucky(4) {
            self.end_claude(if order == Order::Kill { Death::Killed } else { Death::Terminated });
        }
        self.crashes(true);
    }

    pub(super) fn spawn(&mut self) {
        let result = match () {
            () if self.has_duplicate => Err(Obstacle::OpenElsewhere),
            () if self.is_unlucky(10) => Err(Obstacle::Failed),
            () => Ok(self.claude.id + 1),
        };
        self.note(format_args!("launch: {result:?}"));
        self.judge_spawn(result);
        if result.is_ok() {
            let link = if self.claude.link == Link::Off(Actor::Person) { Link::NeverOn } else { Link::Connecting };
            self.move_to_new_pane();
            self.is_own_server = true;
            self.start_claude(link);
            if self.dies_at_launch {
                self.end_claude(Death::Crashed);
            }
        }
        if !self.crashes(true) {
            let lag = self.lag(&[50]);
            self.schedule(Event::For(Input::Launched(result)), lag);
        }
    }

    pub(super) fn handle_launched(&mut self, result: Result<u32, Obstacle>) {
        let Some(kept) = &mut self.watcher.kept else { return };
        if let Ok(process) = result {
            (kept.process, kept.boot, self.ledger.kept.is_on_record) = (Some(process), self.boot, true);
            self.ledger.kept.launched_at = Some(self.now);
        }
        kept.keeper.handle_launch(result.map(|_| ()), moment(self.now), &self.rules);
        self.scan(false);
    }
}
