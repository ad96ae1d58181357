//! What is worth running: the gentlest commands that give most of a family's space back.
//!
//! A plain vacuum cuts off an empty tail and a `REINDEX` shrinks one index, mostly beside other work. A
//! `VACUUM FULL` does it all, but stops all use of the table. Each promises the least that it is expected
//! to free.

use query::Relation;

use super::commands::Command;
use super::context::Context;
use super::member::Branch;
use super::member::Member;
use super::{Advice, Obstacle};

/// A gain is worth a command if it is this share of the size, in percent.
const GAIN_PERCENT_MIN: i64 = 10;
/// This much is worth it whatever its share.
const LARGE_GAIN_BYTES: i64 = 1 << 30;
/// Every command writes to the catalogs, so a smaller gain in one of them does not last.
const CATALOG_GAIN_BYTES_MIN: u64 = 1 << 20;

/// The gentler commands are preferred if they give more than this share of what a full vacuum would, in
/// percent. In a Millrace database they take the same lock, and only save time and disk.
const GENTLE_PERCENT_MIN: i64 = 50;
const EMBEDDED_GENTLE_PERCENT_MIN: i64 = 90;

/// An index that is built in key order may have half-full pages, and so this many percent of the size of one
/// that grew in random order. That is assumed of every kind that is not predicted.
const UNPREDICTED_GROWTH_PERCENT: u64 = 170;

/// Sums over some members.
#[derive(Clone, Copy, Default)]
struct Sizes {
    now: i64,
    /// The least that a full vacuum would give back.
    gain: i64,
    tail: i64,
}

impl Sizes {
    fn plus(self, member: &Member<'_>) -> Self {
        let expected = member.report.reclaimable_bytes().unwrap_or(0);
        Self {
            now: self.now + member.report.size_bytes.cast_signed(),
            gain: self.gain + expected - member.margin_bytes.cast_signed(),
            tail: self.tail + member.tail_bytes.cast_signed(),
        }
    }
}

/// A command, and what would come of it.
#[derive(Clone, Copy)]
struct Candidate<'db> {
    command: Command<'db>,
    gain: i64,
    spare_bytes: u64,
}

/// `is_whole` says that no member is missing from the branches.
pub(super) fn give<'db>(
    context: Context<'_>,
    (main, toast): (&mut Branch<'db>, &mut Branch<'db>),
    is_whole: bool,
) {
    let Some(heap) = (main.heap.as_ref()).filter(|heap| heap.report.rebuilt_bytes.is_some()) else {
        return;
    };
    let table = heap.relation;
    let wants_rows = heap.is_wanted || toast.members().any(|member| member.is_wanted);
    let rows = (toast.members()).fold(Sizes::default().plus(heap), |sum, member| sum.plus(member));
    let mut all = main.indexes.iter().fold(rows, Sizes::plus);
    all.gain -= unpredicted_growth(heap, &main.indexes).cast_signed();
    let vacuum_gain = rows.tail - vacuum_growth(&main.indexes).cast_signed();
    let mut adviser = Adviser {
        context,
        table,
        members: main.members().chain(toast.members()).collect(),
    };

    let mut gentle = Vec::new();
    if wants_rows && adviser.is_worth(vacuum_gain, rows.now) {
        let forces_truncation = adviser
            .members
            .iter()
            .any(|member| member.forbids_truncation);
        gentle.push(Candidate {
            command: Command::Vacuum { forces_truncation },
            gain: vacuum_gain,
            spare_bytes: 0,
        });
    }
    let rows_left = rows.gain - gentle.first().map_or(0, |_| rows.tail);
    gentle.extend(adviser.reindexes());
    let gentle_gain: i64 = gentle.iter().map(|candidate| candidate.gain).sum();

    // Millrace cannot rebuild an index alone, so there the indexes can justify a full vacuum.
    let (is_worth_rewriting, gentle_percent_min) = match context.is_postgres {
        true => {
            let is_for_rows = rows.gain >= adviser.gain_min() || 2 * rows.gain >= all.gain;
            let is_worth = is_large_share(rows.gain, rows.now) && all.gain >= adviser.gain_min();
            (wants_rows && is_for_rows && is_worth, GENTLE_PERCENT_MIN)
        }
        false => (
            adviser.is_worth(all.gain, all.now),
            EMBEDDED_GENTLE_PERCENT_MIN,
        ),
    };
    let rewrite = Candidate {
        command: Command::VacuumFull,
        gain: all.gain,
        spare_bytes: (all.now - all.gain).cast_unsigned(),
    };
    let rewrite_advice = adviser
        .rewrite_obstacle(is_whole)
        .map_or_else(|| adviser.advice(rewrite), Err);
    let prefers_rewrite = is_worth_rewriting && 100 * gentle_gain <= gentle_percent_min * all.gain;
    if prefers_rewrite {
        adviser.assign(rewrite.command, &rewrite_advice);
        if rewrite_advice.is_ok() {
            return;
        }
    }
    for candidate in &gentle {
        let advice = adviser.advice(*candidate);
        adviser.assign(candidate.command, &advice);
    }
    if let Ok(mut advice) = rewrite_advice
        && (1..all.gain).contains(&gentle_gain)
        && is_large_share(rows_left, rows.now)
        && let Some(heap) = adviser.members.first_mut()
    {
        advice.reclaimed_bytes = (all.gain - gentle_gain).cast_unsigned();
        heap.report.rewrite = Some(advice);
    }
}

fn is_large_share(gain: i64, size: i64) -> bool {
    gain >= LARGE_GAIN_BYTES || (gain > 0 && 100 * gain >= GAIN_PERCENT_MIN * size)
}

/// How much the indexes that are not predicted may grow in a full vacuum. They lose about the share of
/// their entries that the heap loses of its rows, and may pack the rest more loosely.
fn unpredicted_growth(heap: &Member<'_>, indexes: &[Member<'_>]) -> u64 {
    let Some(causes) = heap.report.causes else {
        return 0;
    };
    let size = heap.report.size_bytes;
    let freed = (causes.dead_bytes + causes.free_bytes + causes.tail_bytes)
        .saturating_sub(heap.report.held_bytes.unwrap_or(0));
    let percent = UNPREDICTED_GROWTH_PERCENT * size.saturating_sub(freed) / size.max(1);
    let unpredicted = indexes
        .iter()
        .filter(|index| index.report.rebuilt_bytes.is_none());
    unpredicted
        .map(|index| index.report.size_bytes)
        .sum::<u64>()
        * percent.saturating_sub(100)
        / 100
}

/// A plain vacuum moves pending lists into their indexes' trees, whose new pages may be half full.
fn vacuum_growth(indexes: &[Member<'_>]) -> u64 {
    2 * indexes
        .iter()
        .filter_map(|index| index.report.pending_bytes)
        .sum::<u64>()
}

struct Adviser<'a, 'db> {
    context: Context<'a>,
    table: Relation<'db>,
    /// The table comes first.
    members: Vec<&'a mut Member<'db>>,
}

impl<'db> Adviser<'_, 'db> {
    fn gain_min(&self) -> i64 {
        let floor = if self.table.is_system() {
            CATALOG_GAIN_BYTES_MIN
        } else {
            1
        };
        i64::try_from(self.context.min_gain_bytes.max(floor)).unwrap_or(i64::MAX)
    }

    fn is_worth(&self, gain: i64, size: i64) -> bool {
        gain >= self.gain_min() && is_large_share(gain, size)
    }

    /// One for each index that is worth it.
    fn reindexes(&self) -> impl Iterator<Item = Candidate<'db>> {
        let indexes = self.members.iter().filter(|_| self.context.is_postgres);
        indexes.filter_map(|index| {
            let (size, after) = (
                index.report.size_bytes.cast_signed(),
                index.reindexed_bytes?,
            );
            let after = after + after * u64::from(index.report.error_percent.unwrap_or(0)) / 100;
            let gain = size - after.cast_signed();
            self.is_worth(gain, size).then_some(Candidate {
                command: Command::Reindex(index.relation),
                gain,
                spare_bytes: after,
            })
        })
    }

    /// A full vacuum builds every index, also one whose size or contents are unknown.
    fn rewrite_obstacle(&self, is_whole: bool) -> Option<Obstacle> {
        if !is_whole || self.members.iter().any(|member| member.failure.is_some()) {
            return Some(Obstacle::Unreadable);
        }
        let invalid = self
            .members
            .iter()
            .find(|member| !member.relation.entry().is_valid)?;
        Some(Obstacle::InvalidIndex(invalid.relation.name()))
    }

    fn advice(&self, candidate: Candidate<'_>) -> Result<Advice, Obstacle> {
        if !self.context.is_consistent {
            return Err(Obstacle::Inconsistent);
        }
        // Each command needs a moment at which nobody else has any lock on the table.
        let mut members = self.members.iter();
        if let Some(name) = members.find_map(|member| self.context.horizons.locker(member.relation))
        {
            return Err(Obstacle::Locked(name.to_owned()));
        }
        let statements = candidate.command.statements(self.context, self.table)?;
        Ok(Advice {
            command: statements.join(" "),
            statements,
            kind: candidate.command.kind(self.context, self.table),
            reclaimed_bytes: candidate.gain.max(0).cast_unsigned(),
            spare_bytes: candidate.spare_bytes,
            is_repeat: false,
        })
    }

    /// Gives a command's advice to all the members that it helps, or its obstacle to the first of them.
    fn assign(&mut self, command: Command<'db>, advice: &Result<Advice, Obstacle>) {
        let table = self.table;
        let helps = |member: &Member<'db>| match command {
            Command::Vacuum { .. } => member.tail_bytes > 0,
            Command::VacuumFull => {
                member.relation == table || member.report.reclaimable_bytes() > Some(0)
            }
            Command::Reindex(index) => member.relation == index,
        };
        let helped = self
            .members
            .iter_mut()
            .filter(|member| member.is_wanted && helps(member));
        for (position, member) in helped.enumerate() {
            let report = &mut member.report;
            match advice {
                Ok(advice) => {
                    report.advice = Some(Advice {
                        is_repeat: position > 0,
                        ..advice.clone()
                    })
                }
                Err(obstacle) => {
                    report.obstacle.get_or_insert_with(|| obstacle.clone());
                    return;
                }
            }
            match command {
                Command::Vacuum { .. } => {
                    report.rebuilt_bytes = Some(report.size_bytes - member.tail_bytes)
                }
                Command::Reindex(_) => report.rebuilt_bytes = member.reindexed_bytes,
                Command::VacuumFull => {}
            }
        }
    }
}
