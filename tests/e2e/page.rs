//! The page's server: whom it answers, and what it refuses. `trials/browser/` has the page
//! itself.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use rustix::process::Signal;
use serde_json::json;

use crate::keeping::sandbox;
use crate::stand_in::{SETTINGS, Stage};
use crate::support::{Ran, Sandbox, eventually, pause};

struct Page {
    port: u16,
    key: String,
}

impl Page {
    fn of(sandbox: &Sandbox) -> Self {
        let address = sandbox.panekeep(&["ui", "--json"]).json();
        Self {
            port: address["port"].as_u64().unwrap() as u16,
            key: address["key"].as_str().unwrap().into(),
        }
    }

    fn connect(&self) -> std::io::Result<TcpStream> {
        TcpStream::connect(("127.0.0.1", self.port))
    }

    /// `KEY` and `PORT` stand for the real ones.
    fn begin(&self, line: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = (!headers.iter().any(|header| header.starts_with("Host")))
            .then_some(&"Host: 127.0.0.1:PORT");
        let headers: String = headers
            .iter()
            .chain(host)
            .map(|header| format!("{header}\r\n"))
            .collect();
        let head = format!(
            "{line} HTTP/1.1\r\n{headers}Content-Length: {}\r\nConnection: close\r\n\r\n",
            body.len()
        );
        let mut stream = self.connect().unwrap();
        _ = stream.write_all(
            (head
                .replace("KEY", &self.key)
                .replace("PORT", &self.port.to_string())
                + body)
                .as_bytes(),
        );
        stream
    }

    fn send(&self, line: &str, headers: &[&str], body: &str) -> String {
        let mut response = Vec::new();
        _ = self.begin(line, headers, body).read_to_end(&mut response);
        String::from_utf8(response).unwrap()
    }

    fn get(&self, path: &str) -> String {
        self.send(&format!("GET /KEY/{path}"), &[], "")
    }
}

#[test]
fn every_request_needs_the_key_our_host_and_our_origin() {
    let stage = Stage::new();
    stage.configure(&format!("{SETTINGS}ui_hosts = ['desk.example']"));
    stage.play("api", "turned-off");
    let _watcher = stage.watch("auto");
    stage.await_reason("api", "turned_off");
    let page = Page::of(&stage);
    let nearly = format!("GET /{}x/", &page.key[..31]);
    let (pause, large) = (
        "action=pause&name=api",
        format!("action=pause&name=api&folder={}", "x".repeat(17_000)),
    );
    for (status, line, headers, body) in [
        (200, "GET /KEY/", &[][..], ""),
        (302, "GET /KEY", &[], ""),
        (200, "GET /KEY/", &["Host: localhost:9"], ""),
        (
            200,
            "GET /KEY/",
            &["Host: Desk.example", "Origin: https://desk.example"],
            "",
        ),
        (200, "GET /metrics", &["Authorization: Bearer KEY"], ""),
        (401, "GET /", &[], ""),
        (401, "GET /metrics", &[], ""),
        (401, "GET /page.js", &[], ""),
        (401, "GET /events", &[], ""),
        (401, "GET /needy", &[], ""),
        (401, "GET /folders", &[], ""),
        (401, "POST /begin", &[], pause),
        (401, "POST /cancel", &[], "ticket=1"),
        (200, "GET /app/manifest.json", &[], ""),
        (404, "GET /app/../needy", &[], ""),
        (405, "POST /app/", &[], pause),
        (403, "GET /app/", &["Host: rebound.example"], ""),
        (
            403,
            "POST /KEY/begin",
            &["Origin: https://other.example"],
            pause,
        ),
        (405, "GET /KEY/begin?action=pause&name=api", &[], ""),
        (413, "POST /KEY/begin", &[], &large),
        (400, "POST /KEY/accept", &[], "offer=pause"),
        (410, "POST /KEY/check", &[], "ticket=1"),
        (401, &nearly, &[], ""),
        (401, "GET /metrics", &["Authorization: Bearer KEY0"], ""),
        (401, "POST /act", &[], pause),
        (403, "GET /KEY/", &["Host: rebound.example:PORT"], ""),
        (403, "GET /KEY/", &["Host: 127.0.0.1.rebound.example"], ""),
        (
            403,
            "POST /KEY/act",
            &["Origin: https://other.example"],
            pause,
        ),
        (403, "POST /KEY/act", &["Origin: http://127.0.0.1:9"], pause),
        (403, "POST /KEY/act", &["Origin: null"], pause),
        (405, "GET /KEY/act?action=pause&name=api", &[], ""),
        (405, "POST /KEY/", &[], pause),
        (413, "POST /KEY/act", &[], &large),
        (400, "POST /KEY/act", &[], "action=send&name=api"),
        (
            400,
            "POST /KEY/act",
            &[],
            "action=new&name=x&folder=%2F&arguments=-p",
        ),
        (404, "GET /KEY/../state/panes.json", &[], ""),
    ] {
        let response = page.send(line, headers, body);
        assert!(
            response.starts_with(&format!("HTTP/1.1 {status}")),
            "{line} {headers:?}: {response}"
        );
        assert!(
            response.contains("content-security-policy: default-src 'none'")
                && (status == 200 || !response.contains("turned"))
        );
    }
    assert!(
        !page
            .send(
                "GET /KEY/",
                &[&format!("Padding: {}", "x".repeat(17_000))],
                ""
            )
            .contains(" 200 ")
    );
    assert_eq!(
        (
            &stage.session("api")["paused"],
            stage.received("api").as_str()
        ),
        (&json!(false), "")
    );
    assert!(
        page.send("POST /KEY/act", &["Origin: http://127.0.0.1:PORT"], pause)
            .contains(r#""ok":true"#)
    );
    assert_eq!(stage.session("api")["paused"], true);
    assert!(!(stage.log() + &stage.journal()).contains(&page.key));
    #[cfg(target_os = "linux")]
    assert!(TcpStream::connect(("127.0.0.2", page.port)).is_err());
}

#[test]
fn what_is_served_without_the_key_does_not_hold_it() {
    let stage = Stage::new();
    let _watcher = stage.watch("auto");
    let page = Page::of(&stage);
    for path in [
        "/",
        "/app/",
        "/app/manifest.json",
        "/app/launch.js",
        "/app/install.js",
    ] {
        let response = page.send(&format!("GET {path}"), &["Accept: text/html"], "");
        assert!(
            response.contains("panekeep") && !response.contains(&page.key),
            "{response}"
        );
    }
}

#[test]
fn markup_stays_text_and_no_conversation_is_shown() {
    let stage = Stage::new();
    let (name, folder) = ("<img src=x onerror=\"a()\">", "home/<script>'&");
    std::fs::create_dir(stage.path(folder)).unwrap();
    let (command, size) = stage.player(name, "draft");
    stage.new_session(
        name,
        size,
        &format!("cd \"{}\"; {command}", stage.path(folder).display()),
    );
    let _watcher = stage.watch("auto");
    stage.await_reason(name, "draft");
    let html = Page::of(&stage).get("");
    assert!(
        html.contains("&lt;img src=x onerror=&quot;a()&quot;&gt;")
            && html.contains("~/&lt;script&gt;'&amp;"),
        "{html}"
    );
    assert!(!html.contains("<img src=x") && !html.contains("<script>"));
    assert!(
        stage
            .panekeep(&["screen", name])
            .stdout
            .contains("half a thought")
            && !html.contains("half a thought")
    );
}

#[test]
fn a_new_sessions_name_reaches_claude_code_only_as_a_slug() {
    let sandbox = sandbox("claude = '~/../bin/claude'");
    let _watcher = sandbox.watch("auto");
    let page = Page::of(&sandbox);
    assert!(
        page.send("POST /KEY/act", &[], "action=new&name=x&folder=proj")
            .contains("whole path")
    );
    let _waiting = page.begin(
        "POST /KEY/act",
        &[],
        "action=new&name=--model+Do+it%21&folder=~%2Fproj",
    );
    assert!(
        eventually(|| sandbox.read("home/launches").contains("--remote-control")),
        "{}",
        sandbox.journal()
    );
    assert_eq!(
        sandbox
            .read("home/launches")
            .lines()
            .skip(3)
            .collect::<Vec<_>>(),
        ["--remote-control=model-do-it"]
    );
}

#[test]
fn connections_are_capped_and_stalled_browsers_hold_nothing_up() {
    let stage = Stage::new();
    let _watcher = stage.watch("auto");
    let page = Page::of(&stage);
    let stalled: Vec<TcpStream> = (0..64)
        .map(|_| page.begin("GET /KEY/events", &[], ""))
        .collect();
    assert_eq!(page.get(""), "");
    stage.failed("api");
    stage.await_rearm("api");
    drop(stalled);
    assert!(eventually(|| page.get("").contains("The link is back.")));
}

#[test]
fn nothing_listens_unasked_and_only_a_fixed_port_has_a_lasting_key() {
    let stage = Stage::new();
    let watcher = stage.watch("auto");
    let first = Page::of(&stage);
    stage.configure("ui_hosts = 'desk.example'");
    assert_eq!(
        stage.panekeep(&["ui", "--json"]).json()["proxied"],
        json!([format!("https://desk.example/{}/", first.key)])
    );
    watcher.end(Signal::TERM);
    let watcher = stage.watch("auto");
    assert!(first.connect().is_err() && !stage.path("home/pk/state/ui.key").exists());
    assert_ne!(Page::of(&stage).key, first.key);

    stage.configure(&format!("ui_port = {}", first.port));
    watcher.signal(Signal::HUP);
    assert!(eventually(|| first.connect().is_ok()), "{}", stage.log());
    let fixed = Page {
        key: stage.read("home/pk/state/ui.key"),
        ..first
    };
    assert_eq!(
        stage
            .path("home/pk/state/ui.key")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    watcher.end(Signal::KILL);
    let watcher = stage.watch("auto");
    assert!(fixed.get("").contains("No sessions yet"));
    stage.configure("");
    watcher.signal(Signal::HUP);
    assert!(eventually(|| fixed.connect().is_err()));
}

#[test]
fn ui_opens_a_browser_without_putting_the_key_on_a_command_line_and_over_ssh_gives_the_tunnel() {
    let stage = Stage::new();
    ["bin/xdg-open", "bin/open"]
        .iter()
        .for_each(|name| stage.script(name, "echo \"$@\" >>~/opened"));
    let _watcher = stage.watch("auto");
    let Page { port, key } = Page::of(&stage);
    let run = |arguments: &[&str], variables: &[(&str, &str)]| {
        Ran::of(
            stage
                .panekeep_command(arguments)
                .env("DISPLAY", ":9")
                .envs(variables.to_vec()),
        )
    };
    assert_eq!(
        run(&["ui", "--no-open"], &[]).stdout,
        format!("http://127.0.0.1:{port}/{key}/\n")
    );
    let remote = run(
        &["ui"],
        &[
            ("SSH_CONNECTION", "192.0.2.1 5000 192.0.2.7 2222"),
            ("USER", "me"),
        ],
    );
    assert!(
        remote.stderr.contains(&format!(
            "ssh -N -L {port}:127.0.0.1:{port} -p 2222 me@192.0.2.7"
        )),
        "{}",
        remote.stderr
    );
    pause(300);
    assert!(!stage.path("home/opened").exists());
    run(&["ui"], &[]);
    assert!(eventually(|| stage
        .read("home/opened")
        .ends_with("ui.html\n")));
    assert!(
        stage.read("home/pk/state/ui.html").contains(&key)
            && !stage.read("home/opened").contains(&key)
    );
}

#[test]
fn the_strip_is_drawn_from_the_journal_and_metrics_count_what_happens() {
    let stage = Stage::new();
    let line = |hours_ago: u64, session, event, mut more: serde_json::Value| {
        let time =
            humantime::format_rfc3339(SystemTime::now() - Duration::from_secs(hours_ago * 3600))
                .to_string();
        (more["time"], more["session"], more["event"]) =
            (time.into(), json!(session), json!(event));
        format!("{more}\n")
    };
    let state = |state| json!({"state": state});
    stage.write(
        "home/pk/state/journal.jsonl.1",
        line(30, "api", "connected", state("connected")),
    );
    let today = [
        line(18, "api", "rearming", state("dropped")),
        line(16, "api", "recovered", state("connected")),
        line(12, "panekeep", "woke", json!({"seconds": 3600})),
        line(6, "api", "down", state("down")),
        line(3, "api", "revived", state("connected")),
    ];
    stage.write("home/pk/state/journal.jsonl", today.concat());
    let _watcher = stage.watch("auto");
    let page = Page::of(&stage);
    stage.failed("api");
    stage.await_rearm("api");
    assert!(
        page.send("POST /KEY/act", &[], "action=rearm&name=api")
            .contains("nothing was done")
    );
    let html = page.get("");
    for (kind, hour, hours) in [
        ("connected", 0, 6),
        ("dropped", 6, 2),
        ("asleep", 11, 1),
        ("down", 18, 3),
        ("unwatched", 21, 3),
        ("action", 6, 0),
    ] {
        let rectangle = html
            .split(&format!("<rect class=\"{kind}\""))
            .nth(1)
            .unwrap();
        let minutes = |name| {
            rectangle
                .split(&format!(" {name}=\""))
                .nth(1)
                .unwrap()
                .split('"')
                .next()
                .unwrap()
                .parse::<i64>()
                .unwrap()
        };
        assert!(
            (minutes("x") - hour * 60).abs() <= 6 && (minutes("width") - hours * 60).abs() <= 6,
            "{kind}: {rectangle}"
        );
    }
    assert!(eventually(|| page
        .get("metrics")
        .contains("panekeep_outcomes_total{outcome=\"recovered\"} 1\n")));
    let metrics = page.get("metrics");
    for sample in [
        "sessions{state=\"active\"} 1",
        "recovery_seconds_bucket{le=\"+Inf\"} 1",
        "recovery_seconds_count 1",
    ] {
        assert!(
            metrics.contains(&format!("\npanekeep_{sample}\n")),
            "{metrics}"
        );
    }
}
