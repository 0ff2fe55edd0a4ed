//! When a pane's output is read.

use std::time::Duration;

use super::Moment;

/// By this long after output starts, a frame is usually whole.
const FRAME: Duration = Duration::from_millis(15);
/// For a frame that is awaited. A half-drawn one does no harm, since every key follows a fresh
/// look.
const AWAITED_FRAME: Duration = Duration::from_millis(3);
/// A pane that never stops writing is read about this often.
const PERIOD: Duration = Duration::from_millis(75);

/// Such panes are read together at multiples of this, because each wake costs a walk over all of
/// them.
const TURN: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Default)]
pub struct ReadThrottle {
    read_at: Moment,
    /// When the output that is unread will be whole, and when it is to be read.
    unread: Option<(Moment, Moment)>,
}

impl ReadThrottle {
    pub fn handle_output(&mut self, is_awaited: bool, now: Moment) {
        self.unread.get_or_insert_with(|| {
            let turns = (self.read_at + PERIOD).since(Moment::ZERO).as_millis() / TURN.as_millis();
            let turn_at = Moment::ZERO + Duration::from_millis((turns * TURN.as_millis()) as u64);
            match is_awaited {
                true => (now + AWAITED_FRAME, now + AWAITED_FRAME),
                false => (now + FRAME, (now + FRAME).max(turn_at)),
            }
        });
    }

    pub fn handle_read(&mut self, now: Moment) {
        *self = Self {
            read_at: now,
            unread: None,
        };
    }

    /// Someone is asking, so wait only for the frame.
    pub fn hasten(&mut self) {
        self.unread = self.unread.map(|(whole_at, _)| (whole_at, whole_at));
    }

    pub fn due(&self) -> Option<Moment> {
        self.unread.map(|(_, due)| due)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn constant_output_is_read_seldom_unless_someone_asks_or_waits() {
        let (mut pace, now) = (
            ReadThrottle::default(),
            Moment::ZERO + Duration::from_secs(9),
        );
        pace.handle_output(false, now);
        assert_eq!(pace.due(), Some(now + FRAME));
        pace.handle_read(now);
        pace.handle_output(false, now);
        pace.handle_output(false, now + FRAME);
        assert_eq!(pace.due(), Some(now + PERIOD));
        pace.hasten();
        assert_eq!(pace.due(), Some(now + FRAME));
        pace.handle_read(now);
        pace.handle_output(true, now);
        assert_eq!(pace.due(), Some(now + AWAITED_FRAME));
    }
}
