//! One watcher per user: two would interleave their keys.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result, bail};

use super::Paths;
use super::private_file;

#[derive(Debug, thiserror::Error)]
#[error("another watcher is running{holder}; `panekeep status` shows what it is doing")]
pub(crate) struct LockTaken {
    holder: String,
}

/// The kernel releases it when the process ends, however that happens.
pub(crate) struct Lock {
    file: File,
    /// The file names the holder, but can be deleted under it. The folder cannot, short of losing
    /// all state.
    folder: File,
}

impl Lock {
    /// The lock is held for as long as these are open, even by another program.
    pub(crate) fn descriptors(&self) -> [BorrowedFd<'_>; 2] {
        [self.file.as_fd(), self.folder.as_fd()]
    }

    pub(crate) fn inherit(descriptors: [OwnedFd; 2]) -> Self {
        let [file, folder] = descriptors.map(File::from);
        Self { file, folder }
    }

    pub(crate) fn take(paths: &Paths) -> Result<Self> {
        paths.create_state_folder()?;
        let path = paths.lock();
        let cannot_lock = || format!("cannot lock {}", path.display());
        let mut file = private_file()
            .read(true)
            .append(true)
            .open(&path)
            .with_context(cannot_lock)?;
        let folder = File::open(path.parent().unwrap_or(&path)).with_context(cannot_lock)?;
        // Some network file systems cannot lock a folder.
        let lock_folder = || match folder.try_lock() {
            Err(TryLockError::Error(_)) => Ok(()),
            result => result,
        };
        match file.try_lock().and_then(|()| lock_folder()) {
            Ok(()) => {
                // The pid only serves the message below, so a full disk must not stop us here.
                _ = file
                    .set_len(0)
                    .and_then(|()| write!(file, "{}", std::process::id()));
                paths.sweep_unfinished_files();
                Ok(Self { file, folder })
            }
            Err(TryLockError::WouldBlock) => {
                let mut pid = String::new();
                _ = file.read_to_string(&mut pid);
                let holder = if pid.is_empty() {
                    String::new()
                } else {
                    format!(" (pid {})", pid.trim())
                };
                bail!(LockTaken { holder })
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(cannot_lock),
        }
    }
}
