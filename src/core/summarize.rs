//! Picks the one most important thing to say of a session.

use super::context::Context;
use super::revival::Revival;
use super::session::{Placement, Session};
use super::terminal::Terminal;
use super::{
    Action, Activity, Halt, Hold, LaunchError, Link, Losses, Obstacle, PaneAddress, Reason,
    RevivalState, Sighting, SignIn, Status, Summary, remedy,
};
use crate::claude::session_file::{self, Bridge};
use crate::claude::{Cause, LinkEvent, Reading};

pub(super) fn summary(session: &Session, context: &Context) -> Summary {
    let mut summary = match (&session.revival, &session.damage) {
        (Some(revival), _) => kept(session, revival, context),
        (None, Some(error)) => {
            Summary::bare(session.id, &session.name, Status::Damaged(error.clone()))
        }
        (None, None) => placed(session, context),
    };
    summary.pause = session.pause;
    summary.next_at = summary
        .next_at
        .or(session.pause.and_then(|pause| pause.until));
    if session.is_resting() {
        summary.overrule(Status::Fault);
    }
    let is_free = |terminal: &Terminal| terminal.message_hold(context).is_none_or(Hold::is_passing);
    let can_continue = matches!(summary.status, Status::Halted(halt, None) if is_continuable(session, halt))
        && session.placement.terminal().is_some_and(is_free);
    summary.restart_losses = restart_losses(session);
    summary.offers = remedy::offers(&summary, can_continue);
    summary
}

fn restart_losses(session: &Session) -> Option<Losses> {
    let (terminal, file) = (session.placement.live_terminal(), session.placement.file());
    let can_return = match &session.revival {
        Some(revival) => {
            let is_lasting = |error: &LaunchError| matches!(error.obstacle, Obstacle::Lasting(_));
            revival.file.record.trouble(true).is_none()
                && !revival
                    .last_rehearsal()
                    .is_some_and(|it| it.as_ref().is_err_and(is_lasting))
        }
        None => {
            file.is_some_and(|file| file.conversation.is_some())
                && !session.cannot_return
                && !terminal.is_some_and(|terminal| terminal.seen.facts.is_confined)
        }
    };
    can_return.then(|| match terminal {
        Some(terminal) if !terminal.seen.is_server => Losses::in_pane(&terminal.seen.facts),
        _ => Losses::of_file(file),
    })
}

/// Whether one more message could carry this work on.
pub(super) fn is_continuable(session: &Session, halt: Halt) -> bool {
    halt.is_curable() && !session.continuation.has_spent(halt)
}

/// The work that has stopped, unless a turn is running or Claude Code is about to go on by itself.
pub(super) fn halt(session: &Session) -> Option<Halt> {
    let (turn, signed_in_at) = match &session.placement {
        Placement::Outside(sighting) => (sighting.last_turn?, None),
        placement => {
            let facts = &placement.live_terminal()?.seen.facts;
            let goes_on = facts.reading.work.is_some() || facts.reading.usage_limit.is_some();
            let signed_in_at = match facts.sign_in {
                SignIn::FileChangedAt(at) => Some(facts.wall_time(at)),
                SignIn::Unknown | SignIn::NoFile => None,
            };
            (facts.last_turn.filter(|_| !goes_on)?, signed_in_at)
        }
    };
    let cut_off = session
        .revival
        .as_ref()
        .and_then(|revival| revival.file.record.cut_off);
    let is_in_turn = session
        .placement
        .file()?
        .status
        .is_some_and(session_file::Status::is_in_turn);
    Halt::of(&turn, cut_off, signed_in_at).filter(|_| !is_in_turn)
}

/// All that the files say of the link of a session in no pane.
pub(super) fn link_outside(sighting: &Sighting) -> Link {
    let since = super::Moment::ZERO;
    match (&sighting.file.bridge, sighting.link_event) {
        _ if sighting.file.server.is_some() => Link::Active,
        (Bridge::Set(_), _) => Link::Active,
        (_, Some(LinkEvent::Failed(cause))) => Link::Failed {
            cause,
            since,
            released: true,
        },
        (Bridge::Unstated, _) => Link::NeverOn,
        (Bridge::Cleared, Some(LinkEvent::TurnedOff)) => Link::TurnedOff,
        (Bridge::Cleared, Some(LinkEvent::Connected)) => Link::Lost { since },
        (Bridge::Cleared, Some(LinkEvent::Commanded) | None) => Link::Unknown,
    }
}

fn placed(session: &Session, context: &Context) -> Summary {
    let (id, name) = (session.id, &session.name);
    let mut summary = match &session.placement {
        Placement::Pane(terminal) => terminal.summary(id, name, context),
        Placement::Outside(sighting) => {
            let (link, file) = (link_outside(sighting), &sighting.file);
            let status = if link.is_down() {
                Status::OutOfReach(file.driver)
            } else {
                Status::Outside(file.driver)
            };
            Summary {
                pid: Some(sighting.claude.id.pid),
                link,
                activity: file
                    .status
                    .map(|status| Activity::of(&Reading::default(), Some(status))),
                file: Some(file.clone()),
                ..Summary::bare(id, name, status)
            }
        }
        Placement::Nowhere => Summary::bare(id, name, Status::Revival(RevivalState::Exited)),
    };
    // A link that is down keeps the phone from carrying the work on, so it comes first.
    let is_calm = !summary.needs_owner()
        && summary.status.action() == Action::None
        && !summary.link.is_down();
    if let Some(halt) = halt(session)
        .filter(|_| is_calm && matches!(summary.status, Status::Link(_) | Status::Outside(_)))
    {
        let delay = session.continuation.delay;
        summary.overrule(Status::Halted(halt, delay));
        summary.next_at = delay.and_then(super::Delay::until);
    }
    summary
}

fn kept(session: &Session, revival: &Revival, context: &Context) -> Summary {
    let (record, state) = (revival.file.saved(), revival.state);
    let is_seen = match &session.placement {
        Placement::Outside(_) => record.place().is_none(),
        placement => placement.live_terminal().is_some(),
    };
    let mut summary = match revival.is_running() && is_seen {
        true => placed(session, context),
        false => unseen(session, revival, context),
    };
    summary.record = Some(record.clone());
    if state != RevivalState::Running {
        summary.overrule(Status::Revival(state));
        if let RevivalState::Waiting { until, .. } = state {
            summary.next_at = Some(until).filter(|_| context.is_unattended());
        }
        if let Some(error) = revival
            .server_error(context)
            .filter(|_| state == RevivalState::Starting)
        {
            summary.overrule(Status::TmuxError(error.into()));
        }
    } else if summary.status == Status::Link(Reason::Owner(Cause::Disabled))
        && session.pause.is_none()
        && revival.last_rehearsal().is_none_or(Result::is_ok)
    {
        summary.overrule(Status::LinkAwaitsRestart);
    }
    if let Some(lost) = record
        .lost_conversation
        .as_ref()
        .filter(|_| !summary.needs_owner())
    {
        summary.overrule(Status::LostConversation(lost.clone()));
    }
    // It stays through each further death and revival, so that the owner is told only once.
    let is_going = !matches!(state, RevivalState::Stopped(_));
    if let Some((deaths, cause)) = revival
        .policy
        .instability(&context.config.rules)
        .filter(|_| is_going && !summary.needs_owner())
    {
        summary.overrule(Status::Unstable { deaths, cause });
    }
    if let Some(error) = revival.file.saver.error() {
        summary.overrule(Status::CannotStoreRecord(error.into()));
    }
    summary
}

/// What its record alone says of a kept session.
fn unseen(session: &Session, revival: &Revival, context: &Context) -> Summary {
    let run = revival
        .file
        .record
        .run
        .as_ref()
        .filter(|_| revival.is_running());
    let place = run.and_then(|run| run.place.as_ref());
    let pane = place.map(|place| PaneAddress {
        pane: place.pane,
        socket: place.socket.as_path().into(),
    });
    Summary {
        pane: pane.or_else(|| revival.own_pane(context)),
        pid: run.map(|run| run.process.pid),
        activity: run.is_none().then_some(Activity::Down),
        ..Summary::bare(session.id, &session.name, Status::Revival(revival.state))
    }
}
