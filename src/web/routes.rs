//! Which request gets which answer.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, Request, State};
use axum::http::header::{CONTENT_TYPE, LOCATION};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::{map_request_with_state, map_response};
use axum::response::{Html, IntoResponse, Response, Sse};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use futures_util::stream;
use qrcode::QrCode;
use qrcode::render::svg;
use serde::Deserialize;
use tokio::time::timeout;

use super::updates::Updates;
use super::{MAX_BYTES, PATIENCE, Site, actions, metrics, page};
use crate::report::OutcomeView;

const SVG: &str = "image/svg+xml";
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    // The page's address holds the key, so no other site may be told it.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) fn router(site: Arc<Site>) -> Router {
    let file = |kind, text: &'static str| get(move || async move { typed(kind, text) });
    let routes = Router::new()
        .route("/", get(whole_page))
        .route("/events", get(events))
        .route("/act", post(act).layer(DefaultBodyLimit::max(MAX_BYTES)))
        .route("/metrics", get(metrics))
        .route("/qr.svg", get(qr_code))
        .route(
            "/page.css",
            file("text/css; charset=utf-8", include_str!("page.css")),
        )
        .route(
            "/page.js",
            file("text/javascript; charset=utf-8", include_str!("page.js")),
        )
        .route("/icon.svg", file(SVG, include_str!("icon.svg")))
        .fallback(async || Refusal::not_found())
        .with_state(site.clone());
    // A router's layers run after it has matched the path, so taking the key out of the path needs
    // an outer router.
    Router::new()
        .fallback_service(routes)
        .layer(map_request_with_state(site, admit))
        .layer(map_response(async |response: Response| (HEADERS, response)))
}

/// Passes a request on with the key taken out of its path, or answers it at once.
async fn admit(State(site): State<Arc<Site>>, request: Request) -> Result<Request, Refusal> {
    let (mut head, body) = request.into_parts();
    let path = site
        .access
        .admit(&head)
        .map_err(|(status, why)| Refusal::Text(status, why.into()))?;
    // The router alone would also run a GET's handler for a HEAD.
    if head.method
        != if path == "/act" {
            Method::POST
        } else {
            Method::GET
        }
    {
        return Err(Refusal::Text(
            StatusCode::METHOD_NOT_ALLOWED,
            "Changes need POST, and all else GET.".into(),
        ));
    }
    head.uri = match path {
        // The page's links are relative, so they keep the key only if its address ends with a
        // slash.
        "" => return Err(Refusal::Redirect(format!("{}/", site.access.key))),
        _ if !path.starts_with('/') => return Err(Refusal::not_found()),
        _ => format!("{path}?{}", head.uri.query().unwrap_or_default()).parse()?,
    };
    Ok(Request::from_parts(head, body))
}

async fn whole_page(State(site): State<Arc<Site>>) -> Result<Html<String>, Refusal> {
    let snapshot = site.snapshot().await?;
    let history = site.history().await?;
    Ok(Html(page::whole(&page::parts(&snapshot, &history))))
}

async fn events(State(site): State<Arc<Site>>) -> impl IntoResponse {
    Sse::new(stream::unfold(Updates::new(site), |mut updates| async {
        Some((Ok::<_, Infallible>(updates.next().await?), updates))
    }))
}

async fn act(
    State(site): State<Arc<Site>>,
    mut request: Request,
) -> Result<Json<OutcomeView>, Refusal> {
    // A script need not say that its body is a form, though `Form` insists on being told.
    request.headers_mut().insert(
        CONTENT_TYPE,
        HeaderValue::from_static("application/x-www-form-urlencoded"),
    );
    // The time limit covers only the body, because an action can wait a long time for its session
    // to be free.
    match timeout(PATIENCE, Form::from_request(request, &())).await? {
        Ok(Form(fields)) => Ok(Json(actions::perform(&site, fields).await?)),
        Err(FormRejection::BytesRejection(_)) => Err(Refusal::Text(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("The body is larger than the limit of {MAX_BYTES} bytes."),
        )),
        Err(rejection) => Err(Refusal::Text(
            StatusCode::BAD_REQUEST,
            rejection.body_text(),
        )),
    }
}

async fn metrics(State(site): State<Arc<Site>>) -> Result<Response, Refusal> {
    let snapshot = site.snapshot().await?;
    let history = site.history().await?;
    Ok(typed(
        "text/plain; version=0.0.4; charset=utf-8",
        metrics::render(&snapshot, &history.tally),
    ))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Link {
    url: String,
}

async fn qr_code(Query(Link { url }): Query<Link>) -> Result<Response, Refusal> {
    Ok(typed(
        SVG,
        QrCode::new(url)
            .map_err(anyhow::Error::msg)?
            .render::<svg::Color>()
            .build(),
    ))
}

fn typed(kind: &'static str, body: impl IntoResponse) -> Response {
    ([(CONTENT_TYPE, kind)], body).into_response()
}

/// An answer in place of the one that was asked for.
enum Refusal {
    Text(StatusCode, String),
    Redirect(String),
}

impl Refusal {
    fn not_found() -> Self {
        Self::Text(StatusCode::NOT_FOUND, "There is no such page.".into())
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
            Self::Redirect(location) => {
                (StatusCode::FOUND, [(LOCATION, location)], "").into_response()
            }
        }
    }
}
