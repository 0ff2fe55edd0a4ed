//! Lays out a table so that it fits the terminal, and breaks no word.

use std::io;

use anstyle::Style;
use comfy_table::{ContentLineStyle, Table, TableStyle};
use textwrap::core::{Word, display_width};
use textwrap::{WordSeparator, WordSplitter, WrapAlgorithm};

pub(super) type Cell = (Style, String);

/// No cell can hold a control character, so one can mark where a cell ends.
const BETWEEN_CELLS: char = '\t';
const GAP: u16 = 2;
/// With less room than this beside the other cells, the last one goes below them.
const NARROWEST_TEXT: usize = 28;
const INDENT: &str = "  ";

/// A pipe has no limit, so that a script gets each row on one line.
pub(super) fn width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

/// Returns the text of each row, which can be several lines. The first row is the heading, the last
/// column is wrapped, and the column `paths` is shortened if the others leave it too little room.
pub(super) fn lay_out(mut rows: Vec<Vec<Cell>>, paths: Option<usize>, width: usize) -> Vec<String> {
    let texts: Vec<Cell> = rows.iter_mut().filter_map(Vec::pop).collect();
    if let Some(column) = paths {
        shorten_paths(&mut rows, column, width);
    }
    let starts = align(&rows);
    let used = starts.first().map_or(0, |start| display_width(start));
    let room = width.saturating_sub(used);
    let is_beside = room >= NARROWEST_TEXT
        && texts
            .iter()
            .all(|(_, text)| words(text).all(|word| display_width(&word) <= room));
    let finish = |(row, (start, (style, text))): (usize, (String, Cell))| {
        let lines = |width, indent: &str| {
            let lines = wrap(&text, width).into_iter();
            Vec::from_iter(lines.map(|line| format!("{style}{line}{style:#}")))
                .join(&format!("\n{indent}"))
        };
        if is_beside {
            start + &lines(room, &" ".repeat(used))
        } else if row == 0 {
            start.trim_end().into()
        } else {
            let below = lines(width.saturating_sub(INDENT.len()), INDENT);
            format!("{}\n{INDENT}{below}", start.trim_end())
        }
    };
    let rows = starts.into_iter().zip(texts).enumerate();
    rows.map(finish).collect()
}

pub(super) fn wrap(text: &str, width: usize) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .break_words(false)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .wrap_algorithm(WrapAlgorithm::FirstFit);
    let lines = textwrap::wrap(text, options);
    lines.into_iter().map(Into::into).collect()
}

/// A command in backticks is one word, so that it can be copied. Japanese has no spaces, and can
/// break after its punctuation and its kana.
fn words(text: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let (mut words, mut start, mut is_in_command) = (Vec::new(), 0, false);
    for (before, (at, next)) in text.chars().zip(text.char_indices().skip(1)) {
        is_in_command ^= before == '`';
        let can_break = matches!(before, ' ' | '、' | '。' | 'ぁ'..='ん')
            && !matches!(next, ' ' | '、' | '。')
            && !(('ぁ'..='ん').contains(&before) && ('ぁ'..='ん').contains(&next));
        if can_break && !is_in_command {
            words.push(Word::from(&text[start..at]));
            start = at;
        }
    }
    words.push(Word::from(&text[start..]));
    Box::new(words.into_iter())
}

/// Drops the first parts of each path that would make its row too long.
fn shorten_paths(rows: &mut [Vec<Cell>], column: usize, width: usize) {
    let widest = rows.iter().map(|row| display_width(&row[column].1)).max();
    let used = align(rows).first().map_or(0, |row| display_width(row));
    let others = used.saturating_sub(widest.unwrap_or(0) + usize::from(GAP));
    let room = width.saturating_sub(others);
    for (_, path) in rows.iter_mut().skip(1).map(|row| &mut row[column]) {
        if display_width(path) > room {
            let mut ends = path.match_indices('/').map(|(at, _)| &path[at..]);
            let end = ends.find(|end| display_width(end) < room);
            *path = format!("…{}", end.unwrap_or_default());
        }
    }
}

/// comfy-table would count colour codes as width, so it gets plain text, and each cell is coloured
/// afterwards.
fn align(rows: &[Vec<Cell>]) -> Vec<String> {
    let mut layout = Table::new();
    layout.load_style(
        TableStyle::new().content_lines(ContentLineStyle::none().junction(BETWEEN_CELLS)),
    );
    layout.add_rows(rows.iter().map(|row| row.iter().map(|(_, text)| text)));
    for column in layout.column_iter_mut() {
        column.set_padding((0, GAP));
    }
    let colour = |(line, row): (String, &Vec<Cell>)| {
        let cells = row.iter().zip(line.split(BETWEEN_CELLS));
        let cells = cells.map(|((style, text), padded)| {
            let padding = padded.strip_prefix(text).unwrap_or_default();
            format!("{style}{text}{style:#}{padding}")
        });
        cells.collect()
    };
    layout.lines().zip(rows).map(colour).collect()
}
