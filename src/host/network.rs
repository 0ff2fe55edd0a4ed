//! The few requests that panekeep makes.
//!
//! curl brings the platform's own TLS, `HTTPS_PROXY` and `SSL_CERT_FILE`, and costs no memory
//! between requests.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};

/// Returns the status of any answer. Over HTTPS a captive portal fails the handshake, and so gives
/// none.
pub(crate) async fn status_of(url: &str) -> std::io::Result<Option<u16>> {
    let arguments = [
        "--output",
        "/dev/null",
        "--write-out",
        "%{http_code}",
        "--url",
        url,
    ];
    let output = curl()
        .args(arguments)
        .stdout(Stdio::piped())
        .output()
        .await?;
    Ok(String::from_utf8_lossy(&output.stdout)
        .parse()
        .ok()
        .filter(|_| output.status.success()))
}

/// The server answered, but with a status that means that it did not take the request.
#[derive(Debug, thiserror::Error)]
#[error("it answered with status {0}")]
pub(crate) struct BadStatus(pub u16);

impl BadStatus {
    /// Whether the same request would always get this status. A temporary redirect may be a captive
    /// portal's.
    pub(crate) fn is_final(&self) -> bool {
        matches!(self.0, 301 | 308 | 400..500) && !matches!(self.0, 408 | 429)
    }
}

/// Sends a GET, or a POST if there is a body.
pub(crate) async fn request(url: &str, headers: &[&str], body: Option<&str>) -> Result<()> {
    let arguments = ["--output", "/dev/null", "--write-out", "%{http_code}"];
    let output = start(&arguments, url, headers, body)
        .await?
        .wait_with_output()
        .await?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim()
    );
    let status = String::from_utf8_lossy(&output.stdout)
        .parse()
        .context("curl gave no status")?;
    // A redirect is a failure too, because curl does not follow it and so nothing was delivered.
    ensure!((200..300).contains(&status), BadStatus(status));
    Ok(())
}

/// Sends a GET whose answer goes on for ever. The child prints it as it comes, at a bounded rate.
pub(crate) async fn stream(url: &str, headers: &[&str]) -> Result<Child> {
    let arguments = [
        "--no-buffer",
        "--fail",
        "--max-time",
        "0",
        "--connect-timeout",
        "10",
        "--limit-rate",
        "1M",
    ];
    start(&arguments, url, headers, None).await
}

/// The address and the headers can be secrets, so they reach curl by a pipe.
async fn start(
    arguments: &[&str],
    url: &str,
    headers: &[&str],
    body: Option<&str>,
) -> Result<Child> {
    let options = [("url", url)]
        .into_iter()
        .chain(headers.iter().map(|&header| ("header", header)))
        .chain(body.map(|body| ("data-raw", body)));
    let escape = |value: &str| {
        value
            .replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
            .replace('\r', "\\r")
    };
    let config: String = options
        .map(|(name, value)| format!("{name} = \"{}\"\n", escape(value)))
        .collect();
    let mut child = curl()
        .args(arguments)
        .args(["--show-error", "--config", "-"])
        .stdout(Stdio::piped())
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .context("cannot run curl")?;
    child
        .stdin
        .take()
        .context("curl has no input")?
        .write_all(config.as_bytes())
        .await?;
    Ok(child)
}

fn curl() -> Command {
    let mut curl = Command::new("curl");
    curl.args([
        "--disable",
        "--silent",
        "--globoff",
        "--proto",
        "=http,https",
        "--max-time",
        "10",
    ]);
    curl.stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    curl
}
