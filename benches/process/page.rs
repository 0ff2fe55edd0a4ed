//! The page with 200 sessions, 100 of them streaming.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::time::Instant;

use crate::scene::{Scene, millis, percentile};
use crate::usage;
use crate::watching::Meter;

pub fn run() {
    let scene = Scene::of(100, "idle");
    scene.add(100, "stream");
    let (watcher, _) = scene.start_watcher("auto");
    let cost = || {
        format!(
            "{:.1} % of a core and {} KB",
            Meter::start(Some(&watcher), Vec::new()).over(6)[0] * 100.0,
            usage::resident_kb(watcher.0.id())
        )
    };
    println!("off: {}", cost());
    let address = scene.panekeep(&["ui", "--json"]).json();
    let get = |path: &str| {
        let mut stream =
            TcpStream::connect(("127.0.0.1", address["port"].as_u64().unwrap() as u16)).unwrap();
        let request = format!(
            "GET /{}/{path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n",
            address["key"].as_str().unwrap()
        );
        stream.write_all(request.as_bytes()).unwrap();
        BufReader::new(stream).lines().map_while(Result::ok)
    };
    for path in ["", "metrics"] {
        let time = |_| {
            let started = Instant::now();
            assert!(get(path).count() > 5);
            millis(started.elapsed())
        };
        println!(
            "GET /{path}: {:.0} ms",
            percentile((0..21).map(time).collect(), 50)
        );
    }
    let (sender, events) = std::sync::mpsc::channel();
    let mut lines = get("events");
    std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
    println!("open: {}", cost());
    let delays = scene.delays(|composer| {
        let is_about_it = |part: &[serde_json::Value; 2]| {
            part[0] == "session-idle0"
                && part[1]
                    .as_str()
                    .is_some_and(|html| html.contains("a draft") == (composer == "draft"))
        };
        let parts =
            |line: String| serde_json::from_str::<Vec<_>>(line.strip_prefix("data: ")?).ok();
        assert!(
            events
                .iter()
                .filter_map(parts)
                .any(|parts| parts.iter().any(is_about_it))
        );
    });
    println!(
        "change to event: {:.0} ms, {:.0} at p99",
        percentile(delays.clone(), 50),
        percentile(delays, 99)
    );
}
