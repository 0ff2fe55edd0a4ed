//! Follows the topic that buttons publish to. Only a live button's token gets as far as the loop,
//! so a flood costs no more than reading it.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::sync::{Notify, watch};
use tokio::task::spawn_local;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::AlertInput;
use crate::daemon::inbox::{Inbox, Input};
use crate::report::Topic;

/// ntfy writes an empty line every 45 s, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(100);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// ntfy allows a request every 5 s in the long run, and alerts need their share.
const SHORTEST_CONNECTION: Duration = Duration::from_secs(10);
const LONGEST_LINE: u64 = 4096;
/// Replies are asked for from this long before the oldest live button was made.
const MARGIN: Duration = Duration::from_secs(60);

/// Each token has the time at which it was made.
pub(super) type Tokens = BTreeMap<String, SystemTime>;

/// It follows the topic until it is dropped.
pub(super) struct Replies {
    pub topic: Topic,
    tokens: watch::Sender<Tokens>,
    is_stale: Rc<Notify>,
    _task: AbortOnDropHandle<()>,
}

impl Replies {
    pub(super) fn follow(topic: Topic, inbox: &Inbox) -> Self {
        let ((tokens, live), is_stale) = (watch::channel(Tokens::new()), Rc::new(Notify::new()));
        let task = spawn_local(keep_following(
            topic.clone(),
            live,
            is_stale.clone(),
            inbox.clone(),
        ));
        Self {
            topic,
            tokens,
            is_stale,
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub(super) fn look_for(&self, tokens: Tokens) {
        self.tokens.send_replace(tokens);
    }

    /// A connection does not survive a sleep or a change of network, and shows no sign of that.
    pub(super) fn reconnect(&self) {
        self.is_stale.notify_one();
    }
}

async fn keep_following(
    topic: Topic,
    tokens: watch::Receiver<Tokens>,
    is_stale: Rc<Notify>,
    inbox: Inbox,
) {
    let mut retry = FIRST_RETRY;
    loop {
        let (began, mut was_connected) = (Instant::now(), false);
        let attempt = async {
            let Err(error) = read(&topic, &tokens, &inbox, &mut was_connected).await;
            if was_connected && began.elapsed() > SHORTEST_CONNECTION {
                retry = FIRST_RETRY;
            }
            // The log hears of it once, when it has turned out to last.
            if retry < LONGEST_RETRY && retry * 2 >= LONGEST_RETRY {
                tracing::warn!("cannot follow the replies of ntfy's buttons: {error:#}");
            }
            sleep(retry).await;
            retry = (retry * 2).min(LONGEST_RETRY);
        };
        tokio::select! {
            () = attempt => {}
            () = async { sleep(SHORTEST_CONNECTION).await; is_stale.notified().await } => {}
        }
    }
}

async fn read(
    topic: &Topic,
    tokens: &watch::Receiver<Tokens>,
    inbox: &Inbox,
    was_connected: &mut bool,
) -> Result<std::convert::Infallible> {
    // A button may have been pressed while no watcher ran, or the machine slept.
    let age = |made_at: &SystemTime| made_at.elapsed().unwrap_or_else(|early| early.duration());
    let span = tokens.borrow().values().map(age).max().unwrap_or_default();
    let mut child = topic.follow_replies(span + MARGIN).await?;
    let mut output = BufReader::new(child.stdout.take().context("curl has no output")?);
    let (mut line, mut is_whole) = (Vec::new(), true);
    loop {
        line.clear();
        let mut piece = (&mut output).take(LONGEST_LINE);
        if timeout(SILENCE, piece.read_until(b'\n', &mut line))
            .await
            .context("the server has gone silent")??
            == 0
        {
            let said = child.wait_with_output().await?.stderr;
            bail!(
                "the connection ended. {}",
                String::from_utf8_lossy(&said).trim()
            );
        }
        *was_connected = true;
        let token = line.strip_suffix(b"\n");
        // The end of a line that was too long is no reply of its own.
        if std::mem::replace(&mut is_whole, token.is_some())
            && let Some(Ok(token)) = token.map(str::from_utf8)
            && tokens.borrow().contains_key(token)
        {
            inbox.send(Input::Alerts(AlertInput::Replied(token.into())));
        }
        // Buffered lines would otherwise keep the loop from its turn.
        tokio::task::coop::consume_budget().await;
    }
}
