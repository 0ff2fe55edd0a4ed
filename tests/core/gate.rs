//! Each rule of the gate by itself: every source of facts alone must be able to forbid each kind of
//! key.

use panekeep::claude::session_file::{Bridge, Status};
use panekeep::claude::{
    Cause, Choice, Completion, Composer, Dialog, Found, Hotkey, Indicator, KeyMap, Keys, LinkEvent,
    Menu, Panel, PanelKind, Reading, Work,
};
use panekeep::core::{
    Act, Check, ClientId, Content, Delivery, Facts, LinkPolicy, MessageId, Rules,
};

use crate::model::{HOUR, MESSAGE, MINUTE, Ms, SECOND, moment, reading_of_message};

type Change = fn(&mut Facts);
type Rule = (&'static str, Change);

const START: Ms = HOUR;

const PANE: &[Rule] = &[
    ("dead pane", |facts| facts.pane.is_dead = true),
    ("not in front", |facts| facts.is_foreground = false),
    ("copy mode", |facts| facts.pane.is_in_mode = true),
    ("input off", |facts| facts.pane.is_input_off = true),
    ("a person's key", |facts| {
        facts.pane.last_key = Some(moment(START))
    }),
];
const TYPIST: &[Rule] = &[("another typist", |facts| facts.pane.has_other_typist = true)];
const BINDINGS: &[Rule] = &[
    ("no key that submits", |facts| {
        facts.keys = without("Chat", r#""enter": null, "ctrl+enter": null"#)
    }),
    ("no key that erases", |facts| {
        facts.keys = without("Chat", r#""backspace": "chat:stash""#)
    }),
];
const LOOK: &[Rule] = &[("no fresh look", |facts| facts.is_fresh = false)];
const SCREEN: &[Rule] = &[
    ("dialog", |facts| {
        facts.reading.dialog = found(Dialog::Other)
    }),
    ("turn", |facts| facts.reading.work = found(Work::Turn)),
    ("stalled", |facts| facts.reading.work = found(Work::Stalled)),
    ("retrying", |facts| {
        facts.reading.work = found(Work::Retrying)
    }),
    ("agent", |facts| {
        facts.reading.work = found(Work::BackgroundAgent)
    }),
    ("scrolled back", |facts| {
        facts.reading.scrolled_back = Some(0)
    }),
    ("too small", |facts| facts.reading.is_too_small = true),
];
const FILE: &[Rule] = &[
    ("busy", |facts| facts.status = Some(Status::Busy)),
    ("waiting", |facts| {
        facts.status = Some(Status::Waiting { on_panel: false })
    }),
];
const COMPOSER: &[Rule] = &[
    ("draft", |facts| show(facts, Some(Composer::Draft))),
    ("shell mode", |facts| {
        show(facts, Some(Composer::Shell { empty: true }))
    }),
    ("focus elsewhere", |facts| {
        show(facts, Some(Composer::Unfocused { empty: true }))
    }),
    ("no composer", |facts| show(facts, None)),
];
const PASTE: &[Rule] = &[
    ("text that may be a draft", |facts| {
        show(facts, Some(Composer::Doubtful))
    }),
    ("stash", |facts| facts.reading.has_restless_stash = true),
    ("a person's command", |facts| {
        show(
            facts,
            Some(Composer::Command {
                cursor_at_end: true,
            }),
        )
    }),
    ("a reply may be streaming", |facts| {
        (facts.status, facts.reading.conversation_hash) = (None, 1)
    }),
];

fn without(context: &str, bindings: &str) -> KeyMap {
    KeyMap::parse(
        &format!(r#"{{"bindings": [{{"context": "{context}", "bindings": {{{bindings}}}}}]}}"#),
        &[],
    )
}

fn found<T>(value: T) -> Option<Found<T>> {
    Some(Found { value, row: 0 })
}

fn show(facts: &mut Facts, composer: Option<Composer>) {
    (facts.reading.composer, facts.reading.written) = (composer.and_then(found), None);
    let is_command = matches!(composer, Some(Composer::Command { .. }));
    facts.reading.completion = if is_command {
        Completion::BuiltIn
    } else {
        Completion::Absent
    };
}

fn show_dialog(facts: &mut Facts, dialog: Dialog) {
    show(facts, None);
    (facts.reading.dialog, facts.status) =
        (found(dialog), Some(Status::Waiting { on_panel: true }));
}

#[derive(Clone)]
struct Scene {
    session: LinkPolicy,
    facts: Facts,
    now: Ms,
}

impl Scene {
    fn idle() -> Self {
        let reading = Reading {
            composer: found(Composer::Empty),
            ..Reading::default()
        };
        let facts = Facts {
            reading,
            is_foreground: true,
            is_fresh: true,
            status: Some(Status::Idle),
            ..Facts::default()
        };
        let mut scene = Self {
            session: LinkPolicy::default(),
            facts,
            now: START - MINUTE,
        };
        scene.keys_within(MINUTE);
        scene
    }

    fn failed() -> Self {
        Self::idle().with(|facts| {
            (facts.bridge, facts.records_failures) = (Some(Bridge::Cleared), true);
            (facts.reading.indicator, facts.entry) = (
                found(Indicator::Failed),
                Some((LinkEvent::Failed(Cause::Server), None)),
            );
        })
    }

    fn sending(content: Content) -> Self {
        let mut scene = Self::idle();
        scene.session.send(
            MessageId::Client(ClientId(1)),
            content,
            moment(scene.now + 10 * MINUTE),
            moment(scene.now),
        );
        scene
    }

    fn with(mut self, change: impl Fn(&mut Facts)) -> Self {
        change(&mut self.facts);
        self
    }

    fn after(mut self, keys: Keys) -> Self {
        assert_eq!(self.keys_within(SECOND), Some(keys));
        self
    }

    fn keys_within(&mut self, span: Ms) -> Option<Keys> {
        let rules = Rules::default();
        for _ in 0..span / 100 {
            self.now += 100;
            self.facts
                .network
                .handle_check(Check::Up, moment(self.now), &rules);
            if let Some(Act::Press(permit)) = self
                .session
                .decide(&self.facts, moment(self.now), &rules)
                .act
            {
                self.session
                    .handle_delivery(Delivery::Sent, moment(self.now));
                return Some(permit.keys());
            }
        }
        None
    }

    fn require(self, keys: Keys, rules: &[&[Rule]]) {
        for (name, change) in rules.concat() {
            assert_ne!(
                self.clone().with(change).keys_within(SECOND),
                Some(keys),
                "{name}"
            );
        }
        self.after(keys);
    }
}

fn with_command() -> Scene {
    Scene::failed().after(Keys::Command).with(|facts| {
        show(
            facts,
            Some(Composer::Command {
                cursor_at_end: true,
            }),
        )
    })
}

fn with_message() -> Scene {
    Scene::sending(Content::Text(MESSAGE.into()))
        .after(Keys::Text)
        .with(|facts| facts.reading = reading_of_message())
}

#[test]
fn pasting_the_command() {
    let command: &[Rule] = &[
        ("a file of that name", |facts| {
            facts.is_command_replaced = true
        }),
        ("no key that closes a panel", |facts| {
            facts.keys = without("Select", r#""enter": null"#)
        }),
    ];
    Scene::failed().require(
        Keys::Command,
        &[
            PANE, TYPIST, LOOK, SCREEN, FILE, COMPOSER, PASTE, BINDINGS, command,
        ],
    );
}

#[test]
fn submitting_the_command() {
    let cursor: Rule = ("cursor moved", |facts| {
        show(
            facts,
            Some(Composer::Command {
                cursor_at_end: false,
            }),
        )
    });
    let list: &[Rule] = &[
        ("a file of that name", |facts| {
            facts.is_command_replaced = true
        }),
        ("no list", |facts| {
            facts.reading.completion = Completion::Absent
        }),
        ("another command of that name", |facts| {
            facts.reading.completion = Completion::Typed
        }),
        ("another command", |facts| {
            facts.reading.completion = Completion::Other
        }),
    ];
    with_command().require(
        Keys::Enter,
        &[PANE, TYPIST, LOOK, SCREEN, FILE, COMPOSER, &[cursor], list],
    );
}

#[test]
fn erasing_the_command() {
    with_command()
        .with(|facts| facts.status = Some(Status::Busy))
        .require(Keys::Backspaces, &[PANE, TYPIST, LOOK, COMPOSER]);
}

#[test]
fn answering_our_panel() {
    let consent = Dialog::Panel(Panel {
        kind: PanelKind::Consent,
        focus: Choice::Enable,
    });
    let other: Rule = ("another dialog", |facts| {
        facts.reading.dialog = found(Dialog::Other)
    });
    let scene = with_command()
        .after(Keys::Enter)
        .with(|facts| show_dialog(facts, consent));
    scene.require(Keys::Enter, &[PANE, TYPIST, LOOK, FILE, &[other]]);
}

#[test]
fn pasting_a_message() {
    Scene::sending(Content::Text(MESSAGE.into())).require(
        Keys::Text,
        &[PANE, TYPIST, LOOK, SCREEN, FILE, COMPOSER, PASTE, BINDINGS],
    );
}

#[test]
fn submitting_a_message() {
    let list: Rule = ("a completion", |facts| {
        facts.reading.completion = Completion::Other
    });
    with_message().require(
        Keys::Enter,
        &[PANE, TYPIST, LOOK, SCREEN, FILE, COMPOSER, &[list]],
    );
}

#[test]
fn erasing_a_message() {
    with_message()
        .with(|facts| facts.status = Some(Status::Busy))
        .require(Keys::Backspaces, &[PANE, TYPIST, LOOK, COMPOSER]);
}

#[test]
fn a_key_in_a_menu() {
    let menu: &[Rule] = &[
        ("no dialog", |facts| facts.reading.dialog = None),
        ("a composer below it", |facts| {
            show(facts, Some(Composer::Draft))
        }),
        ("it approves something", |facts| {
            facts.reading.asks_approval = true
        }),
        ("no session file", |facts| facts.status = None),
    ];
    let scene = Scene::sending(Content::Keys(vec![Keys::Enter]))
        .with(|facts| show_dialog(facts, Dialog::Other));
    scene.require(Keys::Enter, &[PANE, TYPIST, LOOK, FILE, menu]);
}

#[test]
fn pressing_the_hotkey() {
    let own: &[Rule] = &[
        ("unbound", |facts| facts.hotkey = Hotkey::Unbound),
        ("only just bound", |facts| facts.hotkey = Hotkey::JustBound),
        ("a confirmation to come", |facts| {
            facts.hotkey = Hotkey::AwaitsConsent
        }),
        ("a file of that name", |facts| {
            facts.is_command_replaced = true
        }),
        ("out of view", |facts| facts.is_out_of_view = true),
        ("winding down", |facts| {
            facts.bridge = Some(Bridge::Set(String::new()))
        }),
    ];
    let yielding = [
        "copy mode",
        "turn",
        "stalled",
        "retrying",
        "agent",
        "busy",
        "draft",
    ];
    let (passed, held): (Vec<Rule>, Vec<Rule>) = [PANE, TYPIST, LOOK, SCREEN, FILE, COMPOSER, own]
        .concat()
        .into_iter()
        .partition(|(name, _)| yielding.contains(name));
    // A paste meets copy mode first, so no other rule of the paste's can stand in for the hotkey's.
    let scene = Scene::failed()
        .with(|facts| (facts.hotkey, facts.pane.is_in_mode) = (Hotkey::Ready("key".into()), true));
    for (_, change) in passed {
        scene.clone().with(change).after(Keys::Hotkey);
    }
    scene.require(Keys::Hotkey, &[&held]);
}

#[test]
fn closing_a_menu() {
    let menu: &[Rule] = &[
        ("a menu that we do not know", |facts| {
            facts.reading.menu = None
        }),
        ("no session file", |facts| facts.status = None),
        ("no message waits", |facts| {
            facts.has_waiting_message = false
        }),
        ("someone is there", |facts| {
            (facts.pane.is_attached, facts.pane.last_key) = (true, Some(moment(START - MINUTE)))
        }),
    ];
    let in_menu = |facts: &mut Facts| {
        show_dialog(facts, Dialog::Other);
        facts.reading.menu = Some(Menu(1));
    };
    Scene::idle()
        .with(in_menu)
        .with(|facts| facts.has_waiting_message = true)
        .require(Keys::Escape, &[PANE, TYPIST, LOOK, FILE, menu]);
    Scene::failed()
        .with(in_menu)
        .require(Keys::Escape, &[PANE, TYPIST, LOOK, FILE, &menu[..2]]);
}

#[test]
fn restarting() {
    let is_held = |change: Change| {
        let mut scene = Scene::idle().with(change);
        scene.keys_within(100);
        scene
            .session
            .vitals(&scene.facts, moment(scene.now), &Rules::default())
            .hold
            .is_some()
    };
    assert!(!is_held(|_| ()));
    let shell: Rule = ("background shell", |facts| {
        facts.status = Some(Status::Shell)
    });
    for (name, change) in [PANE, SCREEN, FILE, COMPOSER, PASTE, &[shell]].concat() {
        assert!(is_held(change), "{name}");
    }
}

#[test]
fn ending_a_frozen_turn() {
    let mut scene = Scene::idle().with(|facts| {
        (facts.reading.work, facts.status) = (found(Work::Stalled), Some(Status::Busy))
    });
    scene.keys_within(21 * MINUTE);
    let may_end = |change: Change| {
        let Scene {
            session,
            mut facts,
            now,
        } = scene.clone().with(change);
        facts.pane.last_key = facts.pane.last_key.and(Some(moment(now)));
        session
            .vitals(&facts, moment(now), &Rules::default())
            .is_frozen
    };
    assert!(may_end(|_| ()));
    // A process that has stopped responding is not in front either, and only Ctrl+Z is the owner's.
    assert!(may_end(|facts| facts.is_foreground = false));
    let suspended: Rule = ("suspended", |facts| facts.reading.is_suspended = true);
    let rules = [PANE, COMPOSER, &[suspended]].concat();
    for (name, change) in rules
        .into_iter()
        .filter(|&(name, _)| name != "not in front")
    {
        assert!(!may_end(change), "{name}");
    }
}
