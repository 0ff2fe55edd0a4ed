//! Any screen can be read, and none is safe to type into without an empty composer.
#![no_main]

use panekeep::claude::ExitScreen;
use panekeep::report::{ComposerState, Explanation};
use panekeep::screen::{Screen, Size};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut live = Screen::new(Size::new(100, 30).unwrap());
    live.feed(bytes);
    let captured = Screen::from_capture(&String::from_utf8_lossy(bytes)).ok();
    for screen in captured.iter().chain([&live]) {
        ExitScreen::of(screen);
        let explanation = Explanation::of(screen);
        assert!(
            !explanation.safe_to_type
                || (explanation.composer == ComposerState::Empty && !explanation.dialog)
        );
    }
});
