//! What the owner is told, on a loopback stand-in for each endpoint.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::Value;

use crate::stand_in::{SETTINGS, Stage};
use crate::support::{eventually, pause, target};

/// Keeps the path and body of each request that it accepts.
#[derive(Clone)]
struct Endpoint {
    url: String,
    is_up: Arc<Mutex<bool>>,
    requests: Arc<Mutex<Vec<(String, String)>>>,
}

impl Endpoint {
    fn start(is_up: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let endpoint = Self { url, is_up: Arc::new(is_up.into()), requests: Arc::default() };
        let ours = endpoint.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().filter(|_| *ours.is_up.lock().unwrap()) {
                let mut reader = BufReader::new(&stream);
                let head: Vec<String> =
                    reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
                let body = std::io::read_to_string(reader.take(length.unwrap_or(0))).unwrap();
                ours.requests.lock().unwrap().push((head[0].split(' ').nth(1).unwrap().into(), body));
                _ = (&stream).write_all(b"HTTP/1.1 204 No Content\r\n\r\n");
            }
        });
        endpoint
    }

    fn bodies(&self, path: &str) -> Vec<String> {
        self.requests.lock().unwrap().iter().filter(|(to, _)| to == path).map(|(_, body)| body.clone()).collect()
    }
}

#[test]
fn an_incident_is_told_once_on_each_channel_as_data_and_outlasts_a_dead_endpoint_and_a_restart() {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(false));
    let (url, told) = (&endpoint.url, stage.path("told"));
    let command = format!("alert_command = 'echo \"$ALERT_SESSION\" >>{0}; cat >>{0}'", told.display());
    stage.configure(&format!("ntfy_url = '{url}/topic'\nwebhook_url = '{url}/hook'\n{command}"));
    let name = "@a\"b `touch hit` ü";
    stage.play(name, "needs-login");
    stage.await_reason(name, "needs_login");
    let watcher = stage.watch("auto");
    assert!(
        eventually(|| stage.read("told").lines().count() == 2 && stage.log().contains("cannot send")),
        "{}",
        stage.log()
    );
    watcher.end(Signal::KILL);
    *endpoint.is_up.lock().unwrap() = true;
    let _watcher = stage.watch("auto");
    assert!(eventually(|| endpoint.requests.lock().unwrap().len() == 2), "{}", stage.log());
    pause(3000);
    let hook: Value = serde_json::from_str(&endpoint.bodies("/hook").concat()).unwrap();
    assert_eq!([&hook["event"], &hook["session"], &hook["reason"]], ["trouble", name, "needs_login"]);
    assert!(hook["fix"].as_str().unwrap().starts_with("panekeep attach '@a"), "{hook}");
    assert!(matches!(&endpoint.bodies("/topic")[..], [text] if text.starts_with(name) && text.contains("/login")));
    assert!(
        stage.read("told").starts_with(name)
            && stage.read("told").lines().count() == 2
            && !stage.path("home/proj/hit").exists()
    );
}

#[test]
fn a_hold_is_told_only_when_it_lasts_and_then_so_is_the_recovery() {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(true));
    let url = &endpoint.url;
    stage.configure(&format!(
        "{SETTINGS}alert_after = 4\nwebhook_url = '{url}/hook'\nheartbeat_url = '{url}/beat'\nheartbeat_every = 1"
    ));
    ["held", "free"].iter().for_each(|name| stage.failed(name));
    stage.tmux(&["copy-mode", "-t", &target("held")]);
    let _watcher = stage.watch("auto");
    assert!(eventually(|| !endpoint.bodies("/hook").is_empty()), "{}", stage.log());
    stage.keys("held", &["-X", "cancel"]);
    assert!(eventually(|| endpoint.bodies("/hook").len() == 2 && endpoint.bodies("/beat").len() > 2));
    let told = |body: &String| {
        serde_json::from_str::<Value>(body).map(|alert| format!("{} {}", alert["session"], alert["reason"])).unwrap()
    };
    assert_eq!(
        endpoint.bodies("/hook").iter().map(told).collect::<Vec<_>>(),
        [r#""held" "copy_mode""#, r#""held" "recovered""#]
    );

    stage.panekeep(&["doctor", "--alert"]);
    assert!(endpoint.bodies("/hook")[2].contains(r#""event":"test""#));
}

#[test]
fn a_redirect_is_not_a_delivery() {
    let (sandbox, listener) = (crate::support::Sandbox::new(), std::net::TcpListener::bind("127.0.0.1:0").unwrap());
    sandbox.configure(&format!("webhook_url = 'http://{}/'", listener.local_addr().unwrap()));
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.write_all(b"HTTP/1.1 301 Moved\r\nLocation: /new\r\nContent-Length: 0\r\n\r\n").unwrap();
        std::io::copy(&mut stream, &mut std::io::sink())
    });
    let report = sandbox.panekeep(&["doctor", "--alert"]).stdout;
    assert!(report.contains("Webhook: it answered with status 301"), "{report}");
}
