/// A server's version, such as `3.3a` or `next-3.8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version {
    number: (u32, u32),
    /// True for a build from before the numbered release, which may lack that release's fixes.
    is_early: bool,
}

impl Version {
    /// Returns `None` for `master` and `openbsd-7.4`, which say nothing of tmux's own numbering.
    pub fn parse(text: &str) -> Option<Self> {
        let release = text.trim_start_matches("next-");
        let (major, minor) = release.split_once('.')?;
        let minor = minor.split(|ch: char| !ch.is_ascii_digit()).next()?;
        Some(Self {
            number: (major.parse().ok()?, minor.parse().ok()?),
            is_early: text.contains('-'),
        })
    }

    pub fn is_supported(self) -> bool {
        self.number >= (3, 2)
    }

    /// Before 3.3, a dead pane has no status at all if a signal ended it.
    pub fn hides_signals(self) -> bool {
        self.number < (3, 3)
    }

    /// Before 3.3, a binding for any key has no way to send that key on.
    pub fn can_pass_a_key_on(self) -> bool {
        self.number >= (3, 3)
    }

    /// Before 3.8, ordinary commands can crash a server that has a control client.
    pub fn survives_control_clients(self) -> bool {
        self.number > (3, 8) || (self.number == (3, 8) && !self.is_early)
    }
}

#[cfg(test)]
mod tests {
    use super::Version;

    #[test]
    fn only_a_released_3_8_or_later_gets_a_control_client() {
        let survives = |text| Version::parse(text).is_some_and(Version::survives_control_clients);
        assert!(
            ["3.8", "3.8a", "next-3.9", "3.10", "4.0"]
                .into_iter()
                .all(survives)
        );
        assert!(
            ![
                "3.2a",
                "3.7c",
                "next-3.8",
                "3.8-rc",
                "master",
                "openbsd-7.9",
                ""
            ]
            .into_iter()
            .any(survives)
        );
    }
}
