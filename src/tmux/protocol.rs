//! The grammar of one line in control mode.

use nom::branch::alt;
use nom::bytes::complete::tag;
use nom::character::complete::{char, u32, u64};
use nom::combinator::{all_consuming, rest, value};
use nom::sequence::preceded;
use nom::{IResult, Parser};

use super::PaneId;

/// The three fields that tie a reply's first line to its last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Guard {
    time: u64,
    number: u64,
    flags: u32,
}

impl Guard {
    /// This is false for the replies to the command line's own command and to the user's hooks.
    pub(super) fn answers_us(self) -> bool {
        self.flags & 1 == 1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Line<'a> {
    Output {
        pane: PaneId,
        escaped: &'a [u8],
    },
    Begin(Guard),
    End(Guard),
    /// A pane, window or session has come, gone or changed.
    Changed,
    SessionChanged {
        id: u32,
    },
    Exit,
    Other,
}

pub(super) fn parse(line: &[u8]) -> Line<'_> {
    let parsed = alt((
        (tag("%output %"), u32, char(' '), rest).map(|(_, id, _, escaped)| Line::Output {
            pane: PaneId(id),
            escaped,
        }),
        preceded(tag("%begin "), guard).map(Line::Begin),
        preceded(alt((tag("%end "), tag("%error "))), guard).map(Line::End),
        preceded(tag("%session-changed $"), u32).map(|id| Line::SessionChanged { id }),
        value(Line::Changed, change),
        value(Line::Exit, tag("%exit")),
    ))
    .parse(line);
    parsed.map_or(Line::Other, |(_, line)| line)
}

fn guard(input: &[u8]) -> IResult<&[u8], Guard> {
    let fields = all_consuming((u64, char(' '), u64, char(' '), u32));
    fields
        .map(|(time, _, number, _, flags)| Guard {
            time,
            number,
            flags,
        })
        .parse(input)
}

fn change(input: &[u8]) -> IResult<&[u8], &[u8]> {
    alt((
        tag("%layout-change"),
        tag("%window-add"),
        tag("%window-close"),
        tag("%unlinked-window-add"),
        tag("%unlinked-window-close"),
        tag("%sessions-changed"),
        tag("%session-renamed"),
        tag("%pane-mode-changed"),
    ))
    .parse(input)
}
