//! An answer in place of the one that was asked for.

use axum::http::header::{ACCEPT, LOCATION};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use maud::html;

use super::markup::notice;

pub(super) enum Refusal {
    Text(StatusCode, String),
    Page(StatusCode, String),
    Redirect(String),
}

impl Refusal {
    /// A browser that was opening a page gets a page, and a script gets plain text.
    pub(super) fn new(status: StatusCode, why: &str, request: &HeaderMap) -> Self {
        let accepted = request.get(ACCEPT).and_then(|value| value.to_str().ok());
        if accepted.is_some_and(|kinds| kinds.contains("text/html")) {
            Self::Page(status, why.into())
        } else {
            Self::Text(status, why.into())
        }
    }

    pub(super) fn not_found(request: &HeaderMap) -> Self {
        Self::new(StatusCode::NOT_FOUND, "There is no such page.", request)
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self::Text(StatusCode::BAD_REQUEST, format!("{:#}", error.into()))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        match self {
            Self::Text(status, why) => (status, why).into_response(),
            Self::Page(status, why) => (status, Html(notice(&why, html! {}))).into_response(),
            Self::Redirect(location) => {
                (StatusCode::FOUND, [(LOCATION, location)], "").into_response()
            }
        }
    }
}
