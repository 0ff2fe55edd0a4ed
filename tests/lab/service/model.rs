//! The model, whose reply is scripted by the prompt.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::reply::{self, Events, Reply};
use super::{Service, new_id, since_epoch};
use crate::faults::ModelFault;

const SUGGESTION: &str = "run the tests";
/// With wide characters and markup, to exercise the emulator.
const PROSE: &str = "A quick brown hare outruns the `watchdog`, 途中で一休み, and naps. ";
const PIECE_GAP: Duration = Duration::from_millis(50);
const PING_GAP: Duration = Duration::from_millis(500);
const LIMIT_LASTS: Duration = Duration::from_secs(120);
const WEEKLY_LIMIT_LASTS: Duration = Duration::from_hours(72);

enum Script {
    Say(String),
    Think(Duration),
    Stream(Duration),
    Hang,
    Tool { name: String, input: String },
}

impl Script {
    fn of(prompt: &str) -> Self {
        let (verb, rest) = prompt.split_once(' ').unwrap_or((prompt, ""));
        let seconds = rest
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        match (verb, seconds, rest.split_once(' ')) {
            ("say", ..) => Self::Say(rest.replace(r"\n", "\n")),
            ("think", Some(time), _) => Self::Think(time),
            ("stream", Some(time), _) => Self::Stream(time),
            ("hang", ..) => Self::Hang,
            ("run", ..) => Self::Tool {
                name: "Bash".into(),
                input: json!({ "command": rest }).to_string(),
            },
            ("tool", _, Some((name, input))) => Self::Tool {
                name: name.into(),
                input: input.into(),
            },
            _ => Self::Say("Done.".into()),
        }
    }
}

pub async fn answer(service: &Service, request: Value) -> Reply {
    let texts = last_texts(&request);
    let task = task_script(&texts);
    // The record of an earlier slash command travels with whatever starts the next turn.
    let is_record = |text: &str| {
        ["<local-command-", "<command-name>"]
            .iter()
            .any(|tag| text.starts_with(tag))
    };
    let mut said = texts
        .iter()
        .filter(|text| task.is_none() || !is_record(text))
        .map(|text| without_reminders(text));
    let prompt = said.find(|text| !text.is_empty());
    // Claude Code also asks for titles and suggestions, which nobody submitted.
    let is_turn = request["tools"]
        .as_array()
        .is_some_and(|tools| !tools.is_empty())
        && !prompt
            .as_ref()
            .is_some_and(|text| text.starts_with("[SUGGESTION"));
    if is_turn {
        let fields =
            json!({ "text": prompt, "messages": request["messages"].as_array().map(Vec::len) });
        service.record(
            if prompt.is_some() {
                "prompt"
            } else {
                "continued"
            },
            fields,
        );
    }
    let script = match is_turn {
        true => Script::of(task.or(prompt.as_deref()).unwrap_or_default()),
        false => Script::Say(SUGGESTION.into()),
    };
    match (
        ModelFault::load(&service.folder),
        request["stream"] == true,
        script,
    ) {
        (ModelFault::Limit, ..) => usage_limit("five_hour", LIMIT_LASTS),
        (ModelFault::Weekly, ..) => usage_limit("seven_day", WEEKLY_LIMIT_LASTS),
        (ModelFault::Status(401), ..) => reply::error(401, "authentication_error"),
        (ModelFault::Status(status), ..) => reply::error(status, "api_error"),
        (ModelFault::Up, true, script) => {
            let (events, reply) = reply::stream();
            events.send(
                "message_start",
                json!({ "message": message(&request, json!([]), None) }),
            );
            tokio::spawn(perform(script, events));
            reply
        }
        // A stalled stream is retried without streaming.
        (ModelFault::Up, false, Script::Hang) => std::future::pending().await,
        (ModelFault::Up, false, _) => reply::ok(message(
            &request,
            json!([{ "type": "text", "text": "ok" }]),
            Some("end_turn"),
        )),
    }
}

async fn perform(script: Script, events: Events) {
    let open = |block: Value| {
        events.send(
            "content_block_start",
            json!({ "index": 0, "content_block": block }),
        )
    };
    let add =
        |delta: Value| events.send("content_block_delta", json!({ "index": 0, "delta": delta }));
    let open_text = || open(json!({ "type": "text", "text": "" }));
    let say = |text: &str| add(json!({ "type": "text_delta", "text": text }));
    let started = Instant::now();
    match &script {
        Script::Say(text) => {
            open_text();
            say(text);
        }
        Script::Think(time) => {
            while started.elapsed() < *time && events.is_open_after(PING_GAP).await {
                events.send("ping", json!({}));
            }
            open_text();
            say("Done.");
        }
        Script::Stream(time) => {
            open_text();
            let mut endings = ["", "\n", "\n\n"].iter().cycle();
            while started.elapsed() < *time && events.is_open_after(PIECE_GAP).await {
                say(&format!("{PROSE}{}", endings.next().unwrap_or(&"")));
            }
        }
        Script::Hang => while events.is_open_after(PING_GAP).await {},
        Script::Tool { name, input } => {
            open(json!({ "type": "tool_use", "id": new_id("toolu"), "name": name, "input": {} }));
            add(json!({ "type": "input_json_delta", "partial_json": input }));
        }
    }
    let reason = if matches!(script, Script::Tool { .. }) {
        "tool_use"
    } else {
        "end_turn"
    };
    events.send("content_block_stop", json!({ "index": 0 }));
    events.send(
        "message_delta",
        json!({ "delta": { "stop_reason": reason }, "usage": { "output_tokens": 12 } }),
    );
    events.send("message_stop", json!({}));
}

fn usage_limit(window: &str, lasts: Duration) -> Reply {
    let mut reply = reply::error(429, "rate_limit_error");
    let headers = reply.headers_mut();
    headers.insert(
        "anthropic-ratelimit-unified-status",
        "rejected".try_into().expect("ASCII"),
    );
    headers.insert(
        "anthropic-ratelimit-unified-representative-claim",
        window.try_into().expect("ASCII"),
    );
    headers.insert(
        "anthropic-ratelimit-unified-reset",
        (since_epoch() + lasts).as_secs().into(),
    );
    reply
}

fn message(request: &Value, content: Value, stop_reason: Option<&str>) -> Value {
    json!({
        "type": "message",
        "id": new_id("msg"),
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": stop_reason,
        "usage": { "input_tokens": 100, "output_tokens": 1 },
    })
}

/// What the last message says after any tool result, from the end backwards.
fn last_texts(request: &Value) -> Vec<&str> {
    let last = request["messages"]
        .as_array()
        .and_then(|all| all.iter().rfind(|message| message["role"] == "user"));
    match last.map(|message| &message["content"]) {
        Some(Value::String(text)) => vec![text],
        Some(Value::Array(blocks)) => {
            let blocks = blocks
                .iter()
                .rev()
                .take_while(|block| block["type"] != "tool_result");
            blocks.filter_map(|block| block["text"].as_str()).collect()
        }
        _ => Vec::new(),
    }
}

/// A background task's description comes back when it ends, and `[[SCRIPT]]` in it scripts that
/// turn.
fn task_script<'a>(texts: &[&'a str]) -> Option<&'a str> {
    let notification = texts.first()?.split_once("<task-notification>")?.1;
    Some(notification.split_once("[[")?.1.split_once("]]")?.0)
}

fn without_reminders(text: &str) -> String {
    let mut parts = text.split("<system-reminder>");
    let before = parts.next().unwrap_or_default();
    let after: String = parts
        .map(|part| {
            part.split_once("</system-reminder>")
                .map_or(part, |(_, rest)| rest)
        })
        .collect();
    format!("{before}{after}").trim().into()
}
