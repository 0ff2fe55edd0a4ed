//! Which request gets which answer.

use std::convert::Infallible;
use std::sync::Arc;

use axum::extract::rejection::FormRejection;
use axum::extract::{DefaultBodyLimit, FromRequest, Query, Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::middleware::{map_request_with_state, map_response};
use axum::response::{Html, IntoResponse, Response, Sse};
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use futures_util::stream;
use qrcode::QrCode;
use qrcode::render::svg;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;

use super::actions::{Fields, Plan};
use super::files::{self, SVG};
use super::orders::{Progress, Wait};
use super::refusal::Refusal;
use super::updates::Updates;
use super::{MAX_BYTES, PATIENCE, Site, folders, metrics, page};
use crate::report::OutcomeView;

const CHANGES: [&str; 5] = ["/act", "/begin", "/accept", "/check", "/cancel"];
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         manifest-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    // The page's address holds the key, so no other site may be told it.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub(super) fn router(site: Arc<Site>) -> Router {
    let routes = Router::new()
        .route("/", get(whole_page))
        .route("/events", get(events))
        .route("/needy", get(needy))
        .route("/folders", get(suggested_folders))
        .route("/act", post(act))
        .route("/begin", post(begin))
        .route("/accept", post(accept))
        .route("/check", post(check))
        .route("/cancel", post(cancel))
        .route("/metrics", get(metrics))
        .route("/qr.svg", get(qr_code))
        .with_state(site.clone())
        .merge(files::router())
        .fallback(async |headers: HeaderMap| Refusal::not_found(&headers))
        .layer(DefaultBodyLimit::max(MAX_BYTES));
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
        .map_err(|(status, why)| Refusal::new(status, why, &head.headers))?;
    // The router alone would also run a GET's handler for a HEAD.
    if head.method
        != if CHANGES.contains(&path) {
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
        _ if !path.starts_with('/') => return Err(Refusal::not_found(&head.headers)),
        _ => format!("{path}?{}", head.uri.query().unwrap_or_default()).parse()?,
    };
    Ok(Request::from_parts(head, body))
}

async fn whole_page(State(site): State<Arc<Site>>) -> Result<Html<String>, Refusal> {
    let snapshot = site.overview().await?;
    Ok(Html(page::whole(&site.parts(&snapshot).await?)))
}

async fn events(State(site): State<Arc<Site>>) -> impl IntoResponse {
    Sse::new(stream::unfold(Updates::new(site), |mut updates| async {
        Some((Ok::<_, Infallible>(updates.next().await?), updates))
    }))
}

/// A hidden tab asks this for its title, as it keeps no connection.
async fn needy(State(site): State<Arc<Site>>) -> Result<Json<usize>, Refusal> {
    site.machines.connect().await;
    let sessions = site.overview().await?.sessions;
    Ok(Json(sessions.iter().filter(|it| it.needs_you).count()))
}

async fn suggested_folders(State(site): State<Arc<Site>>) -> Result<Html<String>, Refusal> {
    Ok(Html(folders::suggestions(&site).await?.into_string()))
}

/// Answers with the outcome, however long that takes. A client that leaves withdraws the order.
async fn act(
    State(site): State<Arc<Site>>,
    Posted(fields): Posted<Fields>,
) -> Result<Json<OutcomeView>, Refusal> {
    let plan = Plan::of(&site, fields).await?;
    Ok(Json(plan.run(|| ()).await?))
}

#[derive(Serialize)]
struct Begun {
    ticket: String,
    /// The page is to cancel it on closing.
    is_attended: bool,
}

impl Begun {
    fn of(site: &Site, plan: Plan) -> Json<Self> {
        let is_attended = plan.purpose.wait == Wait::Attended;
        let ticket = site
            .orders
            .begin(plan.purpose.clone(), |on_accepted| plan.run(on_accepted));
        Json(Self {
            ticket,
            is_attended,
        })
    }
}

/// Answers at once, with a ticket for `check` and `cancel`.
async fn begin(
    State(site): State<Arc<Site>>,
    Posted(fields): Posted<Fields>,
) -> Result<Json<Begun>, Refusal> {
    Ok(Begun::of(&site, Plan::of(&site, fields).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Accepted {
    offer: String,
}

/// This is `begin` for an action that a session's status offers.
async fn accept(
    State(site): State<Arc<Site>>,
    Posted(Accepted { offer }): Posted<Accepted>,
) -> Result<Json<Begun>, Refusal> {
    Ok(Begun::of(&site, Plan::of_offer(&site, &offer).await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Ticket {
    ticket: String,
}

async fn check(
    State(site): State<Arc<Site>>,
    Posted(Ticket { ticket }): Posted<Ticket>,
) -> Result<Json<Progress>, Refusal> {
    let why = "The watcher no longer has this action. Activity shows whether it was carried out.";
    let progress = site.orders.check(&ticket).map(Json);
    progress.ok_or_else(|| Refusal::Text(StatusCode::GONE, why.into()))
}

async fn cancel(State(site): State<Arc<Site>>, Posted(Ticket { ticket }): Posted<Ticket>) {
    site.orders.cancel(|order| order.ticket == ticket);
}

/// The fields of a form that has arrived within the limits.
struct Posted<T>(T);

impl<T: DeserializeOwned, S: Sync> FromRequest<S> for Posted<T> {
    type Rejection = Refusal;

    async fn from_request(mut request: Request, _: &S) -> Result<Self, Refusal> {
        // A script need not say that its body is a form, though `Form` insists on being told.
        request.headers_mut().insert(
            CONTENT_TYPE,
            HeaderValue::from_static("application/x-www-form-urlencoded"),
        );
        match timeout(PATIENCE, Form::from_request(request, &())).await? {
            Ok(Form(fields)) => Ok(Self(fields)),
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
