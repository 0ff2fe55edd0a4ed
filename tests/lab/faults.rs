//! What is wrong with the service just now. Each fault is a file, read at every request.

use std::fs;
use std::str::FromStr;

use anyhow::{Context, Result};
use hyper::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::folder::Folder;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum LinkFault {
    #[default]
    Up,
    /// A 404 for the event stream alone. Given to another request, it can read as a session that
    /// was deleted.
    Drop,
    /// Claude Code can neither keep its link nor give it up.
    Stall,
    /// No request of any kind is answered.
    Offline,
    /// The account does not have Remote Control.
    Ineligible,
    /// A conflict which says that no worker holds the session.
    Stale,
    /// A conflict which says that the session is no longer active.
    Archived,
    /// The event stream stays open and sends nothing.
    Silent,
    /// The event stream sends keepalives, and no message.
    Deaf,
    Status(u16),
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum ModelFault {
    #[default]
    Up,
    Limit,
    Weekly,
    Status(u16),
}

impl LinkFault {
    /// A title's own fault comes before the general one.
    pub fn load(folder: &Folder, title: Option<&str>) -> Self {
        match load(folder, &link_file(title)) {
            Self::Up => load(folder, &link_file(None)),
            fault => fault,
        }
    }

    pub fn store(self, folder: &Folder, title: Option<&str>) -> Result<()> {
        store(folder, &link_file(title), self)
    }
}

impl ModelFault {
    pub fn load(folder: &Folder) -> Self {
        load(folder, "model")
    }

    pub fn store(self, folder: &Folder) -> Result<()> {
        store(folder, "model", self)
    }
}

impl FromStr for LinkFault {
    type Err = anyhow::Error;

    fn from_str(word: &str) -> Result<Self> {
        match word {
            "up" => Ok(Self::Up),
            "drop" => Ok(Self::Drop),
            "stall" => Ok(Self::Stall),
            "offline" => Ok(Self::Offline),
            "ineligible" => Ok(Self::Ineligible),
            "stale" => Ok(Self::Stale),
            "archived" => Ok(Self::Archived),
            "silent" => Ok(Self::Silent),
            "deaf" => Ok(Self::Deaf),
            _ => error_status(word).map(Self::Status),
        }
    }
}

impl FromStr for ModelFault {
    type Err = anyhow::Error;

    fn from_str(word: &str) -> Result<Self> {
        match word {
            "up" => Ok(Self::Up),
            "limit" => Ok(Self::Limit),
            "weekly" => Ok(Self::Weekly),
            _ => error_status(word).map(Self::Status),
        }
    }
}

fn error_status(word: &str) -> Result<u16> {
    let status = word
        .parse::<StatusCode>()
        .ok()
        .filter(|status| status.is_client_error() || status.is_server_error());
    Ok(status
        .context("neither a state that --help lists nor a status from 400 to 599")?
        .as_u16())
}

fn link_file(title: Option<&str>) -> String {
    title.map_or("link".into(), |title| {
        format!("link-{}", title.replace('/', "%2F"))
    })
}

fn load<T: DeserializeOwned + Default>(folder: &Folder, name: &str) -> T {
    let bytes = fs::read(folder.path("faults").join(name)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

fn store(folder: &Folder, name: &str, fault: impl Serialize) -> Result<()> {
    let file = tempfile::NamedTempFile::new_in(folder.path("faults"))
        .context("this folder holds no lab")?;
    serde_json::to_writer(&file, &fault)?;
    file.persist(folder.path("faults").join(name))?;
    Ok(())
}
