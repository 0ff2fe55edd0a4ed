//! A real tmux client on a terminal that the test holds, so that a key can be timed to the
//! millisecond.

use std::fs::File;
use std::io::{self, Write};

use rustix::pty::{OpenptFlags, ioctl_tiocgptpeer, openpt, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::lab::Lab;
use crate::support::{Running, eventually, target};

pub struct Person {
    keyboard: File,
    _client: Running,
}

impl Person {
    pub fn attach(lab: &Lab, session: &str, (ws_col, ws_row): (u16, u16)) -> Self {
        let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
        let keyboard = File::from(openpt(flags).unwrap());
        unlockpt(&keyboard).unwrap();
        tcsetwinsize(
            &keyboard,
            Winsize {
                ws_col,
                ws_row,
                ws_xpixel: 0,
                ws_ypixel: 0,
            },
        )
        .unwrap();
        let terminal = ioctl_tiocgptpeer(&keyboard, flags).unwrap();
        let mut client = lab.command("tmux");
        client
            .args(["-u", "attach", "-t", &target(session)])
            .stdin(terminal.try_clone().unwrap())
            .stdout(terminal);
        let _client = Running(client.spawn().unwrap());
        let mut display = keyboard.try_clone().unwrap();
        std::thread::spawn(move || io::copy(&mut display, &mut io::sink()));
        assert!(eventually(
            || lab.format(session, "#{session_attached}") == "1"
        ));
        Self { keyboard, _client }
    }

    pub fn press(&self, key: char) {
        (&self.keyboard)
            .write_all(key.to_string().as_bytes())
            .unwrap();
    }
}
