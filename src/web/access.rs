//! Decides who may use the page. The key is in the path, because a cookie would go to every port on
//! this machine.

use anyhow::{Context, Result};
use axum::http::header::{AUTHORIZATION, HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{StatusCode, Uri};
use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::files::PUBLIC;
use crate::store::{PageSettings, Paths, read_text, replace_file};

const KEY_DIGITS: usize = 32;

pub(super) struct Access {
    pub key: String,
    /// The host names in `ui_hosts`, which a reload can change while the page is served.
    pub proxies: watch::Sender<Vec<String>>,
}

impl Access {
    /// Only a fixed port gets a lasting key. An open tab goes on sending its key to whoever has the
    /// port next.
    pub(super) fn new(settings: &PageSettings, paths: &Paths) -> Result<Self> {
        let is_key = |text: &String| {
            text.len() == KEY_DIGITS && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        let stored = settings
            .port
            .and_then(|_| read_text(&paths.page_key()).ok())
            .map(|text| text.trim().into())
            .filter(is_key);
        let key = stored
            .clone()
            .unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        if settings.port.is_some() && stored.is_none() {
            let path = paths.page_key();
            replace_file(&path, key.as_bytes())
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(Self {
            key,
            proxies: watch::Sender::default(),
        })
    }

    /// Returns the path that was asked for, without the key, if the request is allowed.
    pub(super) fn admit<'a>(
        &self,
        request: &'a Parts,
    ) -> Result<&'a str, (StatusCode, &'static str)> {
        let header = |name| {
            request
                .headers
                .get(name)
                .map(|value| value.to_str().unwrap_or_default())
        };
        let is_proxy = |name: &str| {
            self.proxies
                .borrow()
                .iter()
                .any(|proxy| proxy.eq_ignore_ascii_case(name))
        };
        // Any port is accepted, since `ssh -L` may forward from another.
        let is_ours = |host: &Authority| {
            ["127.0.0.1", "localhost"].contains(&host.host()) || is_proxy(host.host())
        };
        let Some(host) = header(HOST)
            .and_then(|host| host.parse().ok())
            .filter(is_ours)
        else {
            return Err((
                StatusCode::FORBIDDEN,
                "This host name is not allowed. The `ui_hosts` setting admits a proxy's.",
            ));
        };
        let is_own_origin = |origin: &str| {
            let authority = origin
                .parse::<Uri>()
                .ok()
                .and_then(|origin| origin.authority().cloned());
            authority.is_some_and(|origin| {
                origin == host || (is_proxy(origin.host()) && !is_proxy(host.host()))
            })
        };
        if !header(ORIGIN).is_none_or(is_own_origin) {
            return Err((
                StatusCode::FORBIDDEN,
                "Requests from other sites are not allowed.",
            ));
        }
        let is_key = |text: &str| bool::from(text.as_bytes().ct_eq(self.key.as_bytes()));
        let path = request.uri.path();
        match path
            .get(1..)
            .and_then(|path| path.split_at_checked(KEY_DIGITS))
        {
            Some((first, rest)) if is_key(first) => Ok(rest),
            _ if path.starts_with(PUBLIC) => Ok(path),
            _ if header(AUTHORIZATION)
                .and_then(|value| value.strip_prefix("Bearer "))
                .is_some_and(is_key) =>
            {
                Ok(path)
            }
            _ => Err((
                StatusCode::UNAUTHORIZED,
                "This address lacks the key, or has an old one. Run `panekeep ui` for the address.",
            )),
        }
    }
}
