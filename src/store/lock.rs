//! One watcher per user: two would interleave their keys.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};

use anyhow::{Context, Result, bail};

use super::Paths;
use super::private_file;

/// The kernel releases it when the process ends, however that happens.
pub struct Lock {
    _file: File,
}

impl Lock {
    pub fn take(paths: &Paths) -> Result<Self> {
        paths.create_state_folder()?;
        let path = paths.lock();
        let cannot_lock = || format!("cannot lock {}", path.display());
        let mut file = private_file().read(true).append(true).open(&path).with_context(cannot_lock)?;
        match file.try_lock() {
            Ok(()) => {
                // The pid only serves the message below, so a full disk must not stop us here.
                _ = file.set_len(0).and_then(|()| write!(file, "{}", std::process::id()));
                paths.sweep_unfinished_files();
                Ok(Self { _file: file })
            }
            Err(TryLockError::WouldBlock) => {
                let mut pid = String::new();
                _ = file.read_to_string(&mut pid);
                bail!("another watcher is running (pid {}); `panekeep status` shows what it is doing", pid.trim())
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_lock),
        }
    }
}
