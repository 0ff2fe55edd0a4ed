//! Just enough WebDriver for headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ran, Running, Sandbox, eventually};

pub struct Browser<'a> {
    sandbox: &'a Sandbox,
    address: String,
    _driver: Running,
}

impl<'a> Browser<'a> {
    pub fn open(sandbox: &'a Sandbox) -> Self {
        let driver = sandbox
            .command("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut driver = Running(driver.expect("this test needs chromium and chromedriver"));
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap())
            .lines()
            .map(Result::unwrap);
        let port = lines.find_map(|line| {
            Some(
                line.split_once("successfully on port ")?
                    .1
                    .trim_end_matches('.')
                    .to_owned(),
            )
        });
        let mut browser = Self {
            sandbox,
            address: format!("http://127.0.0.1:{}/session", port.unwrap()),
            _driver: driver,
        };
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
        ];
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        flags.extend(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        );
        let wanted = json!({"goog:chromeOptions": {"args": flags}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.address += &format!(
            "/{}",
            session["sessionId"]
                .as_str()
                .unwrap_or_else(|| panic!("{session}"))
        );
        browser
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        let arguments = [
            "--silent",
            "--data-raw",
            &body.to_string(),
            &format!("{}{path}", self.address),
        ];
        Ran::of(self.sandbox.command("curl").args(arguments)).json()["value"].take()
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
    }

    /// Tries again while the element is missing, or is being replaced.
    #[track_caller]
    fn act_on(&self, selector: &str, action: &str, body: Value) {
        let acted = eventually(|| {
            let found = self.post(
                "/element",
                json!({"using": "css selector", "value": selector}),
            );
            let id = found["element-6066-11e4-a52e-4f735466cecf"].as_str();
            id.is_some_and(|id| {
                self.post(&format!("/element/{id}/{action}"), body.clone())
                    .is_null()
            })
        });
        assert!(acted, "cannot {action} {selector}: {}", self.text("body"));
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act_on(selector, "click", json!({}));
    }

    /// Gives it the focus first.
    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text}));
    }

    /// Empty if it is missing or hidden.
    pub fn text(&self, selector: &str) -> String {
        let visible = format!(
            "[...document.querySelectorAll({})].filter((it) => it.checkVisibility())",
            json!(selector)
        );
        self.evaluate(&format!("{visible}.map((it) => it.textContent).join()"))
            .as_str()
            .unwrap()
            .into()
    }

    #[track_caller]
    pub fn await_text(&self, selector: &str, text: &str) {
        assert!(
            eventually(|| self.text(selector).contains(text)),
            "{selector} never had {text:?}: {}",
            self.text("body")
        );
    }
}

impl Drop for Browser<'_> {
    fn drop(&mut self) {
        _ = self
            .sandbox
            .command("curl")
            .args(["--silent", "--request", "DELETE", &self.address])
            .output();
    }
}
