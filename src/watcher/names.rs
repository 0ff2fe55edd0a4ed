//! What sessions are called, and which pane a name means.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};

use super::event_loop::Watcher;
use super::servers::{PaneKey, Slot};
use crate::text::printable;
use crate::tmux::Pane;

impl Watcher {
    /// Each gets the shortest of its names that no other has.
    pub fn name_sessions(&mut self) {
        let mut uses = BTreeMap::<String, usize>::new();
        let candidates: Vec<_> = self.all_panes().map(|(at, slot, watched)| (at, names(slot, &watched.pane))).collect();
        candidates.iter().flat_map(|(_, names)| names).for_each(|name| *uses.entry(name.clone()).or_default() += 1);
        self.keep
            .sessions
            .keys()
            .chain(self.keep.damaged.keys())
            .for_each(|name| *uses.entry(name.clone()).or_default() += 1);
        for (at, [names @ .., longest]) in candidates {
            let Some(pane) = self.watched(at) else { continue };
            let name = pane.kept.clone().or_else(|| names.into_iter().find(|name| uses[name] == 1)).unwrap_or(longest);
            let old = std::mem::replace(&mut pane.name, name.clone());
            if old != name && !self.keep.has_name(&old) {
                self.alerts.rename(&old, &name);
            }
        }
    }

    /// A session's name or a pane's id. With `any_pane`, one that does not run Claude Code will do if none that does fits.
    pub fn resolve(&self, target: &str, sockets: &[PathBuf], any_pane: bool) -> Result<PaneKey> {
        if let Some(kept) = self.keep.sessions.get(target) {
            let own = self.slot_at(&self.paths.own_socket(target)).filter(|_| any_pane);
            let last_frame = own.and_then(|(key, slot)| Some((key, slot.kept_pane()?)));
            let at = kept.at.filter(|(key, id)| self.servers.get(key).is_some_and(|slot| slot.panes.contains_key(id)));
            let detail = || self.kept_view(target, super::clock::now()).map(|view| view.detail).unwrap_or_default();
            return at.or(last_frame).with_context(|| format!("{target} has no pane. {}", detail()));
        }
        let slots = || self.servers.iter().filter(|(_, slot)| sockets.is_empty() || sockets.contains(&slot.socket));
        let mut matches = Vec::new();
        for (&key, slot) in slots() {
            for pane in slot.listing.iter().flat_map(|(listing, _)| listing.panes.values()) {
                let (names, is_claude) = (names(slot, pane), slot.panes.contains_key(&pane.id));
                if (is_claude || any_pane) && (names.iter().any(|name| name == target) || pane.id.to_string() == target)
                {
                    matches.push((is_claude, (key, pane.id), names[3].clone()));
                }
            }
        }
        if matches.iter().any(|&(is_claude, ..)| is_claude) {
            matches.retain(|&(is_claude, ..)| is_claude);
        }
        let list = |names: Vec<&str>| printable(&names.join(", "));
        match matches.as_slice() {
            [(_, at, _)] => Ok(*at),
            [] => {
                let trouble = slots()
                    .find_map(|(_, slot)| Some(format!(" ({}: {})", slot.socket.display(), slot.error.as_ref()?)));
                let known: Vec<&str> =
                    slots().flat_map(|(_, slot)| slot.panes.values()).map(|pane| pane.name.as_str()).collect();
                let known = if known.is_empty() {
                    "no Claude Code session was found in tmux".into()
                } else {
                    format!("there is {}", list(known))
                };
                bail!("nothing is called {target:?}; {known}{}", trouble.unwrap_or_default())
            }
            several => {
                bail!("{target:?} could be any of {}", list(several.iter().map(|(.., name)| name.as_str()).collect()))
            }
        }
    }
}

/// From the shortest to one that cannot be shared.
fn names(slot: &Slot, pane: &Pane) -> [String; 5] {
    let Pane { session, place, .. } = pane;
    let server = slot.socket.file_name().unwrap_or_default().display();
    [
        session.clone(),
        format!("{session}:{place}"),
        format!("{session}@{server}"),
        format!("{session}:{place}@{server}"),
        format!("{session}:{place}@{}", slot.socket.display()),
    ]
}
