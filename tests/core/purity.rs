//! The core does no input or output, or the simulation would not be running all of it.

use std::fs;
use std::path::{Path, PathBuf};

const RUNTIME: &[&str] = &["tokio", "std::thread"];
const CLOCK: &[&str] = &[
    "SystemTime::now",
    "Instant",
    ".elapsed()",
    "awake_time",
    "asleep_time",
];
const FILES: &[&str] = &[
    "std::fs",
    "File::open",
    ".exists()",
    ".is_dir()",
    ".is_file()",
    ".metadata()",
    "std::env",
];
const PROCESSES: &[&str] = &[
    "std::process",
    "look_up",
    "host::process",
    ".signal(",
    "Environment::of",
];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[test]
fn the_core_names_no_runtime_clock_file_or_process() {
    let files = files_under(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/core"));
    assert!(files.iter().any(|path| path.ends_with("typing/gate.rs")));
    for path in files {
        let text = fs::read_to_string(&path).unwrap();
        for name in [RUNTIME, CLOCK, FILES, PROCESSES].concat() {
            assert!(!text.contains(name), "{} names {name}", path.display());
        }
    }
}
