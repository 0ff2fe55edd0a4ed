//! Whether the service can be reached.

use std::process::Stdio;

use tokio::process::Command;

/// Any HTTP answer counts. Over HTTPS a captive portal fails the handshake, and so counts as offline.
///
/// curl brings the platform's own TLS, `HTTPS_PROXY` and `SSL_CERT_FILE`, and costs no memory between checks.
pub async fn is_reachable(url: &str) -> bool {
    let mut curl = Command::new("curl");
    curl.args(["--disable", "--silent", "--globoff", "--proto", "=http,https", "--max-time", "10", "--url", url]);
    match curl.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).status().await {
        Ok(status) => status.success(),
        Err(error) => {
            tracing::warn!("cannot run curl, so the network is taken to be up: {error}");
            true
        }
    }
}
