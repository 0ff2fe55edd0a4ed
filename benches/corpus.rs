//! Each stage from tmux's bytes to a decision, in the chunks that tmux delivered, beside other
//! emulators. `BENCH_RECORDINGS` names a folder to use in place of the corpus.

use std::fmt::Write;
use std::fs;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alacritty_terminal::event::VoidListener;
use alacritty_terminal::term::test::TermSize;
use alacritty_terminal::term::{Config, Term};
use bytes::BytesMut;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use panekeep::claude::Reading;
use panekeep::core::{Facts, LinkPolicy, Moment, ReadThrottle, Rules};
use panekeep::screen::cast::{Cast, Event};
use panekeep::screen::{Screen, Size};
use panekeep::tmux::{Codec, Frame};
use tokio_util::codec::Decoder;

struct Recording {
    size: Size,
    chunks: Vec<Chunk>,
}

struct Chunk {
    at: Moment,
    text: String,
    protocol_line: String,
}

fn recordings(path: &Path) -> Vec<Recording> {
    if let Ok(entries) = fs::read_dir(path) {
        return entries
            .flat_map(|entry| recordings(&entry.unwrap().path()))
            .collect();
    }
    let Cast { size, events } = Cast::parse(&fs::read_to_string(path).unwrap()).unwrap();
    let chunks = events.into_iter().filter_map(|(seconds, event)| {
        let Event::Output(text) = event else {
            return None;
        };
        Some(Chunk {
            at: Moment::ZERO + Duration::from_secs_f64(seconds),
            protocol_line: protocol_line(&text),
            text,
        })
    });
    vec![Recording {
        size,
        chunks: chunks.collect(),
    }]
}

fn protocol_line(text: &str) -> String {
    let mut line = String::from("%output %1 ");
    for ch in text.chars() {
        if ch < ' ' || ch == '\\' {
            write!(line, "\\{:03o}", u32::from(ch)).unwrap()
        } else {
            line.push(ch)
        }
    }
    line + "\n"
}

impl Recording {
    fn play<T>(&self, mut terminal: T, feed: impl Fn(&mut T, &str)) -> T {
        self.chunks
            .iter()
            .for_each(|chunk| feed(black_box(&mut terminal), &chunk.text));
        black_box(terminal)
    }

    fn emulate(&self) -> Screen {
        self.play(Screen::new(self.size), |screen, text| {
            screen.feed(text.as_bytes())
        })
    }

    fn decode(&self, mut each: impl FnMut(Moment, &[u8])) {
        let (mut codec, mut buffer) = (Codec::default(), BytesMut::new());
        for chunk in &self.chunks {
            buffer.extend_from_slice(chunk.protocol_line.as_bytes());
            let Ok(Some(Frame::Output { bytes, .. })) = codec.decode(&mut buffer) else {
                panic!("no output")
            };
            each(chunk.at, &bytes);
        }
    }

    /// As the watcher does it: a reading when one is due, and a decision if that has changed.
    fn decide(&self) {
        let (mut screen, mut pace) = (Screen::new(self.size), ReadThrottle::default());
        let (mut session, mut facts, rules) =
            (LinkPolicy::default(), Facts::default(), Rules::default());
        let mut read = |screen: &Screen, now| {
            let reading = Reading::of(screen);
            if std::mem::replace(&mut facts.reading, reading) != reading {
                black_box(session.decide(&facts, now, &rules));
            }
        };
        self.decode(|now, bytes| {
            if let Some(due) = pace.due().filter(|&due| due <= now) {
                pace.handle_read(due);
                read(&screen, due);
            }
            screen.feed(bytes);
            pace.handle_output(false, now);
        });
        pace.due().into_iter().for_each(|due| read(&screen, due));
    }
}

struct Nothing;

impl vte::Perform for Nothing {}

fn stages(criterion: &mut Criterion) {
    let corpus = || Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let recordings =
        recordings(&std::env::var_os("BENCH_RECORDINGS").map_or_else(corpus, PathBuf::from));
    let bytes = recordings
        .iter()
        .flat_map(|recording| &recording.chunks)
        .map(|chunk| chunk.text.len() as u64)
        .sum();
    let mut group = criterion.benchmark_group("output");
    group.throughput(Throughput::BytesDecimal(bytes));
    let mut time = |name, stage: fn(&Recording)| {
        group.bench_function(name, |bencher| {
            bencher.iter(|| recordings.iter().for_each(stage))
        });
    };
    time("decoder", |recording| {
        recording.decode(|_, bytes| _ = black_box(bytes))
    });
    time("emulator", |recording| _ = recording.emulate());
    time("bytes to decision", Recording::decide);
    time("vte alone", |recording| {
        recording.play(vte::Parser::new(), |parser, text| {
            parser.advance(&mut Nothing, text.as_bytes())
        });
    });
    time("alacritty_terminal", |recording| {
        let size = TermSize::new(recording.size.cols(), recording.size.rows());
        let terminal = Term::new(
            Config {
                scrolling_history: 0,
                ..Config::default()
            },
            &size,
            VoidListener,
        );
        let parser: alacritty_terminal::vte::ansi::Processor = Default::default();
        recording.play((parser, terminal), |(parser, terminal), text| {
            parser.advance(terminal, text.as_bytes())
        });
    });
    time("avt", |recording| {
        let terminal = avt::Terminal::new(recording.size.cols(), recording.size.rows()).unwrap();
        recording.play(terminal, |terminal, text| terminal.feed(text));
    });
    time("vt100", |recording| {
        let [rows, cols] = [recording.size.rows(), recording.size.cols()]
            .map(|side| (side as u16).try_into().unwrap());
        recording.play(vt100::Parser::new(rows, cols, 0), |parser, text| {
            parser.process(text.as_bytes())
        });
    });
    group.finish();

    let screens: Vec<Screen> = recordings.iter().map(Recording::emulate).collect();
    let mut group = criterion.benchmark_group("screens");
    group.throughput(Throughput::Elements(screens.len() as u64));
    group.bench_function("reader", |bencher| {
        bencher.iter(|| {
            screens
                .iter()
                .for_each(|screen| _ = black_box(Reading::of(screen)))
        })
    });
    group.finish();
}

criterion_group! {
    name = benches;
    config = Criterion::default().warm_up_time(Duration::from_secs(1)).measurement_time(Duration::from_secs(3)).sample_size(30);
    targets = stages
}
criterion_main!(benches);
