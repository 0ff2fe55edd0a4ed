//! Each stage from tmux's bytes to a reading, over every recording, in the chunks that tmux delivered.

use std::fmt::Write;
use std::fs;
use std::hint::black_box;
use std::path::Path;

use bytes::BytesMut;
use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use panekeep::claude::Reading;
use panekeep::screen::Screen;
use panekeep::screen::cast::{Cast, Event};
use panekeep::tmux::Codec;
use tokio_util::codec::Decoder;

fn corpus() -> Vec<Cast> {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let releases = entries(&Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus"));
    releases
        .flat_map(|release| entries(&release))
        .map(|file| Cast::parse(&fs::read_to_string(file).unwrap()).unwrap())
        .collect()
}

fn chunks(cast: &Cast) -> impl Iterator<Item = &str> {
    cast.events.iter().filter_map(|(_, event)| if let Event::Output(text) = event { Some(text.as_str()) } else { None })
}

fn as_protocol_line(chunk: &str) -> String {
    let mut line = String::from("%output %1 ");
    for ch in chunk.chars() {
        if ch < ' ' || ch == '\\' { write!(line, "\\{:03o}", u32::from(ch)).unwrap() } else { line.push(ch) }
    }
    line + "\n"
}

struct Nothing;

impl vte::Perform for Nothing {}

fn stages(criterion: &mut Criterion) {
    let corpus = corpus();
    let lines: Vec<String> = corpus.iter().flat_map(chunks).map(as_protocol_line).collect();
    let mut group = criterion.benchmark_group("output");
    group.throughput(Throughput::Bytes(corpus.iter().flat_map(chunks).map(|chunk| chunk.len() as u64).sum()));
    group.bench_function("decoder", |bencher| {
        let (mut codec, mut buffer) = (Codec::default(), BytesMut::new());
        bencher.iter(|| {
            for line in &lines {
                buffer.extend_from_slice(line.as_bytes());
                black_box(codec.decode(&mut buffer).unwrap());
            }
        });
    });
    group.bench_function("emulator", |bencher| {
        bencher.iter(|| corpus.iter().for_each(|cast| _ = black_box(cast.play(|_, _| {}))));
    });
    group.bench_function("vte alone", |bencher| {
        let mut parser = vte::Parser::new();
        bencher.iter(|| {
            corpus
                .iter()
                .flat_map(chunks)
                .for_each(|chunk| black_box(&mut parser).advance(&mut Nothing, chunk.as_bytes()))
        });
    });
    group.finish();

    let screens: Vec<Screen> = corpus.iter().map(|cast| cast.play(|_, _| {})).collect();
    let mut group = criterion.benchmark_group("screens");
    group.throughput(Throughput::Elements(screens.len() as u64));
    group.bench_function("reader", |bencher| {
        bencher.iter(|| screens.iter().for_each(|screen| _ = black_box(Reading::of(screen))))
    });
    group.finish();
}

criterion_group!(benches, stages);
criterion_main!(benches);
