//! The check of one index: its pages and links once, and its entries against each census of its table.

use access_common::check::{CheckedKey, Flaws, KeyOrder};
use types::Type;
use access_common::{Merge, RelationFile};
use engine::physical::PhysicalRelation;
use engine::{AccessMethod, Relation};
use pgdata::{Column, IndexDefinition, IndexKey};
use storage_page::BlockNumber;

use super::census::Census;
use super::entries::{BlockSet, Overhang, Strays};
use super::heap::Table;
use super::pass::{Found, Pass, reachable_pages};
use super::rules::Rules;
use super::tally::Tally;
use super::{Context, GapKind, missing};

pub(super) struct IndexCheck<'a> {
    pub relation: Relation<'a>,
    file: RelationFile,
    /// A B-tree's key columns, if they are known.
    pub keys: Vec<CheckedKey>,
    /// If it is a B-tree that must hold every live row, which of its table's such trees it is.
    pub tree: Option<usize>,
    /// What is wrong within the index, once it has been read.
    structure: Option<Flaws>,
    strays: Strays,
    missing: Flaws,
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
        tally: &mut Tally<'_>,
    ) -> Option<Self> {
        if !relation.entry().is_valid {
            tally.add_gap(relation, GapKind::Invalid);
            return None;
        }
        let file: RelationFile = context.open(relation, tally).main?;
        let definition: Option<&IndexDefinition> = (context.definitions)
            .filter(|_| relation.access_method() == Some(&AccessMethod::Btree))
            .and_then(|all| {
                all.index(relation)
                    .map_err(|error| tally.add_error(error))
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
            missing: Flaws::default(),
            presumed: (definition.iter().flat_map(|it| it.keys.iter().enumerate()))
                .filter_map(|(position, key)| key.presumes_order.then_some(position))
                .collect(),
            gap: None,
        })
    }

    /// Reads the whole index.
    pub fn check(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &Census)>) {
        let census = against.map(|(_, census)| census);
        let sums = (census.zip(self.tree))
            .filter(|_| !self.presumed.is_empty())
            .map(|(census, tree)| (census, tree, census.sums(tree)));
        if !self.read(context, against) {
            if let Some((census, tree, sums)) = sums {
                census.restore_sums(tree, sums);
            }
            // What is wrong may be only the presumption, so the index is judged without it.
            for position in std::mem::take(&mut self.presumed) {
                self.keys[position].order = None;
            }
            self.read(context, against);
            if self.structure.as_ref().is_some_and(Flaws::is_empty) {
                self.gap = Some(GapKind::NotByteOrder);
            }
        }
    }

    /// Returns false, and notes nothing, if it finds flaws under an order that is only presumed.
    fn read(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &Census)>) -> bool {
        let is_settled: bool = context.setting.is_settled;
        let rules: Rules<'_> = Rules::of(self.relation, &self.file, &self.keys, is_settled);
        let new_set = || BlockSet::new(self.file.block_count());
        let checks_links: bool =
            is_settled && self.structure.is_none() && !matches!(rules, Rules::Unknown);
        let read = |reachable: Option<BlockSet>| {
            let pass: Pass<'_> = Pass {
                file: &self.file,
                rules: &rules,
                against,
                tree: self.tree,
                links: checks_links.then(|| (new_set(), new_set())),
                reachable,
            };
            pass.run(context.memory_bytes)
        };
        let mut found: Found = read(None);
        if matches!(rules, Rules::Gin) && !(found.links.is_empty() && found.strays.is_empty()) {
            found = read(Some(reachable_pages(&self.file, &rules)));
        }
        found.pages.merge(found.links);
        if self.structure.is_none() && !self.presumed.is_empty() && !found.pages.is_empty() {
            return false;
        }
        self.strays.merge(found.strays);
        let is_sound: bool = self.structure.get_or_insert(found.pages).is_empty();

        self.gap = self.gap.or(match &rules {
            Rules::Btree(btree) if btree.has_unknown_order() => Some(GapKind::KeyOrder),
            Rules::Slotted(_) => Some(GapKind::Entries),
            Rules::Unknown => Some(GapKind::UnknownMethod),
            _ => None,
        });
        if let Rules::Btree(btree) = &rules {
            // What a damaged tree lacks follows from its damage.
            if let (Some(tree), Some(against), true) = (self.tree, against, is_sound) {
                let found: Flaws =
                    missing::name_rows((btree, &self.file, &self.keys), tree, against);
                self.missing.merge(found);
            }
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
        self.structure.as_ref().is_some_and(Flaws::is_empty)
            && self.strays.to_unused.is_empty()
            && self.missing.is_empty()
    }

    pub fn finish(self, table: Relation<'_>, tally: &mut Tally<'_>) {
        let mut flaws: Flaws = self.structure.unwrap_or_default();
        flaws.merge(self.strays.to_unused);
        flaws.merge(self.missing);
        if let Some(Overhang {
            count,
            first: (place, row),
            ..
        }) = self.strays.overhang
        {
            let table: String = table.name();
            flaws.add("entries past the end of the table", place, || match count {
                1 => format!("an entry points past the end of {table}, at {row}"),
                _ => format!("{count} entries point past the end of {table}, the first at {row}"),
            });
        }
        tally.add_flaws(Some(self.relation), &self.file, flaws);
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
    let source = |column: usize| {
        let decoded_as = columns?
            .get(column)?
            .column_type
            .as_ref()?
            .decoded_as
            .clone()?;
        Some((column, decoded_as))
    };
    CheckedKey {
        column: key.column,
        // An enum's newest labels may not have reached the catalog's files.
        order: (key.ordered_as.clone())
            .filter(|order| is_settled || !has_labels(order))
            .map(KeyOrder::Of),
        source: key
            .table_column
            .filter(|_| key.is_understood)
            .and_then(source),
    }
}

fn has_labels(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => has_labels(element),
        other => matches!(other, Type::Enum(_)),
    }
}
