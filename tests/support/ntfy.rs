//! A real ntfy server on loopback, and a phone that reads its topic and taps its buttons.

// Each test binary uses its own part of this.
#![allow(dead_code)]

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{Ran, Running, Sandbox, eventually};

/// It is as hard to guess as the one that `enable` makes.
pub const SECRET_TOPIC: &str = "panekeep-7d1e0b6f52c94a38a9e4c07f13b5d862";
pub const TOKEN: &str = "tk_q7w3e9r1t5y8u2i6o4p0a1s3d5f7g";

pub struct Ntfy<'a> {
    sandbox: &'a Sandbox,
    port: u16,
    topic: String,
    server: Option<Running>,
    signs_in: bool,
}

impl<'a> Ntfy<'a> {
    pub fn start(sandbox: &'a Sandbox, topic: &str) -> Self {
        let port = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .port();
        let mut ntfy = Self {
            sandbox,
            port,
            topic: topic.into(),
            server: None,
            signs_in: false,
        };
        ntfy.restart("");
        ntfy
    }

    /// Only the holder of `TOKEN` may use its topics, but for these rules.
    pub fn require_sign_in(&mut self, rules: &[&str]) {
        // This is a bcrypt hash of no password that a test uses.
        let hash = format!("$2a$10${}", "a".repeat(53));
        let file = self.sandbox.path("ntfy-users.db");
        self.signs_in = true;
        self.restart(&format!(
            "auth-file: {}\nauth-default-access: deny-all\nauth-users: ['owner:{hash}:user']\n\
             auth-tokens: ['owner:{TOKEN}']\nauth-access: {rules:?}",
            file.display()
        ));
    }

    /// Its messages outlast it. With no settings of a test's own, it has no rate limit.
    pub fn restart(&mut self, settings: &str) {
        self.stop();
        let limit = if settings.contains("visitor-request") {
            ""
        } else {
            "visitor-request-limit-exempt-hosts: 127.0.0.1"
        };
        let cache = self.sandbox.path("ntfy.db");
        let text = format!(
            "listen-http: 127.0.0.1:{}\ncache-file: {}\n{limit}\n{settings}\n",
            self.port,
            cache.display()
        );
        self.sandbox.write("ntfy.yml", text);
        let mut serve = self.sandbox.launch(program().to_str().unwrap());
        serve
            .arg("serve")
            .arg("--config")
            .arg(self.sandbox.path("ntfy.yml"));
        let log = std::fs::File::create(self.sandbox.path("ntfy.log")).unwrap();
        self.server = Some(Running(
            serve.stdout(Stdio::null()).stderr(log).spawn().unwrap(),
        ));
        let is_up = || self.curl(&[&self.address("v1/health")]).contains("true");
        assert!(eventually(is_up), "{}", self.sandbox.read("ntfy.log"));
    }

    pub fn stop(&mut self) {
        self.server = None;
    }

    pub fn address(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}/{path}", self.port)
    }

    pub fn setting(&self) -> String {
        format!("ntfy_url = '{}'\n", self.address(&self.topic))
    }

    /// All that the phone has received, oldest first.
    pub fn messages(&self) -> Vec<Value> {
        let (url, header) = (
            self.address(&format!("{}/json?poll=1", self.topic)),
            format!("Authorization: Bearer {TOKEN}"),
        );
        let printed = if self.signs_in {
            self.curl(&["-H", &header, &url])
        } else {
            self.curl(&[&url])
        };
        let messages = printed
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        messages
            .filter(|message| message["event"] == "message")
            .collect()
    }

    /// Waits for the first message about this session whose text has these words.
    #[track_caller]
    pub fn await_message(&self, name: &str, words: &str) -> Value {
        let (start, mut found) = (format!("{name} on "), None);
        let fits = |it: &Value| {
            it["title"].as_str().unwrap().starts_with(&start)
                && it["message"].as_str().unwrap().contains(words)
        };
        _ = eventually(|| {
            found = self.messages().into_iter().find(fits);
            found.is_some()
        });
        found.unwrap_or_else(|| {
            panic!(
                "no message about {name} has {words:?}: {:#?}\n{}{}",
                self.messages(),
                self.sandbox.log(),
                self.sandbox.journal()
            )
        })
    }

    /// Does what the app does, which sends no sign-in.
    #[track_caller]
    pub fn tap(&self, button: &Value) {
        assert_eq!(button["action"], "http");
        assert!(self.publish(
            button["url"].as_str().unwrap(),
            button["body"].as_str().unwrap()
        ));
    }

    /// Returns whether the server took it.
    pub fn publish(&self, url: &str, text: &str) -> bool {
        self.curl(&["--data-raw", text, url])
            .contains(r#""event":"message""#)
    }

    pub fn curl(&self, arguments: &[&str]) -> String {
        Ran::of(
            self.sandbox
                .launch("curl")
                .args(["--silent", "--noproxy", "*"])
                .args(arguments),
        )
        .stdout
    }
}

pub fn labels(message: &Value) -> Vec<&str> {
    let buttons = message["actions"].as_array().into_iter().flatten();
    buttons
        .map(|button| button["label"].as_str().unwrap())
        .collect()
}

/// `TEST_NTFY` picks a program that is not on the `PATH`.
fn program() -> PathBuf {
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|dir| dir.join("ntfy"))
            .find(|path| path.is_file())
    };
    let program = std::env::var_os("TEST_NTFY")
        .map(PathBuf::from)
        .or_else(on_path);
    program.expect(
        "these tests need ntfy 2.14 or later, with its server: install it, or set TEST_NTFY",
    )
}
