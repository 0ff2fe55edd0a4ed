//! The shapes that an answer can take.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::Response;
use hyper::body::Frame;
use serde_json::{Value, json};
use tokio::sync::mpsc;

pub type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// The open end of a stream of server-sent events. Dropping it ends the stream.
pub struct Events(mpsc::UnboundedSender<String>);

pub fn ok(value: Value) -> Reply {
    respond(
        200,
        "application/json",
        Full::from(value.to_string()).boxed_unsync(),
    )
}

pub fn error(status: u16, kind: &str) -> Reply {
    let value = json!({ "type": "error", "error": { "type": kind, "message": kind } });
    respond(
        status,
        "application/json",
        Full::from(value.to_string()).boxed_unsync(),
    )
}

pub fn stream() -> (Events, Reply) {
    let (sender, mut receiver) = mpsc::unbounded_channel::<String>();
    let frames = futures_util::stream::poll_fn(move |context| {
        receiver
            .poll_recv(context)
            .map(|text| text.map(|text| Ok(Frame::data(text.into()))))
    });
    (
        Events(sender),
        respond(
            200,
            "text/event-stream",
            StreamBody::new(frames).boxed_unsync(),
        ),
    )
}

fn respond(status: u16, kind: &str, body: UnsyncBoxBody<Bytes, Infallible>) -> Reply {
    Response::builder()
        .status(status)
        .header("content-type", kind)
        .body(body)
        .expect("a valid status")
}

impl Events {
    pub fn send(&self, kind: &str, mut fields: Value) {
        fields["type"] = kind.into();
        _ = self.0.send(format!("event: {kind}\ndata: {fields}\n\n"));
    }

    /// An event with the number that a client resumes from.
    pub fn send_numbered(&self, kind: &str, number: u64, fields: Value) {
        _ = self
            .0
            .send(format!("event: {kind}\nid: {number}\ndata: {fields}\n\n"));
    }

    pub fn keep_alive(&self) {
        _ = self.0.send(":keepalive\n\n".into());
    }

    /// Waits, and says whether the client is still there.
    pub async fn is_open_after(&self, wait: Duration) -> bool {
        tokio::time::timeout(wait, self.0.closed()).await.is_err()
    }
}
