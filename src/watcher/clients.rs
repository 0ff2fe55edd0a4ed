//! The commands that are waiting to hear more. One that falls behind is dropped, never waited for.

use std::path::{Path, PathBuf};

use tokio::sync::mpsc;

use super::servers::{PaneKey, ServerKey};
use super::{Ask, Request, Response};
use crate::core::{Delivery, Outcome, SendOutcome};
use crate::report::{SessionView, Wording};
use crate::screen::cast::{self, OutputDecoder};
use crate::tmux::{Event, PaneId};

pub type Responder = mpsc::Sender<Response>;

#[derive(Default)]
pub struct Clients {
    /// Not yet answered.
    pub queue: Vec<(Request, Responder)>,
    /// The status or the journal may have changed.
    pub has_news: bool,
    pub onlookers: Vec<Responder>,
    followers: Vec<(Responder, Vec<PathBuf>)>,
    insisters: Vec<(PaneKey, Responder)>,
    /// Each with the id of its message.
    senders: Vec<(u64, PaneKey, Responder)>,
    last_message: u64,
    viewers: Vec<Viewer>,
}

struct Viewer {
    at: PaneKey,
    follows: bool,
    /// `None` until the first seed.
    decoder: Option<OutputDecoder>,
    responder: Responder,
}

impl Clients {
    pub fn add_follower(&mut self, responder: Responder, sockets: Vec<PathBuf>) {
        self.followers.push((responder, sockets));
    }

    pub fn add_insister(&mut self, at: PaneKey, responder: Responder) {
        self.insisters.push((at, responder));
    }

    pub fn add_viewer(&mut self, at: PaneKey, follows: bool, responder: Responder) {
        self.viewers.push(Viewer { at, follows, decoder: None, responder });
    }

    /// Returns the id for its message.
    pub fn add_sender(&mut self, at: PaneKey, responder: Option<Responder>) -> u64 {
        self.last_message += 1;
        self.senders.extend(responder.map(|responder| (self.last_message, at, responder)));
        self.last_message
    }

    pub fn waits_on(&self, at: PaneKey) -> bool {
        self.insisters.iter().any(|&(pane, _)| pane == at) || self.senders.iter().any(|&(_, pane, _)| pane == at)
    }

    /// Ends the wait of those whose message has gone with its session. Returns the messages whose sender has left.
    pub fn drop_senders(&mut self, is_pending: impl Fn(PaneKey) -> bool) -> Vec<(u64, PaneKey)> {
        self.senders.retain(|&(_, at, _)| is_pending(at));
        self.senders.extract_if(.., |(.., responder)| responder.is_closed()).map(|(id, at, _)| (id, at)).collect()
    }

    pub fn report_fate(&mut self, id: u64, fate: SendOutcome, view: SessionView) {
        if let Some((.., responder)) = self.senders.extract_if(.., |&mut (other, ..)| other == id).next() {
            _ = responder.try_send(Response::outcome(view, fate == SendOutcome::Delivered, Wording::of_fate(fate)));
        }
    }

    pub fn recorded_panes(&self, server: ServerKey) -> impl Iterator<Item = PaneId> {
        self.viewers.iter().filter(move |viewer| viewer.follows && viewer.at.0 == server).map(|viewer| viewer.at.1)
    }

    /// Lets go of those who have left, or whose pane has. Returns the servers that have lost a viewer.
    pub fn drop_departed(&mut self, exists: impl Fn(PaneKey) -> bool) -> Vec<ServerKey> {
        self.followers.retain(|(responder, _)| !responder.is_closed());
        let departed = self.viewers.extract_if(.., |viewer| viewer.responder.is_closed() || !exists(viewer.at));
        departed.map(|viewer| viewer.at.0).collect()
    }

    /// Ends the wait of those whose session can no longer answer. Returns the panes whose insister has left.
    pub fn drop_insisters(&mut self, can_answer: impl Fn(PaneKey) -> bool) -> Vec<PaneKey> {
        self.insisters
            .extract_if(.., |(at, responder)| responder.is_closed() || !can_answer(*at))
            .map(|(at, _)| at)
            .collect()
    }

    pub fn report_news(&mut self) {
        if std::mem::take(&mut self.has_news) {
            self.onlookers.retain(|responder| !responder.is_closed());
            let caught_up = self.onlookers.iter().filter(|responder| responder.capacity() == responder.max_capacity());
            caught_up.for_each(|responder| _ = responder.try_send(Response::Changed));
        }
    }

    pub fn report_decision(&mut self, at: Option<PaneKey>, view: &SessionView) {
        let send = |responder: &Responder| responder.try_send(Response::Decision(view.clone().into())).is_ok();
        let is_shown = |sockets: &[PathBuf]| {
            sockets.is_empty()
                || sockets.iter().any(|socket| view.socket.as_ref().is_some_and(|own| socket == Path::new(own)))
        };
        self.followers.retain(|(responder, sockets)| !is_shown(sockets) || send(responder));
        self.insisters.iter().filter(|&&(pane, _)| Some(pane) == at).for_each(|(_, responder)| _ = send(responder));
    }

    pub fn report_outcome(&mut self, at: PaneKey, outcome: Outcome, view: &SessionView) {
        let succeeded = matches!(outcome, Outcome::Recovered | Outcome::Unconfirmed);
        let send = |responder: &Responder| {
            _ = responder.try_send(Response::outcome(view.clone(), succeeded, Wording::of_outcome(outcome)))
        };
        self.insisters.extract_if(.., |&mut (pane, _)| pane == at).for_each(|(_, responder)| send(&responder));
        self.queue
            .iter()
            .filter(|(request, _)| matches!(request.ask, Ask::Settle))
            .for_each(|(_, responder)| send(responder));
    }

    /// Passes a server's event on to those who view its panes.
    pub fn show(&mut self, server: ServerKey, event: &Event) {
        self.viewers.retain_mut(|viewer| viewer.at.0 != server || viewer.show(event));
    }
}

impl Viewer {
    /// Whether it wants more.
    fn show(&mut self, event: &Event) -> bool {
        let id = self.at.1;
        let frame = |event| self.responder.try_send(Response::Frame(event)).is_ok();
        let end = |error: &str| {
            _ = self.responder.try_send(Response::Error(error.into()));
            false
        };
        match (event, &mut self.decoder) {
            (Event::Seen { pane, is_streamed: false, .. }, _) if pane.id == id && self.follows => {
                end("cannot follow this pane: it is dead, or has a `pipe-pane` of its own")
            }
            (Event::Seen { pane, seed, .. }, decoder) if pane.id == id => {
                let paint = decoder.insert(OutputDecoder::default()).event(&seed.paint);
                frame(cast::Event::Resize(seed.size)) && frame(paint) && self.follows
            }
            (Event::Output(pane, bytes), Some(decoder)) if *pane == id => frame(decoder.event(bytes)),
            (Event::Pressed(pane, permit, Delivery::Sent), Some(_)) if *pane == id => {
                frame(cast::Event::Input(permit.text().into()))
            }
            (Event::Unseen(pane), _) if *pane == id => end("the pane has closed, or is too large to read"),
            (Event::StreamEnded(pane), Some(_)) if *pane == id => false,
            (Event::Down { error, .. }, None) => end(error),
            (Event::Down { .. }, Some(_)) => false,
            _ => true,
        }
    }
}
