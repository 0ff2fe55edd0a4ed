//! Any text plays or is refused, and the same whether it is held whole or streamed.
#![no_main]

use panekeep::screen::Screen;
use panekeep::screen::cast::Cast;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let outline = |screen: Screen| (screen.size(), screen.cursor());
    let whole = Cast::parse(text).map(|cast| cast.play(|_, _| {}));
    assert_eq!(
        whole.ok().map(outline),
        Cast::last_screen(text).ok().map(outline)
    );
});
