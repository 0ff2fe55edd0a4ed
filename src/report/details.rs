//! One session in full, as `status NAME` shows it.

use serde::{Deserialize, Serialize};

use super::refusal::cannot_launch;
use super::{Risk, SessionView};
use crate::claude::Mode;
use crate::core::{Findings, LaunchError, Obstacle, Plan, Record, Summary};

/// It is not `Debug`, because its arguments and prompts must never be logged.
#[derive(Serialize, Deserialize)]
pub struct Details {
    #[serde(flatten)]
    pub session: SessionView,
    /// Only a kept session whose record can be read has one.
    pub revival: Option<RevivalView>,
}

/// How a kept session would come back.
#[derive(Serialize, Deserialize)]
pub struct RevivalView {
    /// This is the program and its arguments, unless something would stop the launch.
    pub runs: Option<Vec<String>>,
    pub folder: String,
    pub mode: Option<Mode>,
    pub arguments: Vec<String>,
    pub wake: Option<String>,
    pub resume_wake: Option<String>,
    pub restart: RestartRule,
    pub command: Option<String>,
    pub env_file: Option<String>,
    /// `None` leaves it to the setting.
    pub auto_continue: Option<bool>,
    pub risks: Vec<Risk>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum RestartRule {
    OnFailure,
    Always,
}

impl RevivalView {
    /// `plan` is a launch that was prepared and not made.
    pub fn of(
        session: &Summary,
        record: &Record,
        findings: &Findings,
        plan: Result<Box<Plan>, LaunchError>,
    ) -> Self {
        let spec = record.spec.clone();
        let is_known = |error: &&LaunchError| {
            let known = findings.hindrance.as_ref();
            known.is_some_and(|known| error.obstacle == Obstacle::Lasting(known.trouble))
        };
        let error = plan.as_ref().err().filter(|error| !is_known(error));
        let mut risks = Vec::from_iter(error.map(|error| cannot_launch(session, error)));
        risks.extend(session.pause.map(|_| Risk::of_pause(&session.name)));
        risks.extend(Risk::all_of(&session.name, record, findings));
        Self {
            runs: plan.ok().map(|plan| {
                let program = plan.command.program.to_string_lossy().into_owned();
                [vec![program], plan.command.arguments].concat()
            }),
            folder: spec.folder.to_string_lossy().into_owned(),
            mode: spec.next_mode.or(spec.launch_mode()),
            arguments: spec.arguments,
            wake: spec.wake,
            resume_wake: spec.resume_wake,
            restart: match record.life.lifecycle.restarts_always {
                true => RestartRule::Always,
                false => RestartRule::OnFailure,
            },
            command: spec.command,
            env_file: spec
                .env_file
                .map(|path| path.to_string_lossy().into_owned()),
            auto_continue: spec.auto_continue,
            risks,
        }
    }
}
