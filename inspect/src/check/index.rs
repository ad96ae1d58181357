//! The check of one index: its pages and links once, and its entries against each census of its table.

use access_common::check::{CheckedKey, Flaws};
use access_common::value::Type;
use access_common::{Merge, RelationFile};
use engine::{AccessMethod, Relation};
use pgdata::{Column, IndexDefinition, IndexKey};
use storage_page::BlockNumber;

use super::census::Census;
use super::entries::{BlockSet, Overhang, Strays};
use super::heap::Table;
use super::pass::{Found, Pass, reachable_pages};
use super::rules::Rules;
use super::tally::Tally;
use super::{Context, Omission, missing};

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
    has_unknown_order: bool,
}

impl<'a> IndexCheck<'a> {
    pub fn open(
        context: &Context<'_>,
        relation: Relation<'a>,
        columns: Option<&[Column]>,
        tally: &mut Tally<'_>,
    ) -> Option<Self> {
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
            has_unknown_order: false,
        })
    }

    /// Reads the whole index.
    pub fn check(&mut self, context: &Context<'_>, against: Option<(&Table<'_>, &Census)>) {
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
        self.strays.merge(found.strays);
        let is_sound: bool = self.structure.get_or_insert(found.pages).is_empty();

        if let Rules::Btree(btree) = &rules {
            self.has_unknown_order |= btree.has_unknown_order();
            // What a damaged tree lacks follows from its damage.
            if let (Some(tree), Some(against), true) = (self.tree, against, is_sound) {
                let found: Flaws =
                    missing::name_rows((btree, &self.file, &self.keys), tree, against);
                self.missing.merge(found);
            }
        }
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
        if self.has_unknown_order {
            tally.check.omissions.push(Omission::KeyOrder {
                index: self.relation.name(),
                is_system: self.relation.is_system(),
            });
        }
    }
}

fn describe_key(key: &IndexKey, columns: Option<&[Column]>, is_settled: bool) -> CheckedKey {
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
        order: (key.ordered_as.clone()).filter(|order| is_settled || !has_labels(order)),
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
