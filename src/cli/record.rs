//! `record`: a pane's output as asciicast v2, with a marker wherever the reading changes.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::args::Options;
use super::connection::Connection;
use super::output;
use crate::daemon::signals::Signals;
use crate::daemon::{Ask, Response, Role};
use crate::report::Explanation;
use crate::screen::cast::{self, Event};
use crate::screen::{Screen, Size};
use crate::store::private_file;

/// A pause this long is the end of a frame.
const SETTLE: Duration = Duration::from_millis(25);

pub(super) async fn run(
    target: String,
    path: &Path,
    duration: Option<Duration>,
    options: &Options,
) -> Result<bool> {
    ensure!(
        !path.exists(),
        "{} already exists; remove it or choose another name",
        path.display()
    );
    let mut signals = Signals::catch()?;
    let mut connection = Connection::open(
        Ask::Screen {
            target,
            follow: !options.dry_run,
        },
        Role::Record,
        options,
    )
    .await?;
    let result = async {
        let size = loop {
            if let Response::Frame(Event::Resize(size)) = connection.prompt().await? {
                break size;
            }
        };
        if options.dry_run {
            return Ok(0);
        }
        let mut recording = Recording::create(path, size)
            .with_context(|| format!("cannot write {}", path.display()))?;
        tokio::select! {
            result = recording.follow(&mut connection) => result?,
            _ = signals.next() => {}
            () = tokio::time::sleep(duration.unwrap_or(Duration::MAX)) => {}
        }
        recording.mark().map(|()| recording.markers)
    };
    let result = result.await;
    let markers = connection.close(result).await?;
    match (options.json, options.dry_run) {
        (true, dry_run) => output::json(
            &json!({"file": path.to_string_lossy(), "markers": markers, "dry_run": dry_run}),
        ),
        (false, true) => output::line(format!("(dry run) Would record to {}.", path.display())),
        (false, false) => {
            output::line(format!("Recorded {} (markers: {markers}).", path.display()))
        }
    }
    .map(|()| true)
}

struct Recording {
    file: File,
    screen: Screen,
    started: Instant,
    last_marker: String,
    markers: usize,
}

impl Recording {
    fn create(path: &Path, size: Size) -> Result<Self> {
        let mut file = private_file().create_new(true).write(true).open(path)?;
        writeln!(file, "{}", cast::header_line(size))?;
        Ok(Self {
            file,
            screen: Screen::new(size),
            started: Instant::now(),
            last_marker: String::new(),
            markers: 0,
        })
    }

    async fn follow(&mut self, connection: &mut Connection) -> Result<()> {
        let mut is_marked = true;
        loop {
            match tokio::time::timeout(
                if is_marked { Duration::MAX } else { SETTLE },
                connection.next(),
            )
            .await
            {
                Err(_) => {
                    self.mark()?;
                    is_marked = true;
                }
                Ok(response) => {
                    let Some(Response::Frame(event)) = response? else {
                        return Ok(());
                    };
                    if matches!(event, Event::Input(_)) {
                        self.mark()?;
                    }
                    self.write(&event)?;
                    is_marked = false;
                }
            }
        }
    }

    fn mark(&mut self) -> Result<()> {
        let marker = Explanation::of(&self.screen).marker();
        if marker != self.last_marker {
            self.write(&Event::Marker(marker.clone()))?;
            (self.last_marker, self.markers) = (marker, self.markers + 1);
        }
        Ok(())
    }

    fn write(&mut self, event: &Event) -> Result<()> {
        event.apply(&mut self.screen);
        let line = cast::event_line(self.started.elapsed().as_secs_f64(), event) + "\n";
        self.file
            .write_all(line.as_bytes())
            .context("cannot write the recording")
    }
}
