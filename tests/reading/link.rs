//! The indicator, and what only looks like it.

use crate::frame::{Frame, MODE};
use crate::onlooker::Onlooker;

#[test]
fn every_form_of_the_indicator_is_read_on_any_row_of_the_footer() {
    for (form, link) in [
        ("Remote Control active", "active"),
        ("Remote Control reconnecting", "reconnecting"),
        ("/rc active", "active"),
        ("/rc", "active"),
        ("/rc · focus", "active"),
        ("/rc connecting…", "connecting"),
        ("/rc reconnecting", "reconnecting"),
        ("/rc failed", "failed"),
    ] {
        let bare = || {
            Frame::idle()
                .replace(MODE, &format!("  {MODE}"))
                .shows("link=unknown")
        };
        let (mode_row, alone) = (bare().row_of(MODE), bare().right_aligned("", form));
        let linked = alone.replace(
            form,
            &format!("\x1b]8;;https://claude.ai/code/s\x1b\\{form}\x1b]8;;\x1b\\"),
        );
        for frame in [
            bare().replace(MODE, &bare().right_aligned(MODE, form)),
            bare().insert(mode_row, &alone),
            bare().insert(mode_row + 1, &linked),
        ] {
            frame.shows(&format!("link={link}"));
        }
    }
}

#[test]
fn a_quoted_failure_causes_no_rearm_and_a_quoted_indicator_hides_none() {
    let notice = "Remote Control disconnected — session not found on server — run /remote-control to reconnect";
    let hidden = || Frame::idle().replace(MODE, &format!("  {MODE}"));
    let indicator = hidden().right_aligned("", "/rc failed");
    for quote in [
        format!("● {notice}"),
        format!("❯ {notice}"),
        format!("● Log:\n  ∷ {notice}\n{indicator}"),
    ] {
        assert_eq!(
            Onlooker::default().next_keys(&hidden().said(&quote)),
            None,
            "{quote}"
        );
    }
    assert!(
        Onlooker::default()
            .next_keys(&hidden().said(&format!("∷ {notice}")))
            .is_some()
    );
    let quote = format!("● It shows\n{}", hidden().right_aligned("", "/rc active"));
    assert!(
        Onlooker::default()
            .next_keys(&Frame::failed().said(&quote))
            .is_some()
    );
}

#[test]
fn a_notice_that_stays_on_screen_after_a_recovery_causes_no_second_one() {
    for scene in ["plain", "narrow", "fullscreen-long"] {
        let frame = Frame::last(scene);
        assert!(frame.text().contains("∷ Remote Control disconnected"));
        assert_eq!(Onlooker::default().next_keys(&frame), None, "{scene}");
    }
}

#[test]
fn a_link_that_is_still_trying_is_left_to_it() {
    for form in ["/rc connecting…", "/rc reconnecting"] {
        let frame = Frame::failed().replace(MODE, &Frame::failed().right_aligned(MODE, form));
        assert_eq!(
            Onlooker::default().watch(&frame, 31 * 60_000),
            None,
            "{form}"
        );
    }
}
