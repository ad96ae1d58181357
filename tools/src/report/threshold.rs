//! `--fail-over`.

use super::{Entry, Sizes, Survey, human};
use crate::output::counted;

/// An alert that names more tables than this is not read.
const NAMED_MAX: usize = 10;

/// Says what has more than `limit` percent to reclaim. A table that is worth no command does not count by
/// itself, or two pages that could be one would raise an alarm.
pub fn excesses(survey: &Survey, limit: f64) -> Vec<String> {
    let is_over = |sizes: Sizes| sizes.reclaimable_percent() > limit;
    let excess = |subject: &str, sizes: Sizes| {
        format!(
            "{:.1}% of {subject} is reclaimable ({} of {}), which is above --fail-over {limit}",
            sizes.reclaimable_percent(),
            human(sizes.reclaimable_bytes().unsigned_abs()),
            human(sizes.size_bytes),
        )
    };
    let total: Sizes = Sizes::total(&survey.entries);
    let tables: Vec<&Entry> = (survey.entries.iter())
        .filter(|entry: &&Entry| {
            (entry.has_advice() || entry.has_obstacle()) && is_over(entry.sizes())
        })
        .collect();

    let mut messages: Vec<String> = Vec::new();
    if is_over(total) {
        messages.push(excess("the total", total));
    }
    for entry in tables.iter().take(NAMED_MAX) {
        messages.push(excess(&survey.describe(entry), entry.sizes()));
    }
    if tables.len() > NAMED_MAX {
        let others: String = counted(tables.len() - NAMED_MAX, "more table");
        messages.push(format!("--fail-over {limit} is also passed by {others}"));
    }
    messages
}
