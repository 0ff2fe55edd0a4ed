//! Whether a topic's name is as hard to guess as the one that `enable` makes.

use std::collections::BTreeSet;

/// A name that a person made up counts as guessable, however long it is.
pub(super) fn is_hard_to_guess(name: &str) -> bool {
    // The dashes of a UUID add nothing, and break nothing.
    let joined = name.replace(['-', '_'], "");
    let is_hex = |run: &str| run.len() >= 32 && has_no_pattern(run.as_bytes());
    let is_mixed = |run: &[u8]| {
        let kind = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
        let changes = run
            .windows(2)
            .filter(|pair| kind(pair[0]) != kind(pair[1]))
            .count();
        // Words are mostly small letters, and two in five random characters are.
        let small = run.iter().filter(|byte| byte.is_ascii_lowercase()).count();
        (4..=11).contains(&small) && changes >= 12 && has_no_pattern(run)
    };
    joined.split(|ch: char| !ch.is_ascii_hexdigit()).any(is_hex)
        || joined.as_bytes().windows(22).any(is_mixed)
}

/// Counting and repeating give few different steps from one character to the next.
fn has_no_pattern(run: &[u8]) -> bool {
    let steps: BTreeSet<u8> = run
        .windows(2)
        .map(|pair| pair[1].wrapping_sub(pair[0]))
        .collect();
    let pairs: BTreeSet<&[u8]> = run.windows(2).collect();
    steps.len() >= 10 && pairs.len() >= run.len().min(32) * 2 / 3
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::is_hard_to_guess;

    #[test]
    fn only_a_long_random_name_is_hard_to_guess() {
        for name in [
            "3f2b8c1e-9d47-4a65-b0e3-7c58f1a2d946",
            "alerts_x7Qm2LpV9sK4tB8nZc3RwY6h",
        ] {
            assert!(is_hard_to_guess(name), "{name}");
        }
        for name in [
            "claude",
            "panekeep-3f2b8c1e9d474a65",
            "my-very-long-topic-for-claude-code-alerts-on-the-laptop-2027",
            "MyClaudeCodeAlertsOnTheOldMacBookPro2027",
            "panekeep-0123456789abcdef0123456789abcdef",
            "deadbeefdeadbeefdeadbeefdeadbeefdeadbeef",
            "aB1aB1aB1aB1aB1aB1aB1aB1aB1aB1",
            &"a".repeat(64),
        ] {
            assert!(!is_hard_to_guess(name), "{name}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 5000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]
        #[test]
        fn a_topic_like_that_of_enable_is_hard_to_guess(bytes: [u8; 16]) {
            let name = format!("panekeep-{}", uuid::Builder::from_random_bytes(bytes).into_uuid().simple());
            prop_assert!(is_hard_to_guess(&name), "{name}");
        }
    }
}
