//! Which request gets which answer.

use std::convert::Infallible;
use std::rc::Rc;

use anyhow::{Context, Result};
use bytes::Bytes;
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use http_body_util::{BodyExt, Either, Full, Limited, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::header::{CONTENT_TYPE, HeaderValue, LOCATION};
use hyper::{Method, Request, StatusCode};
use qrcode::QrCode;
use qrcode::render::svg;

use super::{MAX_BYTES, PATIENCE, Site, actions, metrics, page, updates};

type Events = StreamBody<LocalBoxStream<'static, Result<Frame<Bytes>, Infallible>>>;
type Response = hyper::Response<Either<Full<Bytes>, Events>>;

const TEXT: &str = "text/plain; charset=utf-8";
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-resource-policy", "same-origin"),
    // The address holds the key.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
];

pub async fn respond(site: Rc<Site>, request: Request<Incoming>) -> Response {
    let routed = route(site, request).await;
    let mut response = routed.unwrap_or_else(|error| refusal(StatusCode::BAD_REQUEST, format!("{error:#}")));
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn route(site: Rc<Site>, request: Request<Incoming>) -> Result<Response> {
    let (request, body) = request.into_parts();
    let path = match site.access.admit(&request) {
        Ok(path) => path,
        Err((status, why)) => return Ok(refusal(status, why)),
    };
    if request.method != if path == "/act" { Method::POST } else { Method::GET } {
        return Ok(refusal(StatusCode::METHOD_NOT_ALLOWED, "Changes need POST, and all else GET."));
    }
    Ok(match path {
        "" => {
            let mut response = refusal(StatusCode::FOUND, "");
            response.headers_mut().insert(LOCATION, format!("{}/", site.access.key).parse()?);
            response
        }
        "/" => {
            let snapshot = site.snapshot().await?;
            whole("text/html; charset=utf-8", page::whole(&page::parts(&snapshot, &site.history.borrow())))
        }
        "/events" => {
            let frames = stream::unfold(updates::Updates::new(site), async |mut updates| {
                Some((Ok(Frame::data(updates.next().await?.into())), updates))
            });
            typed("text/event-stream", Either::Right(StreamBody::new(frames.boxed_local())))
        }
        "/act" => match tokio::time::timeout(PATIENCE, Limited::new(body, MAX_BYTES).collect()).await? {
            Ok(form) => {
                whole("application/json", serde_json::to_vec(&actions::perform(&site, &form.to_bytes()).await?)?)
            }
            Err(_) => refusal(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body is larger than the limit of {MAX_BYTES} bytes."),
            ),
        },
        "/metrics" => {
            let snapshot = site.snapshot().await?;
            whole("text/plain; version=0.0.4; charset=utf-8", metrics::render(&snapshot, &site.history.borrow().tally))
        }
        "/qr.svg" => {
            let [(_, url)]: [(String, String); 1] =
                serde_urlencoded::from_str::<Vec<_>>(request.uri.query().unwrap_or_default())?
                    .try_into()
                    .ok()
                    .context("expected one address")?;
            whole("image/svg+xml", QrCode::new(url).map_err(anyhow::Error::msg)?.render::<svg::Color>().build())
        }
        "/page.css" => whole("text/css; charset=utf-8", include_str!("page.css")),
        "/page.js" => whole("text/javascript; charset=utf-8", include_str!("page.js")),
        "/icon.svg" => whole("image/svg+xml", include_str!("icon.svg")),
        _ => refusal(StatusCode::NOT_FOUND, "There is no such page."),
    })
}

fn typed(kind: &'static str, body: Either<Full<Bytes>, Events>) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    response
}

fn whole(kind: &'static str, body: impl Into<Bytes>) -> Response {
    typed(kind, Either::Left(Full::new(body.into())))
}

fn refusal(status: StatusCode, why: impl Into<Bytes>) -> Response {
    let mut response = whole(TEXT, why);
    *response.status_mut() = status;
    response
}
