//! What one screen says, with the row that shows each finding.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{ComposerState, LinkState, Wording};
use crate::claude::{Cause, LinkEvent, Reading};
use crate::code::Code;
use crate::core::{Activity, screen_hold};
use crate::screen::Screen;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub link: LinkState,
    pub cause: Option<Cause>,
    pub activity: Activity,
    pub composer: ComposerState,
    pub dialog: bool,
    pub usage_limit: bool,
    /// A command would land on an empty, idle, ordinary prompt. That does not mean that one is
    /// wanted.
    pub safe_to_type: bool,
    pub reason: Option<Code>,
    pub detail: Option<String>,
    pub rows: BTreeMap<&'static str, Evidence>,
}

#[derive(Debug, Serialize)]
pub struct Evidence {
    /// The top row is 1.
    pub row: usize,
    pub text: String,
}

impl Explanation {
    pub fn of(screen: &Screen) -> Self {
        let reading = Reading::of(screen);
        let recorded = reading.last_link_event.and_then(|found| match found.value {
            LinkEvent::Failed(cause) => Some((LinkState::Failed, Some(cause), found.row)),
            LinkEvent::TurnedOff => Some((LinkState::Off, None, found.row)),
            LinkEvent::Connected | LinkEvent::Commanded => None,
        });
        let noticed = reading
            .notice
            .map(|found| (LinkState::Failed, Some(found.value), found.row));
        let indicated = reading
            .indicator
            .map(|found| (found.value.into(), None, found.row));
        let witnesses = [indicated, noticed, recorded].into_iter().flatten();
        let (link, link_row) = witnesses
            .clone()
            .next()
            .map(|(link, _, row)| (link, row))
            .unzip();
        let hold = screen_hold(&reading).map(Wording::of_hold);
        let rows = [
            ("link", link_row),
            ("activity", reading.work.map(|found| found.row)),
            ("composer", reading.composer.map(|found| found.row)),
            ("dialog", reading.dialog.map(|found| found.row)),
            ("usage_limit", reading.usage_limit),
            ("scrolled_back", reading.scrolled_back),
        ];
        let evidence = |row: usize| Evidence {
            row: row + 1,
            text: screen.rows()[row].text(),
        };
        Self {
            link: link.unwrap_or(LinkState::Unknown),
            cause: witnesses
                .filter_map(|(_, cause, _)| cause)
                .max()
                .filter(|_| link == Some(LinkState::Failed)),
            activity: Activity::of(&reading, None),
            composer: reading.composer().into(),
            dialog: reading.dialog.is_some(),
            usage_limit: reading.usage_limit.is_some(),
            safe_to_type: hold.is_none(),
            reason: hold.as_ref().map(|hold| hold.code.clone()),
            detail: hold.map(|hold| hold.detail),
            rows: rows
                .into_iter()
                .filter_map(|(finding, row)| Some((finding, evidence(row?))))
                .collect(),
        }
    }

    /// The findings on one line, as a recording's markers hold them.
    pub fn marker(&self) -> String {
        let Self {
            link,
            activity,
            composer,
            dialog,
            safe_to_type,
            ..
        } = self;
        let extras = [
            self.reason
                .as_ref()
                .map(|reason| format!(" reason={reason}")),
            self.cause.map(|cause| {
                format!(
                    " cause={}",
                    serde_json::json!(cause).as_str().unwrap_or_default()
                )
            }),
            self.usage_limit.then(|| " usage_limit=true".into()),
        ];
        let extras: String = extras.into_iter().flatten().collect();
        format!(
            "link={link} activity={activity} composer={composer} dialog={dialog} safe_to_type={safe_to_type}{extras}"
        )
    }
}
