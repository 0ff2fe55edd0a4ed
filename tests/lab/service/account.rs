//! An account that exists only in the lab.

use serde_json::{Map, Value, json};

use super::new_id;
use super::reply::{self, Reply};
use crate::faults::LinkFault;

const ACCOUNT: &str = "00000000-0000-4000-8000-000000000001";
const ORGANIZATION: &str = "00000000-0000-4000-8000-000000000002";
const EMAIL: &str = "lab@example.com";
const TOKEN: &str = "lab-placeholder";
const SCOPES: [&str; 3] = [
    "user:inference",
    "user:profile",
    "user:sessions:claude_code",
];
/// Remote Control, and the suggestions that appear as ghost text.
const FEATURES: [&str; 3] = [
    "tengu_ccr_bridge",
    "tengu_bridge_repl_v2",
    "tengu_chomp_inflection",
];
const YEAR_2100_MS: u64 = 4_102_444_800_000;

pub fn summary() -> Value {
    json!({ "accountUuid": ACCOUNT, "organizationUuid": ORGANIZATION, "emailAddress": EMAIL })
}

pub fn placeholder_sign_in() -> Value {
    json!({ "claudeAiOauth": {
        "accessToken": TOKEN,
        "refreshToken": TOKEN,
        "expiresAt": YEAR_2100_MS,
        "scopes": SCOPES,
        "subscriptionType": "max",
    }})
}

pub(super) fn answer(path: &[&str], link: LinkFault) -> Reply {
    match path {
        ["api", "eval", ..] => {
            let is_on = link != LinkFault::Ineligible;
            let flags = FEATURES.map(|name| {
                (
                    name.into(),
                    json!({ "defaultValue": is_on, "value": is_on }),
                )
            });
            reply::ok(json!({ "features": Map::from_iter(flags) }))
        }
        ["api", "oauth", "profile"] => reply::ok(json!({
            "account": { "uuid": ACCOUNT, "email": EMAIL },
            "organization": { "uuid": ORGANIZATION, "organization_type": "claude_max" },
        })),
        // A 401 is final only if the token cannot be refreshed either.
        ["v1", "oauth", "token"] if link != LinkFault::Status(401) => reply::ok(json!({
            "access_token": new_id("lab"),
            "refresh_token": TOKEN,
            "expires_in": 86_400,
            "scope": SCOPES.join(" "),
        })),
        _ => reply::error(404, "not_found_error"),
    }
}
