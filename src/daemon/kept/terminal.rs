//! Looks at a server's terminal as the server ends, before a shell reads from it again.

use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use crate::claude::server::may_have_read_ctrl_c;
use crate::core::TerminalSigns;
use crate::host::{ProcessId, Terminal};

pub(super) async fn await_signs(process: ProcessId) -> TerminalSigns {
    let (terminal, started_at) = (process.look_up().map(Terminal::of), process.start_time());
    process.exited().await;
    match terminal {
        Some(None) => TerminalSigns {
            had_key: Some(false),
            is_closed: false,
        },
        Some(Some(terminal)) => {
            let file = terminal.metadata();
            let read_at = file.as_ref().and_then(|file| file.accessed().ok());
            TerminalSigns {
                had_key: read_at
                    .zip(started_at)
                    .map(|(read, start)| may_have_read_ctrl_c(read, start, SystemTime::now())),
                is_closed: file.is_none_or(|file| file.nlink() == 0),
            }
        }
        None => TerminalSigns::default(),
    }
}
