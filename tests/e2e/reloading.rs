//! A watcher follows `config.toml`, with no signal and no rescan.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::loopback::Endpoint;
use crate::stand_in::Stage;
use crate::support::{Running, eventually};

const FILE: &str = "home/pk/config.toml";

/// A watcher that stays off the network and the desktop, whatever the file says.
fn watch(stage: &Stage) -> Running {
    let mut command = stage.panekeep_command(&[]);
    command
        .env("PANEKEEP_REACHABILITY_URL", "off")
        .env("PANEKEEP_ALERT_DESKTOP", "false")
        .args(["watch", "--interval", "1h"])
        .stdout(Stdio::null())
        .stderr(fs::File::create(stage.path("panekeep.log")).unwrap());
    let watcher = Running(command.spawn().unwrap());
    assert!(eventually(|| stage.log().contains("started")));
    watcher
}

#[track_caller]
fn await_feed(stage: &Stage, feed: &str) {
    let is_used = eventually(|| stage.status()["servers"][0]["feed"] == feed);
    assert!(is_used, "{:#}\n{}", stage.status(), stage.log());
}

#[test]
fn a_mistyped_secret_is_quoted_nowhere_and_a_set_one_makes_the_file_private() {
    let stage = Stage::new();
    let _watcher = watch(&stage);
    stage.write(FILE, "ntfy_token = tk_SECRET");
    let said = || stage.panekeep(&["status"]);
    assert!(eventually(|| said().stdout.contains("line 1")));
    let all = [
        said().stdout,
        stage.panekeep(&["config"]).stderr,
        stage.journal(),
        stage.log(),
    ];
    assert!(!all.concat().contains("SECRET"), "{all:?}");

    stage.write(FILE, "");
    fs::set_permissions(stage.path(FILE), fs::Permissions::from_mode(0o644)).unwrap();
    stage.succeeds(&["config", "set", "ntfy_token", "tk_SECRET"]);
    assert_eq!(
        fs::metadata(stage.path(FILE)).unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn a_new_heartbeat_does_not_wait_out_the_old_interval() {
    let (stage, endpoint) = (Stage::new(), Endpoint::start(true));
    let _watcher = watch(&stage);
    for (path, every, count) in [("/one", "1h", 1), ("/two", "1h", 1), ("/two", "1s", 3)] {
        stage.write(
            FILE,
            format!(
                "heartbeat_url = '{}{path}'\nheartbeat_every = '{every}'",
                endpoint.url
            ),
        );
        assert!(
            eventually(|| endpoint.bodies(path).len() >= count),
            "{path} {every}"
        );
    }
}

#[test]
fn every_way_of_saving_the_file_is_noticed() {
    let stage = Stage::new();
    let rename = |from, to| fs::rename(stage.path(from), stage.path(to)).unwrap();
    let link = |target, name| {
        symlink(target, stage.path("link")).unwrap();
        rename("link", name);
    };
    fs::remove_file(stage.path(FILE)).unwrap();
    stage.play("api", "draft");
    let _watcher = watch(&stage);

    stage.write(FILE, "feed = 'control'");
    await_feed(&stage, "control");
    stage.write(FILE, "feed = 'tap'");
    await_feed(&stage, "tap");
    stage.write("home/pk/.swap", "feed = 'control'");
    rename("home/pk/.swap", FILE);
    await_feed(&stage, "control");

    // Both the file and a folder on the way to it are links, as with a manager of dotfiles.
    stage.write("home/v1/pk.toml", "feed = 'tap'");
    link("v1", "home/dotfiles");
    link("../dotfiles/pk.toml", FILE);
    await_feed(&stage, "tap");
    stage.write("home/v1/pk.toml", "feed = 'control'");
    await_feed(&stage, "control");
    stage.write("home/v2/pk.toml", "feed = 'tap'");
    link("v2", "home/dotfiles");
    await_feed(&stage, "tap");
    for feed in ["control", "tap"] {
        fs::remove_dir_all(stage.path("home/v2")).unwrap();
        stage.write("home/v2/pk.toml", format!("feed = '{feed}'"));
        await_feed(&stage, feed);
    }
}

#[test]
fn the_files_folder_need_not_exist_when_the_watcher_starts() {
    let stage = Stage::new();
    fs::remove_file(stage.path(FILE)).unwrap();
    symlink("../not/yet/pk.toml", stage.path(FILE)).unwrap();
    stage.failed("api");
    stage.succeeds(&["pause", "api"]);
    let _watcher = watch(&stage);
    for feed in ["control", "tap"] {
        stage.write("home/not/yet/pk.toml", format!("feed = '{feed}'"));
        await_feed(&stage, feed);
    }
}

#[test]
fn a_wrong_file_keeps_the_old_settings_and_status_says_so() {
    let stage = Stage::new();
    stage.configure("wind_down = '1h'");
    stage.failed("api");
    let _watcher = watch(&stage);
    for (text, complaint) in [
        ("wind_down = '1s'\nfeed = 'ta", "line 2"),
        ("wind_dwon = 1", "did you mean `wind_down`"),
    ] {
        stage.write(FILE, text);
        let error = || stage.status()["watcher"]["settings_error"].to_string();
        assert!(eventually(|| error().contains(complaint)), "{}", error());
        let shown = stage.succeeds(&["status"]);
        assert!(
            shown.contains("keeps its old settings") && shown.contains(complaint),
            "{shown}"
        );
        stage.await_reason("api", "wind_down");
        assert!(stage.session("api")["next_in"].as_u64().unwrap() > 3000);
    }
    stage.configure("wind_down = '1s'");
    stage.await_rearm("api");
    assert!(!stage.succeeds(&["status"]).contains("old settings"));
}

#[test]
fn an_empty_file_counts_only_once_it_has_stayed_empty() {
    let stage = Stage::new();
    let _watcher = watch(&stage);
    let began = Instant::now();
    stage.write(FILE, "");
    assert!(eventually(|| stage.log().contains("reloaded")));
    assert!(began.elapsed() >= Duration::from_secs(5));
}
