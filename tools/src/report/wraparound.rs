//! The ages of databases and tables in words, and `--fail-age`.

use inspect::{Ages, RelationReport};

use super::{Survey, quote};
use crate::output::counted;

/// By default a server freezes whatever is this old. An older database is worth a line.
const NOTABLE_AGE: u32 = 200_000_000;

/// An alert that names more tables than this is not read.
const NAMED_MAX: usize = 10;

fn describe(ages: Ages) -> String {
    format!(
        "XID age {}, multixact age {}",
        ages.transactions, ages.multixacts
    )
}

/// A table's ages, and what holds them back.
pub fn of_table(table: &RelationReport) -> Option<String> {
    let holder = table
        .age_holder
        .as_ref()
        .map(|holder| format!("; no vacuum freezes past {holder}"));
    Some(format!(
        "{} has {}{}",
        table.name,
        describe(table.ages?),
        holder.unwrap_or_default()
    ))
}

impl Survey {
    fn of_database(&self, name: &str, ages: Ages) -> String {
        let mut text = format!("database {} has {}", quote(name), describe(ages));
        if let Some(wraparound) = self.wraparound.get(name) {
            text.extend(
                wraparound
                    .oldest_table
                    .iter()
                    .map(|table| format!("; its oldest table is {table}")),
            );
            text.extend(
                wraparound.holders.first().map(|(holder, age)| {
                    format!("; no vacuum freezes past {holder}, of age {age}")
                }),
            );
        }
        text
    }

    /// A sentence for each database of the cluster that is close to stopping all of them.
    pub fn alarms(&self) -> Vec<String> {
        let dangerous = self
            .ages
            .iter()
            .filter(|(_, ages)| ages.greatest() >= Ages::DANGEROUS);
        let warn = |(name, &ages): (&String, _)| {
            format!(
                "This cluster is close to wraparound, and will refuse writes at an age of about 2.1 billion: {}. VACUUM it now.",
                self.of_database(name, ages)
            )
        };
        dangerous.map(warn).collect()
    }

    /// A sentence on the oldest database that was read, if it is old.
    pub(super) fn notable_age(&self) -> Option<String> {
        let (name, oldest) = self
            .wraparound
            .iter()
            .max_by_key(|(_, it)| it.ages.greatest())?;
        (NOTABLE_AGE..Ages::DANGEROUS)
            .contains(&oldest.ages.greatest())
            .then(|| format!("Wraparound: {}.", self.of_database(name, oldest.ages)))
    }

    /// Says what is older than `limit`: the named tables, or else the databases.
    pub fn older_than(&self, limit: u32) -> Vec<String> {
        let is_over = |ages: Ages| ages.greatest() > limit;
        let mut all: Vec<_> = match self.request.names_relations {
            true => (self.entries.iter().flat_map(|entry| &entry.table.relations))
                .filter(|it| it.ages.is_some_and(is_over))
                .filter_map(of_table)
                .collect(),
            false => (self.wraparound.iter().filter(|(_, it)| is_over(it.ages)))
                .map(|(name, it)| self.of_database(name, it.ages))
                .collect(),
        };
        if all.len() > NAMED_MAX {
            let others = all.split_off(NAMED_MAX).len();
            all.push(counted(others, "other"));
        }
        all.into_iter()
            .map(|subject| format!("above --fail-age {limit}: {subject}"))
            .collect()
    }
}
