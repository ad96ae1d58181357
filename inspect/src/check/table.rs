//! A heap that is open for checking, and its live rows with the values that its indexes need.

use std::sync::OnceLock;

use access_common::RelationFile;
use access_heap::check::{Limits, LiveRow, Root, RowCheck, StoredValues, check_page};
use access_heap::{Attribute, Heap, Toast};
use catalog::{AccessMethod, Column};
use query::Relation;
use storage_page::{BlockNumber, BlockRange, Page};
use storage_readstream::ResourceOwner;
use types::{Compressed, Length, ToastPointer, Varlena};

use super::GapKind;
use super::collector::Collector;
use super::context::Context;
use super::files::{Forks, check_headers};
use super::keys::{Fields, Keys};
use super::values::ValueRules;

/// A heap whose main fork is whole, and what it takes to read its rows.
pub(super) struct Table<'a> {
    pub relation: Relation<'a>,
    pub heap: Heap,
    pub attributes: Option<Vec<Attribute>>,
    pub columns: &'a [Column],
    pub rules: ValueRules<'a>,
    pub visibility: Option<RelationFile>,
    /// `None` unless its tuples can be held against the records of transactions.
    pub limits: Option<Limits>,
    /// The columns that an index needs, and that can be compressed or out of line.
    indexed: Vec<usize>,
    toast: OnceLock<Option<Toast>>,
}

impl<'a> Table<'a> {
    pub fn open(
        context: &'a Context<'a>,
        relation: Relation<'a>,
        collector: &mut Collector<'_>,
    ) -> Option<Self> {
        let Forks { main, visibility } = context.open(relation, collector);
        let main = main?;
        if relation
            .access_method()
            .is_some_and(|method| *method != AccessMethod::Heap)
        {
            check_headers(Some(relation), &main, collector);
            collector.add_gap(relation, GapKind::UnknownMethod);
            return None;
        }
        let columns = (context.definitions).and_then(|all| {
            all.columns(relation)
                .map_err(|error| collector.add_error(error))
                .ok()
        });
        if let Err(error) = relation.toast() {
            collector.add_error(error);
        }
        let status = relation.transaction().catalog().transactions();
        let counters = status.next_transaction().and(status.counters());
        Some(Self {
            relation,
            heap: relation.heap(main),
            attributes: columns.map(|columns| {
                columns
                    .iter()
                    .map(|column| column.attribute.clone())
                    .collect()
            }),
            columns: columns.unwrap_or_default(),
            rules: ValueRules::new(relation, columns.unwrap_or_default()),
            visibility,
            limits: (relation.entry().frozen_before.zip(counters)).map(
                |(oldest, (_, next_multixact))| Limits {
                    oldest,
                    next_multixact,
                },
            ),
            indexed: Vec::new(),
            toast: OnceLock::new(),
        })
    }

    /// Has [`Expander`] fetch and decompress what an index needs.
    pub fn add_index(&mut self, keys: &Keys<'_>) {
        keys.for_each_column(&mut |position| {
            let can_shrink = |column: &Column| column.attribute.layout.length == Length::Varlena;
            if self.columns.get(position).is_some_and(can_shrink)
                && !self.indexed.contains(&position)
            {
                self.indexed.push(position);
            }
        });
    }

    pub fn row_check(&self) -> RowCheck<'_> {
        self.heap.row_check(self.attributes.as_deref())
    }

    pub fn expander<'b>(&'b self, owner: &'b ResourceOwner) -> Expander<'b> {
        Expander {
            table: self,
            owner,
            stored: None,
        }
    }

    /// Gives `take` what `look` makes of the live rows of each sound page.
    pub fn for_each_page<T>(
        &self,
        blocks: BlockRange,
        mut look: impl FnMut(BlockNumber, LiveRow<'_>) -> Option<T>,
        mut take: impl FnMut(Vec<T>),
    ) {
        let owner = ResourceOwner::new(self.heap.file().pool(), "live rows");
        let (mut rows, mut expander) = (self.row_check(), self.expander(&owner));
        self.heap
            .file()
            .check_pages(&owner, blocks, |block, page: &Page| {
                let mut seen = Vec::new();
                check_page(page, false)?;
                rows.for_each_root(page, |root| {
                    if let Root::Live(row) = root {
                        seen.extend(
                            expander.expand(row.fields, |fields| {
                                look(block, LiveRow { fields, ..row })
                            }),
                        );
                    }
                    Ok(())
                })?;
                take(seen);
                Ok(())
            });
    }
}

/// Makes values plain, for one thread. What it cannot is found by other checks.
pub(super) struct Expander<'a> {
    table: &'a Table<'a>,
    owner: &'a ResourceOwner,
    stored: Option<StoredValues<'a>>,
}

impl Expander<'_> {
    /// Gives `take` a row in which the values that indexes need are plain.
    #[inline]
    pub fn expand<T>(&mut self, fields: &Fields<'_>, take: impl FnOnce(&Fields<'_>) -> T) -> T {
        let is_ready = |&position: &usize| {
            matches!(
                fields.get(position),
                None | Some(None | Some(Varlena::Plain(_)))
            )
        };
        if self.table.indexed.iter().all(is_ready) {
            return take(fields);
        }
        let datums: Vec<_> = (self.table.indexed.iter())
            .filter_map(|&position| Some((position, self.datum(fields[position]?)?)))
            .collect();
        let mut fields = fields.to_vec();
        for (position, datum) in &datums {
            fields[*position] = Some(Varlena::Plain(datum));
        }
        take(&fields)
    }

    fn datum(&mut self, value: Varlena<'_>) -> Option<Vec<u8>> {
        let decompress = |compressed: Compressed<'_>| {
            let mut datum = Vec::new();
            compressed.decompress_into(&mut datum).ok().map(|()| datum)
        };
        match value {
            Varlena::Plain(_) => None,
            Varlena::Compressed(compressed) => decompress(compressed),
            Varlena::External(pointer) if pointer.is_compressed() => {
                decompress(Compressed::parse(&self.chunks(pointer)?).ok()?)
            }
            Varlena::External(pointer) => self.chunks(pointer),
        }
    }

    /// An out-of-line value as it is stored.
    pub fn chunks(&mut self, pointer: ToastPointer) -> Option<Vec<u8>> {
        let table = self.table;
        let toast = table
            .toast
            .get_or_init(|| table.relation.toast().ok()??.open_toast().ok())
            .as_ref()?;
        self.stored
            .get_or_insert_with(|| StoredValues::new(toast, self.owner))
            .fetch(pointer)
    }
}
