//! Where this user's servers listen.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::host::{self, ProcessId};

/// A socket's inode, and the seconds and nanoseconds of its last change.
pub type Identity = (u64, i64, i64);

/// The folder in which tmux keeps the sockets that `-L` names.
pub fn socket_folder() -> PathBuf {
    let base = std::env::var_os("TMUX_TMPDIR").and_then(|base| fs::canonicalize(base).ok());
    base.unwrap_or_else(|| resolve(Path::new("/tmp")))
        .join(format!("tmux-{}", rustix::process::getuid().as_raw()))
}

pub fn sockets_in(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// A bare name is one for `tmux -L`; anything with a slash is a path for `tmux -S`.
pub fn named(socket: &Path) -> PathBuf {
    let is_path = socket.as_os_str().as_bytes().contains(&b'/');
    resolve(&if is_path {
        socket.into()
    } else {
        socket_folder().join(socket)
    })
}

/// The socket in a value of `TMUX`, which is `socket,pid,session`.
pub fn from_variable(value: &OsStr) -> Option<PathBuf> {
    let socket = Path::new(OsStr::from_bytes(
        value.as_bytes().rsplitn(3, |&byte| byte == b',').nth(2)?,
    ));
    socket.is_absolute().then(|| resolve(socket))
}

/// The identity changes when a new server takes the path. It is `None` unless the path is this
/// user's socket.
pub fn identity(socket: &Path) -> Option<Identity> {
    let file = fs::metadata(socket).ok()?;
    let is_ours = file.file_type().is_socket() && file.uid() == rustix::process::getuid().as_raw();
    is_ours.then(|| (file.ino(), file.ctime(), file.ctime_nsec()))
}

/// Gives each socket one spelling, whether or not it exists yet, so that no server is watched
/// twice.
fn resolve(path: &Path) -> PathBuf {
    let in_real_folder = || {
        Some(
            fs::canonicalize(path.parent()?)
                .ok()?
                .join(path.file_name()?),
        )
    };
    fs::canonicalize(path)
        .ok()
        .or_else(in_real_folder)
        .or_else(|| std::path::absolute(path).ok())
        .unwrap_or_else(|| path.into())
}

/// The server that a value of `TMUX` names, if it is an ancestor of this process.
pub fn server_above(pid: u32, value: &OsStr) -> Option<ProcessId> {
    let server: u32 = value.to_str()?.rsplit(',').nth(1)?.parse().ok()?;
    let is_tmux = |word: &std::ffi::OsString| word.to_string_lossy().contains("tmux");
    let found = host::ancestry(pid).find(|process| process.id.pid == server)?;
    host::arguments(server)
        .first()
        .is_some_and(is_tmux)
        .then_some(found.id)
}

/// Has a server that still runs make its socket again, as after a cleaner has emptied `/tmp`.
pub(super) async fn restore(socket: &Path, server: ProcessId) {
    // A newer server may have the path, and must keep it.
    if socket.symlink_metadata().is_ok() || server.look_up().is_none() {
        return;
    }
    let Some(folder) = socket.parent() else {
        return;
    };
    _ = fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder);
    if !folder
        .metadata()
        .is_ok_and(|folder| folder.uid() == rustix::process::getuid().as_raw() || folder.uid() == 0)
    {
        return;
    }
    tracing::info!(
        "{} was deleted; asking its server to make it again",
        socket.display()
    );
    server.signal(rustix::process::Signal::USR1);
    for _ in 0..100 {
        tokio::time::sleep(Duration::from_millis(10)).await;
        if identity(socket).is_some() {
            return;
        }
    }
}
