//! The clients that look at a pane's screen, or record it.

use super::responder::Responder;
use crate::core::Delivery;
use crate::daemon::Response;
use crate::daemon::panes::{ServerKey, Servers};
use crate::screen::cast::{self, OutputDecoder};
use crate::tmux::{Event, PaneId};

#[derive(Default)]
pub(crate) struct Viewers {
    viewers: Vec<Viewer>,
    /// These servers have lost a viewer, and may be sending output that nobody wants.
    deserted: Vec<ServerKey>,
}

struct Viewer {
    server: ServerKey,
    pane: PaneId,
    follows: bool,
    /// `None` until the first seed.
    decoder: Option<OutputDecoder>,
    responder: Responder,
}

impl Viewers {
    pub(super) fn add(
        &mut self,
        server: ServerKey,
        pane: PaneId,
        follows: bool,
        responder: Responder,
        servers: &mut Servers,
    ) {
        self.viewers.push(Viewer {
            server,
            pane,
            follows,
            decoder: None,
            responder,
        });
        self.follow(server, servers);
        servers.capture(server, pane);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.viewers.is_empty()
    }

    /// Passes a server's event on to those who view its panes.
    pub(crate) fn show(&mut self, server: ServerKey, event: &Event) {
        let finished = self
            .viewers
            .extract_if(.., |viewer| viewer.server == server && !viewer.show(event));
        self.deserted.extend(finished.map(|viewer| viewer.server));
    }

    /// Lets go of those who have left, or whose pane has.
    pub(super) fn drop_departed(&mut self, servers: &mut Servers) {
        let departed = self.viewers.extract_if(.., |it| {
            it.responder.has_left() || !servers.has_pane(it.server, it.pane)
        });
        self.deserted.extend(departed.map(|viewer| viewer.server));
        for server in std::mem::take(&mut self.deserted) {
            self.follow(server, servers);
        }
    }

    fn follow(&self, server: ServerKey, servers: &mut Servers) {
        let recorders = self
            .viewers
            .iter()
            .filter(|viewer| viewer.follows && viewer.server == server);
        servers.set_recorded(server, recorders.map(|viewer| viewer.pane).collect());
    }
}

impl Viewer {
    /// Returns whether it wants more.
    fn show(&mut self, event: &Event) -> bool {
        let id = self.pane;
        let frame = |event| self.responder.send(Response::Frame(event));
        let end = |error: &str| {
            self.responder.send(Response::Error(error.into()));
            false
        };
        match (event, &mut self.decoder) {
            (
                Event::Seen {
                    pane,
                    is_streamed: false,
                    ..
                },
                _,
            ) if pane.id == id && self.follows => {
                end("cannot follow this pane: it is dead, or has a `pipe-pane` of its own")
            }
            (Event::Seen { pane, seed, .. }, decoder) if pane.id == id => {
                let paint = decoder.insert(OutputDecoder::default()).event(&seed.paint);
                frame(cast::Event::Resize(seed.size)) && frame(paint) && self.follows
            }
            (Event::Output(pane, bytes), Some(decoder)) if *pane == id => {
                frame(decoder.event(bytes))
            }
            (Event::Pressed(pane, permit, Delivery::Sent), Some(_)) if *pane == id => {
                frame(cast::Event::Input(permit.text().into()))
            }
            (Event::Unseen(pane), _) if *pane == id => {
                end("the pane has closed, or is too large to read")
            }
            (Event::StreamEnded(pane), Some(_)) if *pane == id => false,
            (Event::Down { error, .. }, None) => end(error),
            (Event::Down { .. }, Some(_)) => false,
            _ => true,
        }
    }
}
