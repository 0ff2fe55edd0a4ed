//! The files that are built into the binary.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Html;
use axum::routing::get;
use maud::html;

use super::markup::notice;

/// What is under this path needs no key. A browser may send an installed app's addresses to its
/// maker's servers, so none of them may hold the key.
pub(super) const PUBLIC: &str = "/app/";
pub(super) const SVG: &str = "image/svg+xml";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! file {
    ($folder:expr, $name:literal, $kind:expr) => {
        (
            $folder,
            $name,
            $kind,
            include_bytes!(concat!("browser/", $name)),
        )
    };
}

const FILES: [(&str, &str, &str, &[u8]); 13] = [
    file!("/", "page.js", SCRIPT),
    file!("/", "actions.js", SCRIPT),
    file!("/", "dom.js", SCRIPT),
    file!("/", "layout.js", SCRIPT),
    file!("/", "new.js", SCRIPT),
    file!("/", "strip.js", SCRIPT),
    file!("/", "toasts.js", SCRIPT),
    file!(PUBLIC, "install.js", SCRIPT),
    file!(PUBLIC, "launch.js", SCRIPT),
    file!(PUBLIC, "manifest.json", "application/manifest+json"),
    file!(PUBLIC, "page.css", "text/css; charset=utf-8"),
    file!(PUBLIC, "icon.svg", SVG),
    file!(PUBLIC, "icon.png", "image/png"),
];

pub(super) fn router() -> Router {
    let launcher = Html(notice(
        "This app has no key yet. Open the address from `panekeep ui` once in this browser, and then the app again.",
        html! { script type="module" src="launch.js" {} },
    ));
    let router = Router::new().route(PUBLIC, get(launcher));
    FILES
        .into_iter()
        .fold(router, |router, (folder, name, kind, bytes)| {
            let file = get(([(CONTENT_TYPE, kind)], bytes));
            router.route(&format!("{folder}{name}"), file)
        })
}
