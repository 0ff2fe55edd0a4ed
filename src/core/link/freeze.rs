//! Notices a turn that gets nowhere, because the model or the process does not answer.

use crate::claude::session_file::Status;
use crate::claude::{Work, timing};
use crate::core::{Facts, Moment, Rules};

#[derive(Clone, Copy, Default)]
pub(super) struct Freeze {
    stalled: Option<Stall>,
    tokens: Option<u64>,
}

#[derive(Clone, Copy)]
struct Stall {
    /// Nothing but the text on screen has moved since then.
    since: Moment,
    progress_hash: u64,
    /// The text has stood still since then.
    text_since: Moment,
    conversation_hash: u64,
}

impl Freeze {
    pub(super) fn observe(&mut self, facts: &Facts, now: Moment) {
        let reading = &facts.reading;

        // The count is not shown while the request is stalled, and is again during each retry.
        let has_new_tokens = reading
            .token_hash
            .zip(self.tokens)
            .is_some_and(|(new, old)| new != old);
        self.tokens = reading.token_hash.or(self.tokens);
        let is_in_turn = matches!(
            reading.work(),
            Some(Work::Turn | Work::Stalled | Work::Retrying)
        ) && reading.dialog.is_none()
            && reading.usage_limit.is_none()
            && facts.status.is_none_or(|status| status == Status::Busy);
        let (progress_hash, conversation_hash) = (facts.progress_hash, reading.conversation_hash);
        let is_waiting = reading.work() == Some(Work::Stalled);
        self.stalled.take_if(|stall| {
            // A queued message is no progress, and the transcript may have yet to show that it is
            // one.
            let has_replied = stall.conversation_hash != conversation_hash
                && !is_waiting
                && !facts.has_waiting_message;
            !is_in_turn || has_new_tokens || has_replied || stall.progress_hash != progress_hash
        });
        if let Some(stall) = self
            .stalled
            .as_mut()
            .filter(|stall| stall.conversation_hash != conversation_hash)
        {
            (stall.text_since, stall.conversation_hash) = (now, conversation_hash);
        }
        if is_in_turn && is_waiting {
            self.stalled.get_or_insert(Stall {
                since: now,
                progress_hash,
                text_since: now,
                conversation_hash,
            });
        }
    }

    pub(super) fn is_stalled(&self) -> bool {
        self.stalled.is_some()
    }

    /// Succeeds if the turn is frozen. Otherwise it gives the moment when it may be, if there is
    /// one.
    pub(super) fn check(
        &self,
        facts: &Facts,
        now: Moment,
        rules: &Rules,
    ) -> Result<(), Option<Moment>> {
        let stalled_until = self.stalled_until(facts, rules);
        // A turn's timer is redrawn for as long as the process runs, whatever the turn waits for.
        let is_in_turn = facts.status == Some(Status::Busy)
            && facts.reading.dialog.is_none()
            && matches!(
                facts.reading.work(),
                Some(Work::Turn | Work::Stalled | Work::Retrying)
            );
        let silence = facts.silence.filter(|_| is_in_turn);
        let limit = rules.frozen_after.max(timing::LONGEST_SILENCE);
        if stalled_until.is_some_and(|at| now >= at)
            || silence.is_some_and(|(from, to)| to >= from + limit)
        {
            return Ok(());
        }
        Err(stalled_until
            .into_iter()
            .chain(silence.map(|(from, _)| from + limit))
            .min())
    }

    /// Time offline does not count. A long think and a running tool never stall, so they never get
    /// here. A retry brings the ordinary spinner back, which is no progress.
    fn stalled_until(&self, facts: &Facts, rules: &Rules) -> Option<Moment> {
        let stall = self
            .stalled
            .filter(|_| facts.reading.work() != Some(Work::Retrying))?;
        let since = if facts.has_waiting_message {
            stall.since
        } else {
            stall.text_since
        };
        Some(since.max(facts.network.online_since?) + rules.frozen_after)
    }
}
