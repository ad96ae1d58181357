//! The check of one index: its pages and links once, and its entries against each summary of its table.

use access_common::check::{CheckedKey, Coverage, ForkFindings, KeyOrder};
use access_common::{Merge, RelationFile};
use catalog::{Column, IndexDefinition, IndexKey};
use query::Relation;
use storage_page::BlockNumber;
use types::Type;

use super::collector::Collector;
use super::context::Context;
use super::entries::{BlockSet, Overhang, Strays};
use super::files::scan_headers;
use super::pass::{Found, Pass, reachable_pages};
use super::summary::RowSummary;
use super::table::Table;
use super::{GapKind, missing};

pub(super) struct IndexCheck<'a> {
    pub relation: Relation<'a>,
    file: RelationFile,
    /// A B-tree's key columns, if they are known.
    pub keys: Vec<CheckedKey>,
    /// If it is a B-tree that must hold every live row, which of its table's such trees it is.
    pub tree: Option<usize>,
    /// What is wrong within the index, once it has been read.
    structure: Option<ForkFindings>,
    strays: Strays,
    missing: ForkFindings,
    /// The keys whose order is presumed, and has held so far.
    presumed: Vec<usize>,
    /// What kept its own structure from being verified.
    gap: Option<GapKind>,
}

impl<'a> IndexCheck<'a> {
    pub fn open(
        context: &Context<'_>,
        relation: Relation<'a>,
        columns: Option<&[Column]>,
        collector: &mut Collector<'_>,
    ) -> Option<Self> {
        if !relation.entry().is_valid {
            collector.add_gap(relation, GapKind::Invalid);
            return None;
        }
        let file: RelationFile = context.open(relation, collector).main?;
        let definition: Option<&IndexDefinition> = (context.definitions)
            .filter(|_| {
                relation
                    .index_method()
                    .is_some_and(|it| it.properties().is_ordered)
            })
            .and_then(|all| {
                all.index(relation)
                    .map_err(|error| collector.add_error(error))
                    .ok()
            });
        let describe = |key: &IndexKey| describe_key(key, columns, context.setting.is_settled);
        Some(Self {
            relation,
            file,
            keys: definition
                .iter()
                .flat_map(|definition| &definition.keys)
                .map(describe)
                .collect(),
            tree: definition
                .is_some_and(|definition| !definition.is_partial)
                .then_some(0),
            structure: None,
            strays: Strays::default(),
            missing: ForkFindings::default(),
            presumed: (definition.iter().flat_map(|it| it.keys.iter().enumerate()))
                .filter_map(|(position, key)| key.presumes_order.then_some(position))
                .collect(),
            gap: None,
        })
    }

    /// Reads the whole index.
    pub fn check(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &RowSummary)>) {
        let summary = against.map(|(_, summary)| summary);
        let sums = (summary.zip(self.tree))
            .filter(|_| !self.presumed.is_empty())
            .map(|(summary, tree)| (summary, tree, summary.sums(tree)));
        if !self.read(context, against) {
            if let Some((summary, tree, sums)) = sums {
                summary.restore_sums(tree, sums);
            }
            // What is wrong may be only the presumption, so the index is checked without it.
            for position in std::mem::take(&mut self.presumed) {
                self.keys[position].order = None;
            }
            self.read(context, against);
            if self.structure.as_ref().is_some_and(ForkFindings::is_empty) {
                self.gap = Some(GapKind::NotByteOrder);
            }
        }
    }

    /// Returns false, and notes nothing, if it finds findings under an order that is only presumed.
    fn read(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &RowSummary)>) -> bool {
        let is_settled: bool = context.setting.is_settled;
        let method = self.relation.index_method();
        let Some(checker) = method.and_then(|it| it.checker(&self.file, &self.keys, is_settled))
        else {
            let headers = || scan_headers(&self.file, self.file.blocks_from(0));
            self.structure.get_or_insert_with(headers);
            self.gap = Some(GapKind::UnknownMethod);
            return true;
        };
        let new_set = || BlockSet::new(self.file.block_count());
        let checks_links = is_settled && self.structure.is_none();
        let read = |reachable: Option<BlockSet>| {
            let pass: Pass<'_> = Pass {
                file: &self.file,
                checker: &*checker,
                against,
                tree: self.tree,
                links: checks_links.then(|| (new_set(), new_set())),
                reachable,
            };
            pass.run(context.memory_bytes)
        };
        let mut found: Found = read(None);
        if method.is_some_and(|it| it.properties().has_unlinked_pages)
            && !(found.links.is_empty() && found.strays.is_empty())
        {
            found = read(Some(reachable_pages(&self.file, &*checker)));
        }
        found.pages.merge(found.links);
        if self.structure.is_none() && !self.presumed.is_empty() && !found.pages.is_empty() {
            return false;
        }
        self.strays.merge(found.strays);
        let is_sound: bool = self.structure.get_or_insert(found.pages).is_empty();

        self.gap = self.gap.or(match checker.coverage() {
            Coverage::Full => None,
            Coverage::UnknownOrder => Some(GapKind::KeyOrder),
            Coverage::Layout => Some(GapKind::Entries),
        });
        // What a damaged tree lacks follows from its damage.
        if let (Some(tree), Some(against), true) = (self.tree, against, is_sound) {
            (self.missing).merge(missing::name_rows(
                (&*checker, &self.file, &self.keys),
                tree,
                against,
            ));
        }
        true
    }

    /// What was not verified in it, beyond what was left out everywhere.
    pub fn gaps(&self, context: &Context<'_>, has_opaque_rows: bool) -> Vec<GapKind> {
        let has_entries = !matches!(self.gap, Some(GapKind::Entries | GapKind::UnknownMethod));
        let was_compared =
            has_entries && context.setting.is_settled && context.definitions.is_some();
        let against_rows = match self.tree {
            _ if !was_compared => None,
            None => Some(GapKind::MissingRows),
            Some(_) => (has_opaque_rows || self.keys.iter().any(|key| key.source.is_none()))
                .then_some(GapKind::KeyValues),
        };
        self.gap.into_iter().chain(against_rows).collect()
    }

    pub fn leads_to_zeroed(&self, block: BlockNumber) -> bool {
        self.strays.to_zeroed.contains(&block)
    }

    /// The last block that it leads to, if that is past the table's end.
    pub fn last_block_past_end(&self) -> Option<BlockNumber> {
        self.strays
            .overhang
            .map(|overhang: Overhang| overhang.last_block)
    }

    /// Whether it agrees with all that is left of its table.
    pub fn is_sound_but_for_tail(&self) -> bool {
        self.structure.as_ref().is_some_and(ForkFindings::is_empty)
            && self.strays.to_unused.is_empty()
            && self.missing.is_empty()
    }

    pub fn finish(self, table: Relation<'_>, collector: &mut Collector<'_>) {
        let mut findings: ForkFindings = self.structure.unwrap_or_default();
        findings.merge(self.strays.to_unused);
        findings.merge(self.missing);
        if let Some(Overhang {
            count,
            first: (place, row),
            ..
        }) = self.strays.overhang
        {
            let table: String = table.name();
            findings.add("entries past the end of the table", place, || match count {
                1 => format!("an entry points past the end of {table}, at {row}"),
                _ => format!("{count} entries point past the end of {table}, the first at {row}"),
            });
        }
        collector.add_fork(Some(self.relation), &self.file, findings);
    }
}

fn describe_key(key: &IndexKey, columns: Option<&[Column]>, is_settled: bool) -> CheckedKey {
    if key.oid_order.is_some() {
        return CheckedKey {
            column: key.column,
            order: key.oid_order.clone(),
            // Equal OIDs have equal bytes.
            source: key.table_column.map(|column| (column, Type::Bytea)),
        };
    }
    let source = |column: usize| Some((column, columns?.get(column)?.decoded_as()?.clone()));
    CheckedKey {
        column: key.column,
        // An enum's newest labels may not have reached the catalog's files.
        order: (key.ordered_as.clone())
            .filter(|order| is_settled || !has_labels(order))
            .map(KeyOrder::Of),
        source: key
            .table_column
            .filter(|_| key.operator_class.is_builtin && key.operator_class.fits_column)
            .and_then(source),
    }
}

fn has_labels(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => has_labels(element),
        other => matches!(other, Type::Enum(_)),
    }
}
