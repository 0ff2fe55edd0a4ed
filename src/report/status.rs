//! The code and the sentence for a session's status, and for each thing that can happen to it.

use super::refusal::cannot_return;
use super::revival::{story, whereabouts};
use super::{Fix, Wording};
use crate::claude::Hotkey;
use crate::claude::session_file::Driver;
use crate::code::Code;
use crate::core::{Activity, Link, Moment, Occurrence, OrderKind, Reason, Status, Summary};
use crate::text::shell_word;

impl Wording {
    /// Its status, and whatever its screen adds to that.
    pub(super) fn of_session(session: &Summary, now: Moment) -> Self {
        let mut wording = Self::of_status(&session.status, session, now);
        if let Some(server) = session
            .file
            .as_ref()
            .and_then(|file| file.server.as_ref())
            .filter(|_| session.link == Link::Active)
        {
            let count = server.workers.len();
            wording = wording.advising(format!(
                "It is a server with {count} worker{}.",
                if count == 1 { "" } else { "s" }
            ));
        }
        if matches!(session.status, Status::Link(_)) && session.reading.usage_limit.is_some() {
            wording.detail += " It is waiting out a usage limit.";
        }
        if session.link == Link::Active && !session.needs_owner() {
            wording = wording.advising(whereabouts(session).unwrap_or_default());
        }
        if session.status == Status::Link(Reason::Connected)
            && !session.reading.is_readable()
            && !session.is_server()
        {
            wording.detail += " panekeep cannot read this screen, so it could not re-arm here.";
        }
        if let (Status::Halted(_, None), Some(hold)) = (&session.status, session.hold)
            && !hold.is_passing()
        {
            wording = wording.advising(format!(
                "`continue` has to wait: {}",
                Self::of_idle_hold(hold).detail
            ));
        }
        if matches!(session.status, Status::Link(Reason::Held(_)))
            && session.link.is_down()
            && session.activity != Some(Activity::Down)
        {
            for text in [&mut wording.detail, &mut wording.fact] {
                text.insert_str(0, "Its link is down. ");
            }
        }
        if let Status::Link(Reason::Held(hold)) = session.status
            && hold.yields_to_hotkey()
            && session.link.is_down()
        {
            wording.detail += match session.hotkey {
                Hotkey::Unbound => " With `panekeep hotkey on`, that would not hold up a re-arm.",
                Hotkey::AwaitsConsent => {
                    " The hotkey cannot be used until Claude Code's first-use question has been answered."
                }
                Hotkey::JustBound | Hotkey::Ready(_) => "",
            };
        }
        wording
    }

    pub fn of_occurrence(what: &Occurrence, session: &Summary, now: Moment) -> Self {
        match what {
            Occurrence::Became(status) => Self::of_status(status, session, now),
            Occurrence::Recovery(outcome) => Self::of_recovery(*outcome),
            Occurrence::Send(outcome) => Self::of_send(*outcome),
            Occurrence::Dropped(cause) => Self::of_drop(*cause),
            Occurrence::Continued(outcome) => Self::of_continuation(*outcome),
            Occurrence::NothingToContinue => Self::new(
                Code::NothingToContinue,
                "The work has gone on, so nothing was sent.",
            ),
            Occurrence::DeclinedFolders => Self::new(
                Code::DeclinedFolders,
                "It came back without a folder from --add-dir, because only you may grant that. Add it with /add-dir.",
            ),
            Occurrence::NewEnvironment => {
                let url = session
                    .file
                    .as_ref()
                    .and_then(|file| file.url())
                    .unwrap_or_default();
                Self::new(
                    Code::NewEnvironment,
                    format!("It came back as a new environment, so its address is now {url}"),
                )
            }
            Occurrence::CannotReturn(error) => {
                Self::new(Code::Withdrawn, cannot_return(session, error))
            }
            Occurrence::Unpaused => Self::new(Code::Unpaused, "Not paused."),
            Occurrence::Ended => Self::new(Code::Ended, "Claude Code no longer runs there."),
            Occurrence::Exited(cause) => Self::new(Code::Down, format!("{}.", story(*cause))),
            Occurrence::Launched { cause, opening } => {
                Self::of_launch(*cause, opening, session.link.into())
                    .advising(whereabouts(session).unwrap_or_default())
            }
            Occurrence::MissingVariables(names) => Self::of_missing_variables(names, &session.name),
            Occurrence::Kept { can_return: true } | Occurrence::WouldOrder(OrderKind::Keep) => {
                Self::new(Code::Kept, "Kept. If it dies, panekeep brings it back.")
            }
            Occurrence::Kept { can_return: false } => Self::new(
                Code::Kept,
                "Kept, but it cannot be revived as it stands. `panekeep doctor` says why.",
            ),
            Occurrence::Edited(edit) => Self::of_edit(edit, session),
            Occurrence::EditedByHand(copy) => Self::of_edit_by_hand(&session.name, copy),
            Occurrence::Removed {
                is_running,
                is_resumable,
            } => Self::of_removal(session.record.as_deref(), *is_running, *is_resumable),
            Occurrence::Withdrawn(kind) => Self::new(
                Code::Withdrawn,
                format!(
                    "`{}` was withdrawn, and will not be carried out.",
                    words(*kind).0
                ),
            ),
            Occurrence::Queued => Self::new(
                Code::Queued,
                "Queued until this turn has ended. The journal will have the outcome.",
            ),
            Occurrence::WouldOrder(kind) => {
                let (_, done) = words(*kind);
                Self::new(done.clone(), format!("Would be {done}."))
            }
        }
    }

    fn of_status(status: &Status, session: &Summary, now: Moment) -> Self {
        let name = &session.name;
        match (status, &session.record) {
            (Status::Link(reason), _) => Self::of_reason(*reason, name, now),
            (Status::Revival(state), Some(record)) => Self::of_revival(*state, session, record, now),
            (Status::Revival(_), None) => Self::new(Code::Exited, "Claude Code has exited."),
            (Status::Outside(Driver::Server), _) => Self::new(Code::OutsideTmux, "It has connected, and runs outside tmux, where a reconnect does not show."),
            (Status::Outside(driver), _) => Self::new(Code::OutsideTmux, format!("It runs {}, where its link cannot be re-armed.", place(*driver))),
(Status::OutOfReach(driver), record) => {
    let fix = match (driver, record) {
        (Driver::App | Driver::Program, _) => Fix::Doctor,
        (_, Some(_)) => Fix::Restart,
        (_, None) => Fix::Keep,
    };
    let other = match fix {
        Fix::Restart => format!(", or run `{}`", fix.command(name)),
        Fix::Keep => format!(", or have it restarted with `{}`", fix.command(name)),
        _ => String::new(),
    };
    let fact = format!("Its link is down, and it runs {}, where panekeep cannot type.", place(*driver));
                Self::new(Code::OutOfReach, fact).advising(format!("Run /remote-control there{other}.")).fixed_by(fix)
}
(Status::Halted(halt, delay), _) => Self::of_halt(*halt, *delay, name, session.pane.is_some(), now),
(Status::Unstable { deaths, cause }, _) => Self::new(Code::KeepsDying, format!("It has died {deaths} times lately, and is revived each time. {} the last time.", story(*cause))).advising("Look at its memory and the machine's logs.").fixed_by(Fix::Doctor),
            (Status::LinkAwaitsRestart, _) => {
                let hold = session.hold.map(|hold| Self::of_hold(hold).detail).unwrap_or_default();
                let fact = "Claude Code will not connect again until it restarts, which it will once it is free.";
                Self::new(Code::LinkDisabled, fact).advising(hold)
            }
            (Status::LostConversation(id), _) => Self::of_lost_conversation(id, name),
            (Status::TmuxError(error), _) => {
                Self::new(Code::TmuxError, format!("Hands off: {error}."))
            }
            (Status::CannotStorePanes(error), _) => {
                Self::new(Code::CannotStore, format!("Hands off: {error}."))
            }
            (Status::CannotStoreRecord(error), _) => Self::new(
                Code::CannotStore,
                format!("It may not come back as it is now: {error}."),
            ),
            (Status::Damaged(error), _) => {
                let fix = format!(
                    "Repair it and restart the watcher, or run `panekeep rm {}`.",
                    shell_word(name)
                );
                Self::new(Code::Damaged, format!("{error}. {fix}")).fixed_by(Fix::Remove)
            }
            (Status::Fault, _) => Self::new(
                Code::InternalError,
                "Hands off: this session has met a bug in panekeep. The watcher's log says where.",
            ),
        }
    }
}

fn place(driver: Driver) -> &'static str {
    match driver {
        Driver::Background => "in the background",
        Driver::App => "in an app",
        Driver::Terminal | Driver::Program | Driver::Server => "outside tmux",
    }
}

/// The command that gives an order, and the code for having carried it out.
pub(super) fn words(kind: OrderKind) -> (&'static str, Code) {
    match kind {
        OrderKind::Rearm => ("rearm", Code::Recovered),
        OrderKind::Send => ("send", Code::Sent),
        OrderKind::Continue => ("continue", Code::Continued),
        OrderKind::Pause => ("pause", Code::Paused),
        OrderKind::Keep => ("keep", Code::Kept),
        OrderKind::Edit => ("edit", Code::Edited),
        OrderKind::Start => ("start", Code::Started),
        OrderKind::Stop => ("stop", Code::Stopped),
        OrderKind::Restart => ("restart", Code::Restarted),
        OrderKind::Remove => ("rm", Code::Removed),
    }
}
