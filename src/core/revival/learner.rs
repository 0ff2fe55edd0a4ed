//! Keeps the record up to date with the running process, so that a revival continues from where it
//! was.

use super::record_file::RecordFile;
use super::{Confinement, Origin, Place, Record};
use crate::claude::session_file::{Bridge, SessionFile, Status};
use crate::core::context::Context;
use crate::core::pending::Pending;
use crate::core::terminal::Terminal;
use crate::core::{Findings, Inspection, Link, Query, Ticket};

#[derive(Default)]
pub(super) struct Learner {
    examination: Pending<Findings>,
    last_status: Option<Status>,
    has_seen_mode: bool,
}

impl Learner {
    pub(super) fn handle_findings(&mut self, ticket: Ticket, findings: Findings) {
        self.examination.accept(ticket, findings);
    }

    /// `expected` is the conversation that a launch has just resumed.
    pub(super) fn learn_from_file(
        &mut self,
        seen: &SessionFile,
        expected: Option<&String>,
        file: &mut RecordFile,
        context: &mut Context,
    ) {
        let record = &mut file.record;
        record.had_message |= self
            .examination
            .take()
            .is_some_and(|findings| findings.is_resumable);
        record.spec.wants_link |= matches!(seen.bridge, Bridge::Set(_));
        if let Some(run) = &mut record.run {
            run.started = run.started.or(seen.started);
            run.is_in_turn = seen.status.is_some_and(Status::is_in_turn);
        }
        let is_new = record.follow(seen, expected);
        let has_moved = std::mem::replace(&mut self.last_status, seen.status) != seen.status;
        if (is_new || (has_moved && !record.had_message)) && context.stores() {
            self.examination = context.ask(file.id, Query::Examine(file.current()));
        }
    }

    /// `is_launch_over`: until then, an old notice on a resumed screen can say that the link was
    /// turned off.
    pub(super) fn learn_from_pane(
        &mut self,
        terminal: &Terminal,
        is_launch_over: bool,
        record: &mut Record,
        context: &Context,
    ) {
        let facts = &terminal.seen.facts;
        // Each watcher dates its first sight of the mode, since it may have changed and changed
        // back unseen.
        if facts.reading.mode.is_some()
            && (facts.reading.mode != record.spec.mode || !self.has_seen_mode)
        {
            record.spec.mode = facts.reading.mode;
            record.mode_seen_at = Some(facts.wall_time(context.now));
            self.has_seen_mode = true;
        }
        let has_bridge = matches!(facts.bridge, Some(Bridge::Set(_)));
        match terminal.policy.link() {
            Link::Failed { cause, .. } => {
                record.spec.wants_link = true;
                record.link_taken = Some(cause)
                    .filter(|cause| cause.is_someones_choice())
                    .or(record.link_taken);
            }
            Link::TurnedOff if is_launch_over && !has_bridge => record.spec.wants_link = false,
            link if link.is_up() => record.link_taken = None,
            _ => {}
        }
        record.disconnected_at = terminal.policy.disconnected_at();
    }
}

/// Notes the pane and the server, so that their fate can explain an exit and a launch can go there.
pub(super) fn learn_place(terminal: &Terminal, record: &mut Record, context: &Context) {
    // A background session outlives the pane that shows it.
    let Some(address) = terminal.seen.viewer.is_none().then_some(&terminal.address) else {
        return;
    };
    if let (Some(listing), Some(run)) = (context.servers.listing(&address.socket), &mut record.run)
    {
        let is_owners = context.config.owner_of(&address.socket).is_none();
        run.place = Some(Place {
            is_launched: run.place.as_ref().is_some_and(|place| place.is_launched),
            socket: address.socket.to_path_buf(),
            pane: address.pane,
            server: listing.process,
            is_last_pane: listing.ends_with_one_close && (is_owners || !terminal.seen.is_kept_pane),
        });
        if let Some(server) = listing.process.filter(|_| is_owners) {
            let window_index = terminal
                .seen
                .place
                .split('.')
                .next()
                .and_then(|index| index.parse().ok());
            record.origin = Some(Origin {
                socket: address.socket.to_path_buf(),
                server,
                tmux_session: terminal.seen.tmux_session.clone(),
                window_index: window_index.unwrap_or_default(),
                pane: address.pane,
                is_lost: false,
            });
        }
    }
}

/// Notes how a process that we did not launch was started. Each watcher looks, as one may be in the
/// same sandbox.
pub(super) fn learn_sandbox(inspection: &Inspection, record: &mut Record) {
    let spec = &mut record.spec;
    spec.confinement = match (inspection.is_confined, spec.confinement) {
        (Some(true), _) => Confinement::Confined,
        (Some(false), Confinement::Unchecked) => Confinement::Free,
        (_, known) => known,
    };
    // The owner may have edited them meanwhile.
    if let Some((before, anchored)) = &inspection.anchored_arguments
        && *before == spec.arguments
    {
        spec.arguments.clone_from(anchored);
    }
    if let Some(run) = &mut record.run {
        run.inner_pid = inspection.inner_pid.or(run.inner_pid);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::{Phase, Spec};

    #[test]
    fn an_inspection_that_an_edit_has_overtaken_leaves_the_arguments_alone() {
        let inspection = Inspection {
            anchored_arguments: Some((vec!["old".into()], vec!["/old".into()])),
            ..Inspection::default()
        };
        for (now, expected) in [("old", "/old"), ("edited", "edited")] {
            let mut record = Record::new(Spec::default(), None, Phase::Running, false);
            record.spec.arguments = vec![now.into()];
            learn_sandbox(&inspection, &mut record);
            assert_eq!(record.spec.arguments, [expected]);
        }
    }
}
