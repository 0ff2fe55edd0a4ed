//! SplitMix64, written out so that a seed means the same run whatever crates are upgraded.

use super::Ms;

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(seed)
    }

    pub fn below(&mut self, limit: Ms) -> Ms {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % limit as u64) as Ms
    }

    pub fn one_in(&mut self, count: Ms) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as Ms) as usize]
    }

    /// Below one of these limits, so that each scale is as likely as the others.
    pub fn span(&mut self, limits: &[Ms]) -> Ms {
        let limit = self.pick(limits);
        self.below(limit)
    }
}
