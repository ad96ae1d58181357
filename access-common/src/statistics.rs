//! pgstattuple's report, which tables and three kinds of index share, and its arithmetic.

use storage_page::{ItemNumber, ItemState, LinePointer, PAGE_SIZE, Page, PageError};

use crate::Merge;

/// How the server that wrote the files counts a page's free space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FreeSpaceRule {
    /// The room for one more item, after its line pointer: up to PostgreSQL 17.
    Usable,
    /// Every free byte: from PostgreSQL 18.
    Exact,
}

impl FreeSpaceRule {
    /// The free bytes of a page whose line pointers are not limited in number.
    #[inline]
    pub fn free_space(self, page: &Page) -> u64 {
        match self {
            Self::Usable => page.free_gap().saturating_sub(size_of::<LinePointer>()) as u64,
            Self::Exact => page.free_gap() as u64,
        }
    }
}

/// What `pgstattuple` reports, under its names. Lengths are in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct TupleStatistics {
    /// The size of the main fork.
    pub table_len: u64,
    /// Live tuples.
    pub tuple_count: u64,
    /// Their total length.
    pub tuple_len: u64,
    /// Dead tuples.
    pub dead_tuple_count: u64,
    /// Their total length.
    pub dead_tuple_len: u64,
    /// Free space.
    pub free_space: u64,
}

impl TupleStatistics {
    /// The share of live tuples, to two decimals.
    pub fn tuple_percent(&self) -> f64 {
        round_to_hundredths(percent(self.tuple_len, self.table_len))
    }

    /// The share of dead tuples, to two decimals.
    pub fn dead_tuple_percent(&self) -> f64 {
        round_to_hundredths(percent(self.dead_tuple_len, self.table_len))
    }

    /// The share of free space, to two decimals.
    pub fn free_percent(&self) -> f64 {
        round_to_hundredths(percent(self.free_space, self.table_len))
    }

    /// Counts one tuple.
    #[inline]
    pub fn add_tuple(&mut self, length: usize, is_live: bool) {
        if is_live {
            self.tuple_count += 1;
            self.tuple_len += length as u64;
        } else {
            self.dead_tuple_count += 1;
            self.dead_tuple_len += length as u64;
        }
    }

    /// Counts an index page that holds nothing and can be reused.
    pub fn add_free_page(&mut self) {
        self.free_space += PAGE_SIZE as u64;
    }

    /// Counts an index page's free space, and its items after the first `skipped`.
    pub fn add_index_page(
        &mut self,
        page: &Page,
        skipped: usize,
        rule: FreeSpaceRule,
    ) -> Result<(), PageError> {
        self.free_space += rule.free_space(page);
        for (index, &pointer) in page.line_pointers().iter().enumerate().skip(skipped) {
            let item: &[u8] = page.item_at(ItemNumber::from_index(index), pointer)?;
            self.add_tuple(item.len(), pointer.state() != ItemState::Dead);
        }
        Ok(())
    }

    /// The same counts, for a fork of `table_len` bytes.
    #[must_use]
    pub fn with_table_len(self, table_len: u64) -> Self {
        Self { table_len, ..self }
    }
}

impl Merge for TupleStatistics {
    fn merge(&mut self, later: Self) {
        self.table_len += later.table_len;
        self.tuple_count += later.tuple_count;
        self.tuple_len += later.tuple_len;
        self.dead_tuple_count += later.dead_tuple_count;
        self.dead_tuple_len += later.dead_tuple_len;
        self.free_space += later.free_space;
    }
}

/// `part` as a percentage of `whole`, or 0 of nothing. The order of operations is the server's,
/// because it decides the last digit.
pub fn percent(part: u64, whole: u64) -> f64 {
    match whole {
        0 => 0.0,
        _ => 100.0 * part as f64 / whole as f64,
    }
}

/// Rounds as the server does, by printing two decimals: exact ties go to the even digit.
pub fn round_to_hundredths(value: f64) -> f64 {
    format!("{value:.2}").parse().unwrap_or(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ties_round_to_even() {
        assert_eq!(round_to_hundredths(3.125), 3.12);
        assert_eq!(round_to_hundredths(9.375), 9.38);
        assert!(round_to_hundredths(f64::NAN).is_nan());
    }
}
