//! Empty, a draft, or not a composer at all.

use panekeep::claude::Composer;

use crate::frame::{CURSOR, Frame, MODE, PROMPT, SAFE};

const DRAFT: &str = "composer=draft safe_to_type=false";

fn holding(cells: &str) -> Frame {
    Frame::idle().replace(PROMPT, &format!("{PROMPT}{cells}"))
}

#[test]
fn a_suggestion_is_no_draft_however_it_is_dimmed() {
    for suggestion in [
        "\x1b[2mrun the tests",
        "\x1b[7mr\x1b[27;2mun the tests",
        "\x1b[7mT\x1b[0;2mry\x1b[0m \x1b[2mthis\x1b[0m \x1b[2mnext",
        "\x1b[7mr\x1b[27m\x1b[38;2;9;9;9;2mun the tests",
    ] {
        holding(suggestion).shows(SAFE);
    }
}

#[test]
fn a_suggestion_stays_dim_on_the_row_that_it_wraps_onto() {
    let frame = Frame::idle();
    let prompt = frame.row_of(PROMPT);
    frame
        .insert(prompt + 1, "")
        .draw(prompt, 2, "\x1b[7mr\x1b[27;2mun all\r\n  the tests")
        .shows(SAFE);
}

#[test]
fn a_two_in_a_colour_does_not_dim_a_draft() {
    for colour in [
        "38;2;2;2;2",
        "38;5;2",
        "48;2;2;2;2",
        "48;5;2",
        "58;5;2",
        "38:2::2:2:2",
        "2;22",
    ] {
        // With the cursor at its start, only the dimness tells it from a suggestion.
        holding(&format!("\x1b[7mr\x1b[27m\x1b[{colour}mun the tests")).shows(DRAFT);
    }
}

#[test]
fn links_titles_and_charset_shifts_neither_hide_a_draft_nor_make_one() {
    for noise in [
        "\x1b]8;;http://a/2m\x1b\\",
        "\x1b]2;[2m\x07",
        "\x1b(B",
        "\x0e\x0f",
        "\x1b[>4;2m",
    ] {
        holding(&format!("\x1b[7mr\x1b[27m{noise}un the tests")).shows(DRAFT);
        holding(&format!("\x1b[7mr\x1b[27;2mun {noise}the tests")).shows(SAFE);
    }
}

#[test]
fn a_menus_row_with_a_dim_placeholder_is_no_empty_composer() {
    let row = "❯ \x1b[7m4\x1b[27;2m. Tell Claude what to change";
    Frame::idle()
        .replace(PROMPT, row)
        .shows("safe_to_type=false");
    Frame::last("permission")
        .replace("❯ 1. Yes", &format!(" {row}"))
        .shows("composer=absent dialog=true");
}

#[test]
fn only_the_last_box_counts() {
    let stale = |text: &str| format!("{rule}\n{PROMPT}{text}\n{rule}", rule = "─".repeat(100));
    Frame::idle().insert(4, &stale("an old draft")).shows(SAFE);
    Frame::last("draft").insert(4, &stale(CURSOR)).shows(DRAFT);
}

#[test]
fn a_shells_prompt_with_the_same_glyph_below_the_last_frame_is_no_composer() {
    let frame = Frame::idle();
    let below = frame.row_of(MODE) + 1;
    frame
        .insert(below, "❯ ")
        .shows("composer=absent safe_to_type=false");
}

#[test]
fn art_beside_the_box_is_no_draft_and_hides_no_indicator() {
    let beside = |frame: Frame| {
        let (prompt, art) = (
            frame.row_of(PROMPT),
            ["  /\\_/\\", " ( o.o )", "  > ^ <", "  Pixel"],
        );
        let frame = frame.replace(MODE, &format!("  {MODE}\x1b[75G/rc failed"));
        (prompt - 1..).zip(art).fold(frame, |frame, (row, line)| {
            frame.draw(row, 86, &format!("\x1b[K{line}"))
        })
    };
    beside(Frame::idle()).shows(SAFE).shows("link=failed");
    beside(Frame::last("draft")).shows(DRAFT);
}

#[test]
fn only_the_whole_command_and_nothing_more_is_ours_to_submit() {
    let read = |text| Frame::last("own-command").typed(text).reading().composer();
    assert_eq!(
        read("/remote-control"),
        Some(Composer::Command {
            cursor_at_end: true
        })
    );
    for text in [
        "/remote-contro",
        "te-control",
        "/remote-control ",
        "/remote-control x",
        "a/remote-control",
    ] {
        assert_eq!(read(text), Some(Composer::Draft), "{text}");
    }
}

#[test]
fn a_stash_blocks_only_where_a_command_would_bring_it_back() {
    Frame::last("2.1.220/stash").shows("composer=empty reason=stash");
    Frame::last("stash").shows(SAFE);
}
