//! Counts of what the runs have reached, so that they cannot pass by reaching nothing.

use std::collections::BTreeMap;
use std::fmt;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Tally(BTreeMap<String, usize>);

impl Tally {
    pub fn add(&mut self, event: impl Into<String>, times: usize) {
        if times > 0 {
            *self.0.entry(event.into()).or_default() += times;
        }
    }

    pub fn count(&mut self, event: impl Into<String>) {
        self.add(event, 1);
    }

    pub fn count_if(&mut self, has_happened: bool, event: &str) {
        self.add(event, has_happened.into());
    }

    pub fn merge(&mut self, other: Self) {
        (other.0.into_iter()).for_each(|(event, times)| self.add(event, times));
    }

    pub fn has(&self, event: &str) -> bool {
        self.0.contains_key(event)
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0.iter()).try_for_each(|(event, times)| writeln!(formatter, "{times:>9} {event}"))
    }
}
