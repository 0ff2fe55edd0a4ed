//! Twenty machines behind one `sshd` on loopback. They share this machine's cores.

use std::time::Instant;

use crate::scene::{Scene, millis, percentile};
use crate::sshd::Sshd;

const HOSTS: usize = 20;
const SESSIONS: usize = 5;

pub fn run() {
    let (near, far) = (Scene::empty(), Scene::of(SESSIONS, "idle"));
    let _watcher = far.start_watcher("tap");
    let sshd = Sshd::start(&near);
    let mut hosts: Vec<String> = (0..HOSTS).map(|number| format!("host{number}")).collect();
    hosts.iter().for_each(|host| sshd.add(host, &far));
    sshd.add_script("mute", "cat >/dev/null", "");
    println!(
        "--host status (ms): {:.0}",
        near.time(5, &["--host", "host0", "status"])
    );
    report(&near, &hosts, "all well");
    hosts[0] = "mute".into();
    report(&near, &hosts, "one silent");
}

fn report(near: &Scene, hosts: &[String], case: &str) {
    near.configure(&format!("hosts = {hosts:?}"));
    let run = |_| {
        let started = Instant::now();
        let ran = near.panekeep(&["status", "--all-hosts", "--json"]);
        let time = millis(started.elapsed());
        (
            time,
            ran.json()["sessions"].as_array().unwrap().len() / SESSIONS,
        )
    };
    let (times, answered): (Vec<f64>, Vec<usize>) = (0..5).map(run).unzip();
    println!(
        "status --all-hosts, {HOSTS} hosts, {case} (ms): {:.0}; hosts that answered in each run: {answered:?}",
        percentile(times, 50)
    );
}
