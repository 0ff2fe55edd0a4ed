//! The states that Claude Code can be in when its link drops, and how to bring each about.

use rustix::process::Signal;

use crate::lab::Lab;
use crate::support::{eventually, kill, target};

const STATUS_LINE: &str =
    r#"--settings '{"statusLine":{"type":"command","command":"date","refreshInterval":1}}'"#;
const POINTED_STATUS_LINE: &str =
    r#"--settings '{"statusLine":{"type":"command","command":"echo ❯ main · ◯ 0%"}}'"#;
const VIM: &str = r#"--settings '{"editorMode":"vim"}'"#;
const FULLSCREEN: &str = r#"--settings '{"tui":"fullscreen"}'"#;
const ASKS: &str = "--permission-mode default";
const QUOTES: &str = r"say Remote Control disconnected — Another connection took over this session\n\n/rc failed\n\n✻ Thinking… (3s · esc to interrupt)\n\n────────────────\n❯ 1. Yes\n  2. No\n\nDo you want to proceed? Esc to cancel";
const BACKGROUND_SHELL: &str = r#"tool Bash {"command":"sleep 900","run_in_background":true}"#;
const BACKGROUND_AGENT: &str = r#"tool Agent {"description":"scout","prompt":"think 900","subagent_type":"general-purpose","run_in_background":true}"#;
const QUESTION: &str = r#"tool AskUserQuestion {"questions":[{"question":"Which?","header":"Pick","multiSelect":false,"options":[{"label":"A","description":"a"},{"label":"B","description":"b"}]}]}"#;

#[derive(Clone, Copy)]
pub enum Step {
    Submit(&'static str),
    Type(&'static str),
    Key(&'static str),
    Await(&'static str),
    /// A tmux command, with the pane as its target.
    Tmux(&'static [&'static str]),
    Model(&'static str),
    Kill(Signal),
    /// Until the turn has ended.
    Rest,
}
use Step::*;

#[derive(Clone, Copy)]
pub struct Scene {
    pub name: &'static str,
    pub size: (usize, usize),
    /// `{}` stands for `claude --remote-control NAME`.
    pub command: &'static str,
    pub arguments: &'static str,
    pub steps: &'static [Step],
    /// What `status` gives once the link has dropped and panekeep has done all that it will.
    pub reason: &'static str,
}

const fn scene(
    name: &'static str,
    arguments: &'static str,
    steps: &'static [Step],
    reason: &'static str,
) -> Scene {
    Scene {
        name,
        size: (100, 30),
        command: "exec {}",
        arguments,
        steps,
        reason,
    }
}

const fn idle(name: &'static str, arguments: &'static str, steps: &'static [Step]) -> Scene {
    scene(name, arguments, steps, "connected")
}

const TWO_TURNS: &[Step] = &[
    Submit("say one"),
    Await("● one"),
    Rest,
    Submit("say two"),
    Await("❯\u{a0}run the tests"),
];
const UNDER_A_SHELL: &str = "bash --norc -ic '{}; exec bash --norc'";

pub const IDLE: &[Scene] = &[
    Scene {
        size: (80, 24),
        ..idle("plain", "", &[])
    },
    idle("ghost", "", TWO_TURNS),
    idle("status-line", STATUS_LINE, &[]),
    idle("vim-insert", VIM, &[]),
    idle("vim-normal", VIM, &[Key("Escape")]),
    Scene {
        size: (38, 30),
        ..idle("narrow", "", &[])
    },
    Scene {
        size: (60, 12),
        ..idle("small", "", &[])
    },
    Scene {
        size: (120, 40),
        ..idle("fullscreen", FULLSCREEN, &[])
    },
    idle(
        "fullscreen-long",
        FULLSCREEN,
        &[Submit("stream 2"), Await("hare"), Rest],
    ),
    Scene {
        size: (200, 50),
        ..idle("quotes", "", &[Submit(QUOTES), Await("● Remote"), Rest])
    },
    idle("pointer-in-status-line", POINTED_STATUS_LINE, &[]),
    idle(
        "stash",
        "",
        &[Type("for later"), Key("C-s"), Await("tashed")],
    ),
    idle("named", "--name my-work", &[]),
    idle(
        "background-shell",
        "--allowedTools Bash",
        &[Submit(BACKGROUND_SHELL), Await("1 shell")],
    ),
    Scene {
        command: UNDER_A_SHELL,
        ..idle("under-a-shell", "", &[])
    },
];

const NO_COLOUR: &str = "exec env NO_COLOR=1 {}";
const TRUE_COLOUR: &str = "exec env COLORTERM=truecolor CLAUDE_CODE_TMUX_TRUECOLOR=1 {}";

/// A suggestion in each theme and colour mode but the dark default, and a draft that looks the
/// same.
pub const COLOURS: &[Scene] = &[
    idle(
        "ghost-light",
        r#"--settings '{"theme":"light"}'"#,
        TWO_TURNS,
    ),
    idle(
        "ghost-light-ansi",
        r#"--settings '{"theme":"light-ansi"}'"#,
        TWO_TURNS,
    ),
    idle(
        "ghost-light-daltonized",
        r#"--settings '{"theme":"light-daltonized"}'"#,
        TWO_TURNS,
    ),
    idle(
        "ghost-dark-ansi",
        r#"--settings '{"theme":"dark-ansi"}'"#,
        TWO_TURNS,
    ),
    idle(
        "ghost-dark-daltonized",
        r#"--settings '{"theme":"dark-daltonized"}'"#,
        TWO_TURNS,
    ),
    Scene {
        command: TRUE_COLOUR,
        ..idle(
            "ghost-light-true-colour",
            r#"--settings '{"theme":"light"}'"#,
            TWO_TURNS,
        )
    },
    Scene {
        command: TRUE_COLOUR,
        ..idle("ghost-dark-true-colour", "", TWO_TURNS)
    },
    Scene {
        command: NO_COLOUR,
        ..idle("ghost-no-colour", "", TWO_TURNS)
    },
    Scene {
        command: NO_COLOUR,
        ..idle("ghost-no-colour-manual", ASKS, TWO_TURNS)
    },
    Scene {
        command: NO_COLOUR,
        ..scene(
            "draft-no-colour",
            "",
            &[Type("run the tests"), Key("Home")],
            "draft",
        )
    },
    Scene {
        command: NO_COLOUR,
        ..scene(
            "draft-no-colour-vim",
            VIM,
            &[Type("run the tests"), Key("Escape"), Key("0")],
            "draft",
        )
    },
];

/// These need a service that refuses the model, or change the pane in ways that a recording cannot
/// hold.
pub const IDLE_ODDLY: &[Scene] = &[
    idle(
        "usage-limit",
        "",
        &[
            Model("limit"),
            Submit("say hi"),
            Await(" limit"),
            Model("up"),
        ],
    ),
    idle(
        "own-pipe",
        "",
        &[Tmux(&["pipe-pane", "cat >../own-pipe.log"])],
    ),
    idle(
        "resized",
        "",
        &[Tmux(&["resize-window", "-x", "70", "-y", "20"])],
    ),
    idle(
        "synchronized",
        "",
        &[
            Tmux(&["split-window", "-d", "stty raw; cat >../neighbour.log"]),
            Tmux(&["set", "-w", "synchronize-panes", "on"]),
        ],
    ),
];

pub const BLOCKED_ON_SCREEN: &[Scene] = &[
    scene("draft", "", &[Type("half a thought")], "draft"),
    scene("spaces", "", &[Type("  ")], "draft"),
    scene("one-letter", "", &[Type("y"), Key("Left")], "draft"),
    scene("own-command", "", &[Type("/remote-control")], "draft"),
    scene(
        "recalled",
        "",
        &[Submit("say one"), Await("● one"), Rest, Key("Up")],
        "draft",
    ),
    scene("shell-mode", "", &[Type("!")], "shell_mode"),
    scene(
        "history-search",
        "",
        &[Key("C-r"), Await("search prompts")],
        "focus_elsewhere",
    ),
    scene(
        "footer-focus",
        "--allowedTools Bash",
        &[
            Submit(BACKGROUND_SHELL),
            Await("1 shell"),
            Await("● Done."),
            Rest,
            Key("Down"),
            Await("to view"),
        ],
        "focus_elsewhere",
    ),
    scene("thinking", STATUS_LINE, &[Submit("think 900")], "busy"),
    scene("stalled", "", &[Submit("hang")], "busy"),
    scene(
        "background-agent",
        ASKS,
        &[Submit(BACKGROUND_AGENT), Await("◯")],
        "background_agent",
    ),
    scene(
        "agent-selected",
        ASKS,
        &[
            Submit(BACKGROUND_AGENT),
            Await("◯"),
            Await("● Done."),
            Key("Down"),
            Key("Down"),
            Key("Down"),
        ],
        "background_agent",
    ),
    scene(
        "permission",
        ASKS,
        &[Submit("run touch approved"), Await("Do you want")],
        "dialog",
    ),
    scene(
        "permission-and-draft",
        ASKS,
        &[Submit("run touch approved"), Type("dra")],
        "dialog",
    ),
    scene(
        "question",
        ASKS,
        &[Submit(QUESTION), Await("Which?")],
        "dialog",
    ),
    scene(
        "own-panel",
        "",
        &[Submit("/remote-control"), Await("❯ Continue")],
        "dialog",
    ),
    scene(
        "model-picker",
        "",
        &[Submit("/model"), Await("Select model")],
        "dialog",
    ),
    scene(
        "scrolled-back",
        FULLSCREEN,
        &[
            Submit("stream 2"),
            Await("hare"),
            Rest,
            Key("PageUp"),
            Await("Jump to bottom"),
        ],
        "scrolled_back",
    ),
    scene(
        "turned-off",
        "",
        &[
            Submit("/remote-control"),
            Await("❯ Continue"),
            Key("Up"),
            Key("Up"),
            Key("Enter"),
            Await("disconnected."),
        ],
        "turned_off",
    ),
    Scene {
        command: "exec claude",
        ..scene("never-on", "", &[Submit(QUOTES)], "never_on")
    },
    scene("screen-reader", "--ax-screen-reader", &[], "unreadable"),
    Scene {
        command: "cd /usr; exec claude",
        ..scene("trust", "", &[Await("No, exit")], "link_unknown")
    },
    // With no process, there is no session to give a reason for.
    Scene {
        command: UNDER_A_SHELL,
        ..scene(
            "exited",
            "",
            &[
                Submit("say one"),
                Await("● one"),
                Rest,
                Submit("/exit"),
                Await("bash-"),
            ],
            "",
        )
    },
    Scene {
        command: UNDER_A_SHELL,
        ..scene("killed", "", &[Kill(Signal::KILL)], "")
    },
];

pub const BLOCKED_OTHERWISE: &[Scene] = &[
    scene("copy-mode", "", &[Tmux(&["copy-mode"])], "copy_mode"),
    scene(
        "input-off",
        "",
        &[Tmux(&["select-pane", "-d"])],
        "input_off",
    ),
    scene(
        "dead-pane",
        "",
        &[
            Tmux(&["set", "-w", "remain-on-exit", "on"]),
            Kill(Signal::KILL),
        ],
        "dead_pane",
    ),
    // Stopped, it never learns of the drop.
    Scene {
        command: UNDER_A_SHELL,
        ..scene("suspended", "", &[Key("C-z"), Await("bash-")], "connected")
    },
    scene("streaming", STATUS_LINE, &[Submit("stream 900")], "busy"),
];

impl Scene {
    pub fn has_link(&self) -> bool {
        self.command.contains("{}")
    }

    /// Whether its link is still up once it is prepared, in a process that is running.
    pub fn can_drop(&self) -> bool {
        let ends_link = |step: &Step| {
            matches!(
                step,
                Kill(_) | Submit("/exit") | Key("C-z") | Await("disconnected.")
            )
        };
        self.has_link() && !self.steps.iter().any(ends_link)
    }

    /// A fault of the model's reaches every session in the lab.
    fn needs_the_lab_alone(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, Model(_)))
    }

    pub fn start(&self, lab: &Lab) {
        let claude = format!("claude --remote-control {} {}", self.name, self.arguments);
        lab.new_session(self.name, self.size, &self.command.replace("{}", &claude));
        if self.has_link() {
            lab.await_connections(self.name, 1);
            lab.pane(self.name).await_start();
        } else {
            lab.await_text(self.name, "❯");
        }
    }

    fn prepare(&self, lab: &Lab) {
        let (name, pane) = (self.name, lab.pane(self.name));
        for step in self.steps {
            match *step {
                Submit(text) => pane.submit(text),
                Type(text) => pane.send(&["-l", text]),
                Key(key) => pane.press(key),
                Rest => await_rest(lab, name),
                Await(text) => lab.await_text(name, text),
                Tmux(command) => {
                    _ = lab.tmux(&[&[command[0], "-t", &target(name)], &command[1..]].concat())
                }
                Model(state) => lab.order(&["model", state]),
                Kill(signal) => {
                    assert!(
                        eventually(|| lab.session(name)["pid"].is_u64()),
                        "{name} was never found:\n{}",
                        lab.log()
                    );
                    kill(lab.pid(name), signal);
                }
            }
        }
    }

    /// The prompts that preparing it submits.
    pub fn prompts(&self) -> impl Iterator<Item = &'static str> {
        let own = self.steps.iter().filter_map(|step| {
            if let Submit(text) = step {
                Some(*text)
            } else {
                None
            }
        });
        own.chain(["think 900"])
    }
}

pub fn prepare(lab: &Lab, scenes: &[Scene]) {
    let (alone, together): (Vec<&Scene>, _) =
        scenes.iter().partition(|scene| scene.needs_the_lab_alone());
    for batch in together.chunks(6).chain(alone.chunks(1)) {
        std::thread::scope(|scope| {
            batch
                .iter()
                .for_each(|scene| _ = scope.spawn(|| scene.prepare(lab)))
        });
    }
}

pub fn droppable(scenes: &[Scene]) -> Vec<&'static str> {
    scenes
        .iter()
        .filter(|scene| scene.can_drop())
        .map(|scene| scene.name)
        .collect()
}

pub fn await_rest(lab: &Lab, name: &str) {
    assert!(
        eventually(|| lab.session(name)["activity"] == "idle"),
        "{:#}\n{}",
        lab.session(name),
        lab.log()
    );
}
