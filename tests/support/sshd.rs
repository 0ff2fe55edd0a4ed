//! A real `sshd` on loopback, with keys and settings of its own. Each host that it serves is a
//! sandbox.

// The tests and the benchmark each use a part of this.
#![allow(dead_code)]

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::Path;

use crate::support::{PANEKEEP, Running, Sandbox, eventually};

const SSHD: &str = "/usr/sbin/sshd";

pub struct Sshd<'a> {
    /// Its `ssh` reads only the settings that are made here.
    near: &'a Sandbox,
    port: u16,
    _server: Running,
}

impl<'a> Sshd<'a> {
    pub fn start(near: &'a Sandbox) -> Self {
        assert!(Path::new(SSHD).exists(), "run `apt install openssh-server`");
        // As root, sshd needs this empty folder, which its service would have made.
        _ = fs::create_dir("/run/sshd");
        near.write("ssh/config", "");
        for key in ["ssh/host_key", "ssh/key"] {
            let mut keygen = near.command("ssh-keygen");
            keygen.args(["-q", "-t", "ed25519", "-N", "", "-f"]);
            assert!(keygen.arg(near.path(key)).status().unwrap().success());
        }
        let folder = near.path("ssh").display().to_string();
        let host_key = near.read("ssh/host_key.pub");
        near.write("ssh/known_hosts", format!("lab {host_key}"));
        near.script(
            "bin/ssh",
            &format!("exec /usr/bin/ssh -F {folder}/config \"$@\""),
        );
        // Another process can take a free port before sshd does.
        let started = (0..10).find_map(|_| Self::listen(near, &folder));
        started.unwrap_or_else(|| panic!("{}", near.read("ssh/log")))
    }

    fn listen(near: &'a Sandbox, folder: &str) -> Option<Self> {
        let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
        let port = free.unwrap().port();
        near.write(
            "ssh/sshd_config",
            format!(
                "ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host_key\nPidFile none\n\
                 AuthorizedKeysFile {folder}/key.pub\nStrictModes no\nUsePAM no\nPermitUserRC no\n\
                 MaxStartups 100\nPrintLastLog no\nAcceptEnv MACHINE\nSetEnv HOME={folder}\n\
                 ForceCommand exec /bin/sh {folder}/$MACHINE.sh\n"
            ),
        );
        let mut sshd = near.command(SSHD);
        sshd.args(["-D", "-f", &format!("{folder}/sshd_config")]);
        let mut server = Running(sshd.args(["-E", &format!("{folder}/log")]).spawn().unwrap());
        let listens = || {
            near.read("ssh/log")
                .contains(&format!("listening on 127.0.0.1 port {port}"))
        };
        assert!(eventually(|| listens() || !server.is_running()));
        listens().then_some(Self {
            near,
            port,
            _server: server,
        })
    }

    /// A host with panekeep where `cargo install` puts it, which is not on its PATH.
    pub fn add(&self, host: &str, far: &Sandbox) {
        self.add_with(host, far, "/bin/sh", "");
    }

    /// The settings are lines of ssh's configuration, which override the usual ones.
    pub fn add_with(&self, host: &str, far: &Sandbox, shell: &str, settings: &str) {
        fs::create_dir_all(far.path("home/.cargo/bin")).unwrap();
        _ = std::os::unix::fs::symlink(PANEKEEP, far.path("home/.cargo/bin/panekeep"));
        let root = far.path("").display().to_string();
        far.write(
            "home/.profile",
            format!("export PATH={root}bin:$PATH FROM_PROFILE=yes\n"),
        );
        let script = format!(
            "cd /; echo Welcome; printf 'No mail.'
            exec env -i HOME={root}home TMUX_TMPDIR={root}run PANEKEEP_HOME={root}home/pk \
            PATH=/usr/bin:/bin LANG=C.UTF-8 TERM=\"$TERM\" SHELL={shell} {shell} -c \"$SSH_ORIGINAL_COMMAND\""
        );
        self.add_script(host, &script, settings);
    }

    /// A host that runs this script, whatever it is asked.
    pub fn add_script(&self, host: &str, script: &str, settings: &str) {
        let folder = self.near.path("ssh").display().to_string();
        let noted = format!("echo $$ >>{folder}/{host}.pids\n{script}\n");
        self.near.write(&format!("ssh/{host}.sh"), noted);
        let config = File::options()
            .append(true)
            .open(self.near.path("ssh/config"));
        writeln!(
            config.unwrap(),
            "Host {host}\n{settings}\nHostName 127.0.0.1\nPort {}\nSetEnv MACHINE={host}\n\
             IdentityFile {folder}/key\nIdentitiesOnly yes\nIdentityAgent none\nHostKeyAlias lab\n\
             UserKnownHostsFile {folder}/known_hosts\nGlobalKnownHostsFile /dev/null\nUpdateHostKeys no",
            self.port
        )
        .unwrap();
    }

    /// The process of each connection that the host has had.
    pub fn connections(&self, host: &str) -> Vec<u64> {
        let pids = self.near.read(&format!("ssh/{host}.pids"));
        pids.lines().map(|pid| pid.parse().unwrap()).collect()
    }

    pub fn open_connections(&self, host: &str) -> usize {
        let runs =
            |pid: &&u64| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| !it.is_empty());
        self.connections(host).iter().filter(runs).count()
    }
}
