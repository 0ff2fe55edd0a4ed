//! Any bytes give cells that fit the screen, and the same ones however they are split.
#![no_main]

use panekeep::screen::{Screen, Size};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [cols, rows, chunk, bytes @ ..] = input else {
        return;
    };
    let Ok(size) = Size::new((*cols).into(), (*rows % 64).into()) else {
        return;
    };
    let (mut whole, mut split) = (Screen::new(size), Screen::new(size));
    whole.feed(bytes);
    bytes
        .chunks(usize::from(*chunk) + 1)
        .for_each(|chunk| split.feed(chunk));
    assert!(
        whole.rows().len() == size.rows()
            && whole
                .rows()
                .iter()
                .all(|row| row.cells().len() <= size.cols())
    );
    assert!(
        whole
            .cursor()
            .is_some_and(|at| at.col <= size.cols() && at.row < size.rows())
    );
    assert_eq!(whole.cursor(), split.cursor());
    assert!(
        whole
            .rows()
            .iter()
            .zip(split.rows())
            .all(|(whole, split)| whole.cells() == split.cells())
    );
});
