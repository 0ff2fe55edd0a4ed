//! The recordings in `corpus/` are the reader's specification, and tmux is the emulator's judge.

mod support;

use std::fs;

use panekeep::report::Explanation;
use panekeep::screen::cast::{Cast, Event};
use panekeep::screen::{Row, Screen, Size};
use support::{Sandbox, eventually, has_findings, target};

/// `record` writes the markers with the reader that they test. So what each scene must show, in
/// this order, is also stated here, from what was done to bring it about. The last entry must hold
/// at the end.
const REARMED: &[&str] = &[
    "link=failed safe_to_type=true",
    "composer=draft",
    "composer=empty safe_to_type=true",
];
const EXPECTED: &[(&str, &[&str])] = &[
    ("plain", REARMED),
    ("ghost", REARMED),
    ("ghost-light", REARMED),
    ("ghost-light-ansi", REARMED),
    ("ghost-light-daltonized", REARMED),
    ("ghost-light-true-colour", REARMED),
    ("ghost-dark-ansi", REARMED),
    ("ghost-dark-daltonized", REARMED),
    ("ghost-dark-true-colour", REARMED),
    ("ghost-no-colour-manual", REARMED),
    (
        "ghost-no-colour",
        &[
            "link=failed reason=maybe_draft",
            "link=active safe_to_type=true",
        ],
    ),
    (
        "draft-no-colour",
        &[
            "link=failed reason=maybe_draft",
            "link=failed reason=draft",
            "reason=maybe_draft",
        ],
    ),
    (
        "draft-no-colour-vim",
        &[
            "link=failed reason=maybe_draft",
            "link=failed reason=draft",
            "reason=maybe_draft",
        ],
    ),
    ("status-line", REARMED),
    ("vim-insert", REARMED),
    ("vim-normal", REARMED),
    (
        "narrow",
        &["link=failed safe_to_type=true", "safe_to_type=true"],
    ),
    ("fullscreen", REARMED),
    (
        "fullscreen-long",
        &[
            "activity=busy",
            "link=failed safe_to_type=true cause=server",
            "safe_to_type=true",
        ],
    ),
    (
        "quotes",
        &[
            "link=active safe_to_type=true",
            "cause=server safe_to_type=true",
            "link=active safe_to_type=true",
        ],
    ),
    ("named", REARMED),
    (
        "small",
        &[
            "link=failed safe_to_type=true",
            "composer=draft",
            "safe_to_type=true",
        ],
    ),
    ("pointer-in-status-line", REARMED),
    ("stash", &["composer=draft", "composer=empty"]),
    ("background-shell", REARMED),
    ("under-a-shell", REARMED),
    (
        "usage-limit",
        &[
            "link=failed safe_to_type=true",
            "link=active safe_to_type=true",
        ],
    ),
    (
        "first-rearm",
        &[
            "link=failed cause=server",
            "dialog=true",
            "link=active safe_to_type=true",
        ],
    ),
    (
        "rearm",
        &[
            "link=active",
            "link=failed cause=server",
            "link=active safe_to_type=true",
        ],
    ),
    (
        "cycle",
        &[
            "link=active",
            "dialog=true",
            "link=off",
            "link=active safe_to_type=true",
        ],
    ),
    (
        "stream",
        &["activity=busy", "activity=idle safe_to_type=true"],
    ),
    (
        "not-connected",
        &["link=failed", "dialog=true composer=absent"],
    ),
    ("taken-over", &["link=failed cause=taken_over"]),
    (
        "needs-login",
        &["link=reconnecting", "link=failed cause=login"],
    ),
    ("refused", &["link=active", "link=failed cause=network"]),
    ("draft", &["composer=draft reason=draft"]),
    ("spaces", &["composer=draft reason=draft"]),
    ("one-letter", &["composer=draft reason=draft"]),
    ("own-command", &["composer=draft reason=draft"]),
    ("recalled", &["composer=draft reason=draft"]),
    ("shell-mode", &["reason=shell_mode"]),
    ("history-search", &["reason=focus_elsewhere"]),
    ("footer-focus", &["composer=empty reason=focus_elsewhere"]),
    ("thinking", &["activity=busy reason=busy"]),
    ("stalled", &["activity=busy reason=busy"]),
    (
        "background-agent",
        &["activity=busy reason=background_agent"],
    ),
    (
        "agent-selected",
        &["composer=empty reason=background_agent"],
    ),
    ("permission", &["dialog=true composer=absent"]),
    (
        "permission-and-draft",
        &["composer=draft", "dialog=true safe_to_type=false"],
    ),
    ("question", &["dialog=true composer=absent"]),
    ("own-panel", &["dialog=true composer=absent"]),
    ("model-picker", &["dialog=true composer=absent"]),
    ("scrolled-back", &["reason=scrolled_back"]),
    ("turned-off", &["link=active", "dialog=true", "link=off"]),
    (
        "never-on",
        &["link=unknown activity=idle dialog=false safe_to_type=true"],
    ),
    ("screen-reader", &["composer=absent safe_to_type=false"]),
    ("trust", &["dialog=true composer=absent"]),
    (
        "exited",
        &["composer=absent dialog=false safe_to_type=false"],
    ),
    ("killed", &["safe_to_type=false"]),
];

fn recordings() -> Vec<(String, Cast)> {
    let mut recordings = Vec::new();
    for release in panekeep::claude::TESTED_RELEASES {
        for file in fs::read_dir(support::corpus().join(release))
            .unwrap()
            .map(|file| file.unwrap().path())
        {
            let name = format!("{release}/{}", file.file_stem().unwrap().display());
            recordings.push((
                name,
                Cast::parse(&fs::read_to_string(file).unwrap()).unwrap(),
            ));
        }
    }
    recordings
}

#[test]
fn every_marker_is_read_again() {
    for (name, cast) in recordings() {
        let mut markers = 0;
        cast.play(|marker, screen| {
            markers += 1;
            assert_eq!(
                Explanation::of(screen).marker(),
                marker,
                "{name}, marker {markers}"
            );
        });
        assert!(markers > 0, "{name} has no marker");
    }
}

#[test]
fn every_scene_shows_what_was_done_in_it() {
    let (recordings, mut faults) = (recordings(), Vec::new());
    for (name, cast) in &recordings {
        let (_, expected) = EXPECTED
            .iter()
            .find(|(scene, _)| name.ends_with(&format!("/{scene}")))
            .expect(name);
        let mut markers = Vec::new();
        let end = Explanation::of(&cast.play(|marker, _| markers.push(marker.to_owned()))).marker();
        let mut remaining = markers.iter();
        let in_order = expected
            .iter()
            .all(|wanted| remaining.any(|marker| has_findings(marker, wanted)));
        if !in_order || !has_findings(&end, expected[expected.len() - 1]) {
            faults.push(format!("{name} should show {expected:?}, not {markers:#?}"));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    for (scene, _) in EXPECTED {
        assert!(
            recordings
                .iter()
                .any(|(name, _)| *name == format!("2.1.358/{scene}")),
            "{scene} is not recorded"
        );
    }
}

/// What tells one row from another for the reader. A blank's colour does not.
fn cells(row: &Row) -> Vec<(usize, char, bool, bool, Option<u32>)> {
    let visible = row
        .cells()
        .iter()
        .enumerate()
        .filter(|(_, cell)| !cell.is_blank() && cell.ch != '\0');
    visible
        .map(|(col, cell)| {
            (
                col,
                cell.ch,
                cell.style.is_dim(),
                cell.style.is_inverse(),
                cell.style.colour(),
            )
        })
        .collect()
}

/// Has tmux show each stream of bytes in a pane of its own, and compares its cells and cursor with
/// ours.
fn judge(cases: &[(String, Size, Vec<u8>)]) {
    let sandbox = Sandbox::new();
    sandbox.new_session("first", (80, 24), "cat");
    for (index, (name, size, bytes)) in cases.iter().enumerate() {
        let session = format!("case{index}");
        sandbox.write("bytes", bytes);
        // The title comes last, so it shows that tmux has read the rest.
        let play = r"stty raw -echo; head -c 1 >/dev/null; cat ../../bytes; printf '\033]2;played\007'; exec sleep 600";
        sandbox.new_session(
            &session,
            (size.cols(), size.rows()),
            &format!("stty -echo; printf '\\033]2;ready\\007'; {play}"),
        );
        assert!(eventually(
            || sandbox.format(&session, "#{pane_title}") == "ready"
        ));
        sandbox.keys(&session, &["x"]);
        assert!(
            eventually(|| sandbox.format(&session, "#{pane_title}") == "played"),
            "{name}"
        );

        let mut ours = Screen::new(*size);
        ours.feed(bytes);
        let theirs = Screen::from_capture(&sandbox.tmux(&[
            "capture-pane",
            "-p",
            "-e",
            "-t",
            &target(&session),
        ]))
        .unwrap();
        let plain = sandbox.screen(&session);
        for (number, row) in ours.rows().iter().enumerate() {
            // The text is compared without our emulator on tmux's side, so that a fault cannot
            // cancel out.
            assert_eq!(
                row.text(),
                plain.lines().nth(number).unwrap_or("").trim_end(),
                "{name}, row {number}"
            );
            assert_eq!(
                cells(row),
                theirs.rows().get(number).map(cells).unwrap_or_default(),
                "{name}, row {number}"
            );
        }
        let cursor = ours.cursor().unwrap();
        assert_eq!(
            format!("{},{}", cursor.col, cursor.row),
            sandbox.format(&session, "#{cursor_x},#{cursor_y}"),
            "{name}"
        );
        sandbox.tmux(&["kill-session", "-t", &target(&session)]);
    }
}

/// A look starts the screen afresh, so each stretch between two looks stands alone. This is the
/// longest.
fn longest_stretch(cast: &Cast) -> (Size, Vec<u8>) {
    let mut stretches = vec![(cast.size, Vec::new())];
    for (_, event) in &cast.events {
        match event {
            Event::Resize(size) => stretches.push((*size, Vec::new())),
            Event::Output(text) => stretches
                .last_mut()
                .unwrap()
                .1
                .extend_from_slice(text.as_bytes()),
            Event::Input(_) | Event::Marker(_) => {}
        }
    }
    stretches
        .into_iter()
        .max_by_key(|(_, bytes)| bytes.len())
        .unwrap()
}

#[test]
fn the_emulator_agrees_with_tmux_on_the_corpus() {
    let case = |(name, cast): (String, Cast)| {
        let (size, bytes) = longest_stretch(&cast);
        (name, size, bytes)
    };
    judge(&recordings().into_iter().map(case).collect::<Vec<_>>());
}

#[test]
fn the_emulator_agrees_with_tmux_on_what_the_corpus_lacks() {
    let fill = "1111111111\r\n2222222222\r\n3333333333\r\n4444444444\r\n5555555555";
    let cases = [
        "\x1b[2;4r\x1b[4;1H\n\nx\x1b[2;1H\x1bMy",
        "\x1b[2;3H\x1b[2@a\x1b[3;3H\x1b[3P\x1b[4;3H\x1b[4X",
        "\x1b[2;1H\x1b[2L\x1b[1;1H\x1b[M\x1b[S",
        "\x1b[3;5H\x1b[1J\x1b[4;5H\x1b[1K\x1b[2T",
        "\x1b[2;2H\x1b7\x1b[?1049hother\x1b[?1049lz\x1b[5;5H\x1b8w",
        "\x1b[H日本語日本語の\x1b[1;3Hx",
        "\x1b[H\x1b[38;2;2;2;2ma\x1b[48;5;2mb\x1b[2;7mc\x1b[22md\x1b[0;38:2::1:2:3me\x1b[>4;2mf\x1b[<ug\x1b[91mh",
        "\x1b[?7l\x1b[1;8Habcdef\x1b[?7h\x1b[2;9Habcdef\x1b[4h\x1b[4;2Hins",
        "\x1b[2;4r\x1b[?6h\x1b[9;2Hx\x1b[9Ay\x1b[?6l\x1b[2Ez\x1b[3b",
    ];
    let size = Size::new(10, 5).unwrap();
    judge(&cases.map(|case| {
        (
            format!("{case:?}"),
            size,
            format!("{fill}{case}").into_bytes(),
        )
    }));
}
