//! What the first release stored must still open.

use panekeep::core::{Lifecycle, Link, LinkPolicy, PaneMemory, Phase, StoredLife};

#[test]
fn a_memory_from_the_first_release_opens() {
    let memory: PaneMemory = serde_json::from_str(
        r#"{"tracker": {"link": "cycled", "own_disconnect": 5000},
            "budget": {"attempts": 2, "last_attempt": 4000, "calm_since": null, "persists": true,
                       "tried_unknown_cause": false},
            "recovery": {"goal": "cycle", "is_charged": true, "step": "disconnected", "last_key_at": 5000,
                         "pastes": 1, "panel_keys": 2},
            "pause": {"until": null}, "is_declined": false, "is_stranded": false}"#,
    )
    .unwrap();
    let session = LinkPolicy::new(memory.link);
    assert_eq!(
        (session.link(), session.attempts(), memory.pause.is_some()),
        (Link::Cycled, 2, true)
    );
}

#[test]
fn a_life_from_the_first_release_opens() {
    let life: StoredLife = serde_json::from_str(
        r#"{"phase": "running", "restarts_always": true, "is_paused": false, "paused_until": null, "quick_deaths": 0,
            "frozen_restarts": []}"#,
    )
    .unwrap();
    assert_eq!(
        life,
        StoredLife::new(Lifecycle::new(Phase::Running, true), None)
    );
}
