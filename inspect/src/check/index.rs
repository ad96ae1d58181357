//! The check of one index: its pages and links once, and its entries against each summary of its table.

use std::sync::atomic::{AtomicBool, Ordering};

use access_common::check::{
    Code, Coverage, Fingerprint, ForkFindings, RowEntry, RowKeys, Summaries,
};
use access_common::method::{IndexMethod, Properties};
use access_common::{Merge, RelationFile};
use access_heap::check::PlainRows;
use catalog::{Collation, Column, IndexKey};
use query::Relation;
use storage_page::BlockNumber;

use super::collector::Collector;
use super::context::Context;
use super::entries::{Against, NumberSet, Overhang, Repeats, Strays, Tally};
use super::files::scan_headers;
use super::keys::{Fields, Keyed, Keys};
use super::pass::{Pass, reachable_pages};
use super::summary::RowSummary;
use super::table::Table;
use super::{ChangedCollation, GapKind, duplicates, missing};

pub(super) struct IndexCheck<'a> {
    pub relation: Relation<'a>,
    file: RelationFile,
    properties: Properties,
    /// `None` if the catalogs cannot tell.
    pub keys: Option<Keys<'a>>,
    /// `None` unless we know which rows it must hold.
    row_keys: Option<Box<dyn RowKeys>>,
    /// Which of a summary's sums is then its own.
    sum: Option<usize>,
    pub summaries: Option<Box<dyn Summaries>>,
    /// What is wrong within the index, once it has been read.
    structure: Option<ForkFindings>,
    strays: Strays,
    /// The rows that it is wrong about.
    pub missing: ForkFindings,
    repeats: Repeats,
    /// What kept its own structure from being verified.
    gap: Option<GapKind>,
    has_unknown_keys: AtomicBool,
    has_unknown_rows: AtomicBool,
}

impl<'a> IndexCheck<'a> {
    /// `sums` counts the table's indexes that have one.
    pub fn open(
        context: &Context<'a>,
        relation: Relation<'a>,
        (columns, sums): (Option<&[Column]>, &mut usize),
        collector: &mut Collector<'_>,
    ) -> Option<Self> {
        if !relation.entry().is_valid {
            collector.add_gap(relation, GapKind::Invalid);
            return None;
        }
        let (file, method) = (
            context.open(relation, collector).main?,
            relation.index_method(),
        );
        let properties = method.map(IndexMethod::properties).unwrap_or_default();
        let definition = method.and(context.definitions).and_then(|all| {
            all.index(relation)
                .map_err(|error| collector.add_error(error))
                .ok()
        });
        let is_settled = context.setting.is_settled;
        let mut keys = definition
            .zip(method)
            .map(|(it, method)| Keys::new(it, method, columns.unwrap_or_default(), is_settled));
        let (mut row_keys, mut summaries) = (None, None);
        if let (Some(method), Some(keys)) = (
            method,
            keys.as_mut()
                .filter(|it| is_settled && columns.is_some() && it.knows_predicate()),
        ) {
            let knows_rows = keys.knows_nulls() || !properties.omits_nulls;
            row_keys = knows_rows
                .then(|| method.row_keys(&file, keys.checked.clone()))
                .flatten();
            // Nothing in a summary would show that a presumption is wrong.
            if row_keys.is_none() {
                keys.stop_presuming();
                summaries = method.summaries(&file, keys.checked.clone());
            }
        }
        let sum = row_keys.is_some().then_some(*sums);
        *sums += usize::from(sum.is_some());
        Some(Self {
            has_unknown_rows: (row_keys.is_none() && summaries.is_none()).into(),
            relation,
            file,
            properties,
            keys,
            row_keys,
            sum,
            summaries,
            structure: None,
            strays: Strays::default(),
            missing: ForkFindings::default(),
            repeats: Repeats::default(),
            gap: None,
            has_unknown_keys: false.into(),
        })
    }

    pub fn has_sum(&self) -> bool {
        self.sum.is_some()
    }

    pub fn holds_every_row(&self) -> bool {
        self.has_sum()
            && !self.properties.omits_nulls
            && self
                .keys
                .as_ref()
                .is_some_and(|it| !it.definition.is_partial)
    }

    /// What it must hold for a row. `None` if even whether it has an entry cannot be told.
    #[inline]
    pub fn entry_for(&self, fields: &Fields<'_>) -> Option<RowEntry> {
        let (keys, row_keys) = (self.keys.as_ref()?, self.row_keys.as_deref()?);
        let entry = match keys.of_row(fields, |values| row_keys.of_row(values)) {
            Keyed::Known(entry) => Some(entry),
            Keyed::Excluded => Some(RowEntry::None),
            Keyed::UnknownKey if !self.properties.omits_nulls => Some(RowEntry::Unknown),
            Keyed::UnknownKey | Keyed::UnknownPredicate => None,
        };
        if entry.is_none() {
            self.miss_row();
        }
        entry
    }

    /// Turns default fingerprints into the keys of a page's rows, if it has a way to do them all at once.
    pub fn keys_for(&self, rows: &PlainRows<'_>, keys: &mut [Fingerprint]) -> Option<()> {
        self.row_keys
            .as_ref()?
            .of_rows(&self.keys.as_ref()?.of_rows(rows)?, keys)
    }

    /// Notes that some row was not looked for.
    pub fn miss_row(&self) {
        self.has_unknown_rows.store(true, Ordering::Relaxed);
    }

    /// Notes that some row's key was not compared.
    pub fn miss_key(&self) {
        self.has_unknown_keys.store(true, Ordering::Relaxed);
    }

    /// Reads the whole index.
    pub fn check(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &RowSummary)>) {
        let sums = against
            .zip(self.sum)
            .map(|((_, summary), sum)| summary.sums(sum))
            .unwrap_or_default();
        if !self.read(context, against, &sums) {
            // What is wrong may be only the presumption, so the index is checked without it.
            self.keys.iter_mut().for_each(Keys::stop_presuming);
            self.read(context, against, &sums);
            if self.is_sound() {
                self.gap = Some(GapKind::NotByteOrder);
            }
        }
    }

    /// Returns false, and notes nothing, if it has findings under an order that is only presumed.
    fn read(
        &mut self,
        context: &Context<'_>,
        against: Option<(&Table<'_>, &RowSummary)>,
        sums: &[u64],
    ) -> bool {
        let (is_settled, keys) = (context.setting.is_settled, self.keys.as_ref());
        let checked = keys.map_or(&[][..], |keys| &keys.checked);
        let Some(checker) = self
            .relation
            .index_method()
            .and_then(|it| it.checker(&self.file, checked, is_settled))
        else {
            self.structure
                .get_or_insert_with(|| scan_headers(&self.file, self.file.blocks_from(0)));
            self.gap = Some(GapKind::UnknownMethod);
            return true;
        };
        let summed = against.map(|(_, summary)| summary).zip(self.sum);
        let new_blocks = || NumberSet::new(self.file.block_count() as usize);
        let (mut reachable, mut tally) = (None, self.first_tally(against));
        loop {
            summed.inspect(|(summary, sum)| summary.restore_sums(*sum, sums));
            let met = summed
                .filter(|_| self.properties.repeats_rows && tally != Tally::Trusting)
                .map(|(summary, _)| NumberSet::new(summary.slot_count()));
            let pass = Pass {
                file: &self.file,
                checker: &*checker,
                against: against.map(|(table, summary)| Against {
                    table,
                    summary,
                    tally,
                    met: met.as_ref(),
                }),
                is_unique: keys.is_some_and(|it| it.definition.is_unique),
                links: (is_settled && self.structure.is_none())
                    .then(|| (new_blocks(), new_blocks())),
                reachable: reachable.as_ref(),
            };
            let mut found = pass.run(context.memory_bytes);
            let is_balanced = match (summed, tally) {
                (None, _) => true,
                (Some((summary, sum)), Tally::ByBlock(_)) => {
                    summary.unbalanced(sum).next().is_none()
                }
                (Some(_), _)
                    if found.strays.weight == sums.iter().copied().fold(0, u64::wrapping_add) =>
                {
                    true
                }
                (Some((_, sum)), _) => {
                    tally = Tally::ByBlock(sum);
                    continue;
                }
            };
            if self.properties.has_unlinked_pages
                && reachable.is_none()
                && !(found.links.is_empty() && found.strays.is_empty() && is_balanced)
            {
                reachable = Some(reachable_pages(&self.file, &*checker));
                continue;
            }
            found.pages.merge(found.links);
            if self.structure.is_none()
                && keys.is_some_and(Keys::is_presuming)
                && !found.pages.is_empty()
            {
                return false;
            }
            self.strays.merge(found.strays);
            self.repeats.merge(found.repeats);
            self.gap = self.gap.or(match checker.coverage() {
                Coverage::UnknownOrder => Some(GapKind::KeyOrder),
                Coverage::UnknownKeys | Coverage::Full => None,
            });
            if checker.coverage() == Coverage::UnknownKeys || !keys.is_some_and(Keys::knows_values)
            {
                self.miss_key();
            }
            // What a damaged index lacks follows from its damage.
            if let (true, Some(keys), Some(row_keys)) = (
                self.structure.get_or_insert(found.pages).is_empty(),
                keys,
                &self.row_keys,
            ) {
                self.missing
                    .merge(missing::name_rows(&pass, keys, |values| {
                        row_keys.of_row(values)
                    }));
            }
            return true;
        }
    }

    /// The quickest tally under which it would balance if it is sound.
    fn first_tally(&self, against: Option<(&Table<'_>, &RowSummary)>) -> Tally {
        let Some(((table, summary), sum)) = against.zip(self.sum) else {
            return Tally::Total;
        };
        if summary.unsure.iter().any(|&(index, _)| index == sum) {
            Tally::ByBlock(sum)
        } else if !self.properties.has_derived_keys
            && summary.has_only_live_rows()
            && summary.blocks() == table.heap.file().blocks_from(0)
        {
            Tally::Trusting
        } else {
            Tally::Total
        }
    }

    fn is_sound(&self) -> bool {
        self.structure.as_ref().is_some_and(ForkFindings::is_empty)
    }

    pub fn leads_to_zeroed(&self, block: BlockNumber) -> bool {
        self.strays.to_zeroed.contains(&block)
    }

    /// The last block that it leads to, if that is past the table's end.
    pub fn last_block_past_end(&self) -> Option<BlockNumber> {
        self.strays.overhang.map(|overhang| overhang.last_block)
    }

    /// Whether it agrees with all that is left of its table.
    pub fn is_sound_but_for_tail(&self) -> bool {
        self.is_sound() && self.strays.to_unused.is_empty() && self.missing.is_empty()
    }

    /// The collations whose libraries say what its order is.
    fn collations(&self) -> impl Iterator<Item = (&Collation, bool)> {
        let keys = self
            .keys
            .iter()
            .filter(|_| self.properties.is_ordered || self.summaries.is_some());
        (keys.flat_map(|it| &it.definition.keys)).filter_map(|key: &IndexKey| {
            Some((key.linguistic_collation()?, key.collated_as().is_some()))
        })
    }

    /// Notes what was not verified in it, beyond what was left out everywhere.
    fn add_gaps(&self, context: &Context<'_>, collector: &mut Collector<'_>) {
        match self.collations().find(|(_, is_installed)| !is_installed) {
            Some((collation, _)) => {
                collector.add_gap(self.relation, GapKind::Locale).locale =
                    Some(collation.locale.clone())
            }
            None => self
                .gap
                .into_iter()
                .for_each(|kind| _ = collector.add_gap(self.relation, kind)),
        }
        if self.gap != Some(GapKind::UnknownMethod)
            && context.setting.is_settled
            && context.definitions.is_some()
        {
            if self.has_unknown_rows.load(Ordering::Relaxed) {
                collector.add_gap(self.relation, GapKind::MissingRows);
            } else if self.has_unknown_keys.load(Ordering::Relaxed) {
                collector.add_gap(self.relation, GapKind::KeyValues);
            }
        }
        for (collation, _) in self.collations().filter(|_| self.gap.is_none()) {
            if let Some((recorded, installed)) = collation
                .version
                .clone()
                .zip(collation.installed_version())
                .filter(|(old, new)| old != new)
            {
                collector.check.changed_collations.push(ChangedCollation {
                    index: self.relation.name(),
                    collation: collation.label().to_owned(),
                    recorded,
                    installed,
                    is_in_order: self.is_sound()
                        && (self.summaries.is_none() || self.missing.is_empty()),
                });
            }
        }
    }

    /// Equal keys are neighbours in a sound index that holds every row. Otherwise only the table can tell.
    fn duplicates(
        &mut self,
        context: &Context<'_>,
        table: Option<&Table<'_>>,
        collector: &mut Collector<'_>,
    ) -> ForkFindings {
        let neighbours = std::mem::take(&mut self.repeats.certain);
        let is_doubtful =
            self.repeats.is_possible || !self.is_sound_but_for_tail() || self.gap.is_some();
        let keys = self.keys.as_ref().filter(|it| {
            it.definition.is_unique && it.knows_values() && self.has_sum() && is_doubtful
        });
        match table
            .zip(keys)
            .map(|(table, keys)| duplicates::find(table, keys, context.memory_bytes))
        {
            Some(Ok(found))
                if !found.is_empty() || !self.has_unknown_keys.load(Ordering::Relaxed) =>
            {
                return found;
            }
            Some(Err(cause)) => collector.add_error(self.relation.failure(cause)),
            _ => {}
        }
        neighbours
    }

    pub fn finish(
        mut self,
        context: &Context<'_>,
        (owner, table): (Relation<'_>, Option<&Table<'_>>),
        collector: &mut Collector<'_>,
    ) {
        self.add_gaps(context, collector);
        let mut findings = self.duplicates(context, table, collector);
        if self.is_sound() {
            findings.merge(self.missing);
        }
        findings.merge(self.structure.unwrap_or_default());
        findings.merge(self.strays.to_unused);
        if let Some(Overhang {
            count,
            first: (place, row),
            ..
        }) = self.strays.overhang
        {
            let table = owner.name();
            findings.add(
                (Code::StrayEntry, "entries past the end of the table"),
                place,
                || match count {
                    1 => format!("an entry points past the end of {table}, at {row}"),
                    _ => {
                        format!("{count} entries point past the end of {table}, the first at {row}")
                    }
                },
            );
        }
        collector.add_fork(Some(self.relation), &self.file, findings);
    }
}
