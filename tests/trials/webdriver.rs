//! Just enough WebDriver for headless Chromium.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Ran, Running, Sandbox, eventually};

pub const ENTER: &str = "\u{e007}";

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

    /// Sends a command of the DevTools protocol.
    #[track_caller]
    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        let body = json!({"cmd": command, "params": parameters});
        let result = self.post("/goog/cdp/execute", body);
        assert!(result["error"].is_null(), "{command}: {result}");
        result
    }

    pub fn visit(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// A phone's screen, with touches in place of a mouse.
    pub fn become_phone(&self) {
        self.devtools(
            "Emulation.setDeviceMetricsOverride",
            json!({"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": true}),
        );
        self.devtools(
            "Emulation.setTouchEmulationEnabled",
            json!({"enabled": true}),
        );
    }

    /// A minimized window's page is hidden, as a tab in the background is.
    pub fn set_hidden(&self, is_hidden: bool) {
        let window = self.devtools("Browser.getWindowForTarget", json!({}))["windowId"].take();
        let state = if is_hidden { "minimized" } else { "normal" };
        self.devtools(
            "Browser.setWindowBounds",
            json!({"windowId": window, "bounds": {"windowState": state}}),
        );
        self.await_true(&format!("document.hidden === {is_hidden}"));
    }

    /// The point in the window that is halfway down an element, and this share of the way across.
    #[track_caller]
    pub fn point(&self, selector: &str, across: f64) -> [f64; 2] {
        let place = self.evaluate(&format!("{}.getBoundingClientRect()", query(selector)));
        let [x, y, width, height] = ["x", "y", "width", "height"]
            .map(|name| place[name].as_f64().unwrap_or_else(|| panic!("{place}")));
        [x + width * across, y + height / 2.0]
    }

    /// The touch goes to whatever is at that point.
    pub fn tap(&self, [x, y]: [f64; 2]) {
        for (kind, points) in [
            ("touchStart", json!([{"x": x, "y": y}])),
            ("touchEnd", json!([])),
        ] {
            self.devtools(
                "Input.dispatchTouchEvent",
                json!({"type": kind, "touchPoints": points}),
            );
        }
    }

    #[track_caller]
    pub fn await_true(&self, expression: &str) {
        assert!(
            eventually(|| self.evaluate(expression) == true),
            "{expression} stayed {}: {}",
            self.evaluate(expression),
            self.text("body")
        );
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

    #[track_caller]
    pub fn retype(&self, selector: &str, text: &str) {
        self.act_on(selector, "clear", json!({}));
        self.type_in(selector, text);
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

/// The script that finds an element.
pub fn query(selector: &str) -> String {
    format!("document.querySelector({})", json!(selector))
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
