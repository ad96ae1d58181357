//! How far to look ahead, and how large to make reads. The two are adapted separately.
//!
//! Large reads always pay, so the *combine* distance doubles with every read. Looking further ahead
//! costs pins and processor cache, so the *read-ahead* distance doubles only when a read made the
//! consumer wait.
//!
//! Both shrink on hits, but only after a *hold-off* of a whole window without a read. Otherwise a
//! scan that misses once every few dozen blocks would lose its distance between misses, and never
//! overlap two of them.

#[derive(Debug)]
pub(super) struct Distance {
    /// How many blocks may be pinned or pending.
    pub read_ahead: usize,
    /// How long a run grows before it is started.
    pub combine: usize,
    hold_off: usize,
    read_ahead_min: usize,
    pins_max: usize,
    combine_limit: usize,
}

impl Distance {
    pub fn new(read_ahead_min: usize, pins_max: usize, combine_limit: usize) -> Self {
        Self {
            read_ahead: read_ahead_min.clamp(1, pins_max),
            read_ahead_min,
            combine: 1,
            hold_off: 0,
            pins_max,
            combine_limit,
        }
    }

    pub fn restart(&mut self) {
        *self = Self::new(self.read_ahead_min, self.pins_max, self.combine_limit);
    }

    /// Skips the growth to full-size reads.
    pub fn start_full(&mut self) {
        self.combine = self.combine_max();
        self.read_ahead = self.read_ahead.max(self.combine);
    }

    pub fn set_pins_max(&mut self, pins_max: usize) {
        self.pins_max = pins_max;
        self.shrink_to(pins_max);
    }

    /// Makes do with `pins`, until reads make the distances grow again.
    pub fn shrink_to(&mut self, pins: usize) {
        self.read_ahead = self.read_ahead.min(pins).max(1);
        self.combine = self.combine.min(pins).max(1);
    }

    /// Whether looking ahead has stopped altogether.
    #[inline]
    pub fn is_minimal(&self) -> bool {
        self.read_ahead == 1 && self.combine == 1
    }

    /// Whether it is `blocks` long, and only a minimum above one keeps hits from shrinking it.
    #[inline]
    pub fn rests_at(&self, blocks: usize) -> bool {
        self.read_ahead == blocks
            && (2..=self.read_ahead_min).contains(&blocks)
            && self.combine == 1
    }

    pub fn after_read(&mut self, waited: bool) {
        self.combine = (2 * self.combine).min(self.combine_max());
        self.hold_off = self.pins_max;
        if waited {
            self.read_ahead = (2 * self.read_ahead).min(self.pins_max);
        }
    }

    /// For a hit while no read is outstanding.
    #[inline]
    pub fn after_hit(&mut self) {
        if self.hold_off > 0 {
            self.hold_off -= 1;
        } else {
            self.read_ahead =
                (self.read_ahead - 1).max(self.read_ahead_min.clamp(1, self.pins_max));
            self.combine = (self.combine - 1).max(1);
        }
    }

    fn combine_max(&self) -> usize {
        self.combine_limit.min(self.pins_max)
    }
}
