//! What is worth running: the gentlest command that gives most of a family's space back.

use engine::{AccessMethod, Relation};
use storage_page::PAGE_SIZE;

use super::family::{Branch, Member};
use super::{Advice, Context, quoting};

/// A gain is worth a command if it is this share of the size, in percent, and at least [`GAIN_BYTES_MIN`].
const GAIN_PERCENT_MIN: i64 = 10;
const GAIN_BYTES_MIN: i64 = 64 << 10;
/// The catalogs are everyone's, and a new database's already have some slack.
const CATALOG_GAIN_BYTES_MIN: i64 = 8 << 20;
/// This much is worth it whatever its share.
const LARGE_GAIN_BYTES: i64 = 1 << 30;

/// A plain vacuum is preferred if it gives this much of what a rebuild would, in percent.
const TAIL_PERCENT_MIN: i64 = 90;

/// Sums over some members. What is not predicted stays as it is.
#[derive(Clone, Copy, Default)]
struct Sizes {
    now: i64,
    gain: i64,
    tail: i64,
}

impl Sizes {
    fn plus(self, member: &Member<'_>) -> Self {
        let tail: u64 = member.report.causes.map_or(0, |causes| causes.tail_bytes);
        Self {
            now: self.now + member.report.size_bytes.cast_signed(),
            gain: self.gain + member.report.reclaimable_bytes().unwrap_or(0),
            tail: self.tail + tail.cast_signed(),
        }
    }

    fn rebuilding(self, command: String) -> Advice {
        Advice {
            command,
            reclaimed_bytes: self.gain.max(0).cast_unsigned(),
            spare_bytes: (self.now - self.gain).cast_unsigned(),
            is_repeat: false,
        }
    }
}

pub(super) fn give<'db>(context: Context<'_>, main: &mut Branch<'db>, toast: &mut Branch<'db>) {
    let Some(heap) = main
        .heap
        .as_ref()
        .filter(|heap| heap.report.rebuilt_bytes.is_some())
    else {
        return;
    };
    let table: Relation<'_> = heap.relation;
    let gain_min: i64 = if table.is_system() {
        CATALOG_GAIN_BYTES_MIN
    } else {
        GAIN_BYTES_MIN
    };
    let is_worth = |gain: i64, size: i64| {
        gain >= LARGE_GAIN_BYTES || (gain >= gain_min && 100 * gain >= GAIN_PERCENT_MIN * size)
    };
    let wants_rows: bool = heap.is_wanted || toast.members().any(|member| member.is_wanted);
    let rows: Sizes =
        (toast.members()).fold(Sizes::default().plus(heap), |sum, member| sum.plus(member));
    let all: Sizes = main.indexes.iter().fold(rows, Sizes::plus);

    // Millrace cannot rebuild an index alone.
    let judged: Sizes = if context.is_postgres { rows } else { all };
    if wants_rows
        && is_worth(rows.tail, rows.now)
        && 100 * rows.tail >= TAIL_PERCENT_MIN * judged.gain
    {
        let advice: Advice = Advice {
            command: vacuum_command(context, table, false),
            reclaimed_bytes: rows.tail.cast_unsigned(),
            spare_bytes: 0,
            is_repeat: false,
        };
        let has_tail = |member: &&mut Member<'_>| Sizes::default().plus(member).tail > 0;
        share(
            advice,
            main.members().chain(toast.members()).filter(has_tail),
        );
    } else if (wants_rows || !context.is_postgres)
        && is_worth(judged.gain, judged.now)
        && all.gain > 0
    {
        let advice: Advice = all.rebuilding(vacuum_command(context, table, true));
        let gains = |member: &&mut Member<'_>| {
            member.relation == table || member.report.reclaimable_bytes() > Some(0)
        };
        return share(advice, main.members().chain(toast.members()).filter(gains));
    }
    for index in main.indexes.iter_mut().filter(|_| context.is_postgres) {
        let mut sizes: Sizes = Sizes::default().plus(index);
        sizes.gain -= (index.more_blocks_alone * PAGE_SIZE as u64).cast_signed();
        if is_worth(sizes.gain, sizes.now) {
            index.report.rebuilt_bytes = Some((sizes.now - sizes.gain).cast_unsigned());
            index.report.advice =
                Some(sizes.rebuilding(reindex_command(context, table, index.relation)));
        }
    }
}

/// Gives one command to all the members that it helps.
fn share<'a, 'db: 'a>(mut advice: Advice, members: impl Iterator<Item = &'a mut Member<'db>>) {
    for member in members.filter(|member| member.is_wanted) {
        member.report.advice = Some(advice.clone());
        advice.is_repeat = true;
    }
}

fn vacuum_command(context: Context<'_>, table: Relation<'_>, is_full: bool) -> String {
    match (context.is_postgres, is_full) {
        (true, true) => format!("VACUUM FULL {};", quoting::for_sql(table)),
        (true, false) => format!("VACUUM {};", quoting::for_sql(table)),
        (false, true) => format!("tools vacuum --full {}", quoting::for_shell(table)),
        (false, false) => format!("tools vacuum {}", quoting::for_shell(table)),
    }
}

fn reindex_command(context: Context<'_>, table: Relation<'_>, index: Relation<'_>) -> String {
    // A server cannot do it concurrently for a catalog, or for an exclusion constraint.
    let definition = context
        .definitions
        .and_then(|definitions| definitions.index(index).ok());
    let must_lock: bool = table.is_system() || definition.is_none_or(|index| index.is_exclusion);
    let manner: &str = if must_lock { "" } else { " CONCURRENTLY" };
    let reindex: String = format!("REINDEX INDEX{manner} {};", quoting::for_sql(index));
    match index.access_method() {
        // It takes its number of buckets from the table's statistics.
        Some(AccessMethod::Hash) => format!("ANALYZE {}; {reindex}", quoting::for_sql(table)),
        _ => reindex,
    }
}
