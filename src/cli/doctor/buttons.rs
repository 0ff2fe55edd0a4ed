//! Whether a button on an ntfy alert would reach the running watcher.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::Findings;
use crate::cli::args::Options;
use crate::cli::connection::Connection;
use crate::daemon::{Ask, Response, Role};
use crate::report::{Button, NoButtons, Topic};

const ROUND_TRIP: Duration = Duration::from_secs(15);

impl Findings {
    /// Returns a button for the test alert, so that the owner can try the phone's part too.
    pub(super) async fn check_buttons(
        &mut self,
        topic: &Topic,
        options: &Options,
    ) -> Option<Button> {
        // If the server cannot be reached, the test alert says so.
        if let Err(why) = topic.check_buttons(true).await.ok()? {
            let detail = format!("Alerts have none, because {why}.");
            match why {
                NoButtons::TurnedOff => self.ok("buttons", detail),
                NoButtons::NotATopic => self.note("buttons", detail, "Use an address such as https://ntfy.sh/TOPIC."),
                NoButtons::Guessable => self.note(
                    "buttons",
                    detail,
                    "End its name with 32 random hex digits, or have it need a sign-in. `ntfy_buttons = true` takes the risk.",
                ),
                NoButtons::CannotReply(name) => self.problem("buttons", detail, format!("On the server, run `ntfy access everyone {name} write`.")),
                NoButtons::CannotRead(name) => self.problem("buttons", detail, format!("Set `ntfy_token`, and on the server run `ntfy access USER {name} read`.")),
            }
            return None;
        }
        let trial = async {
            test_button(Some(topic), options).await?;
            test_button(None, options).await
        };
        match trial.await {
            Ok(token) => {
                self.ok(
                    "buttons",
                    "A press reached the watcher. The test alert has one to try from your phone.",
                );
                let effect = "“Test” changes nothing, and a message comes back if it works.".into();
                Some(Button {
                    label: "Test".into(),
                    effect,
                    token,
                })
            }
            Err(error) => {
                self.problem(
                    "buttons",
                    format!("A press cannot reach the watcher: {error:#}."),
                    "Run `panekeep enable`, which starts it with the current settings.",
                );
                None
            }
        }
    }
}

/// Returns the token of a new test button. With a topic, it presses that there and waits for the
/// watcher to hear of it.
async fn test_button(press_on: Option<&Topic>, options: &Options) -> Result<String> {
    let mut connection = Connection::open(Ask::TestButton, Role::Look, options).await?;
    let result = async {
        let Response::TestButton(token) = connection.prompt().await? else {
            bail!("it gave no button")
        };
        if let Some(topic) = press_on {
            topic
                .reply(&token)
                .await
                .context("ntfy refused the press")?;
            let heard = tokio::time::timeout(ROUND_TRIP, connection.next())
                .await
                .ok();
            heard
                .transpose()?
                .flatten()
                .context("it did not hear of it")?;
        }
        Ok(token)
    };
    let result = result.await;
    connection.close(result).await
}
