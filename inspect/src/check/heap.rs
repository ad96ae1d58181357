//! The check of a table, TOAST table or sequence, with its indexes.

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering};

use access_common::check::{Fingerprint, Flaws};
use access_common::{Emit, Fault, Merge, RelationFile};
use access_heap::check::{LiveRow, Root, RowCheck, check_page};
use access_heap::{Attribute, Heap};
use catalog::Column;
use catalog::{AccessMethod, RelationKind};
use query::Relation;
use storage_page::{BlockNumber, BlockRange, Page, PageFault, TupleId};
use storage_readstream::ResourceOwner;
use types::Varlena;

use super::census::{Census, Slot, key_of};
use super::chunks::{Chunk, Value, Values};
use super::files::{Forks, check_headers};
use super::index::IndexCheck;
use super::tally::Tally;
use super::{Context, GapKind};

/// About the most that a page adds to a census, unless it is full of TOAST pointers.
const CENSUS_BYTES_PER_PAGE: usize = 256;

/// A heap whose main fork is whole, and what it takes to read its rows.
pub(super) struct Table<'a> {
    pub relation: Relation<'a>,
    pub heap: Heap,
    pub attributes: Option<Vec<Attribute>>,
    columns: &'a [Column],
    pub visibility: Option<RelationFile>,
}

pub(super) struct HeapCheck<'a> {
    context: &'a Context<'a>,
    pub relation: Relation<'a>,
    table: Option<Table<'a>>,
    pub indexes: Vec<IndexCheck<'a>>,
    /// The blocks that no census has taken. `None` when the check is done.
    remaining: Option<BlockRange>,
    has_damaged_pages: bool,
    /// Whether some row's keys could not be had without detoasting.
    has_opaque_rows: AtomicBool,
    pub flaws: Flaws,
}

/// Ends a scan when its census has used up its memory.
struct Full;

impl From<Infallible> for Full {
    fn from(never: Infallible) -> Self {
        match never {}
    }
}

impl<'a> HeapCheck<'a> {
    pub fn open(
        context: &'a Context<'a>,
        relation: Relation<'a>,
        indexes: impl Iterator<Item = Relation<'a>>,
        tally: &mut Tally<'_>,
    ) -> Self {
        let table: Option<Table<'a>> = Table::open(context, relation, tally);
        let columns: Option<&[Column]> = context
            .definitions
            .and_then(|all| all.columns(relation).ok());
        let mut indexes: Vec<IndexCheck<'a>> = indexes
            .filter_map(|index: Relation<'a>| IndexCheck::open(context, index, columns, tally))
            .collect();
        for (tree, index) in (indexes.iter_mut().filter(|index| index.tree.is_some())).enumerate() {
            index.tree = Some(tree);
        }
        Self {
            context,
            relation,
            remaining: Some(
                table
                    .as_ref()
                    .map(|table| table.heap.file().blocks_from(0))
                    .unwrap_or_default(),
            ),
            table,
            indexes,
            has_damaged_pages: false,
            has_opaque_rows: AtomicBool::new(false),
            flaws: Flaws::default(),
        }
    }

    pub fn is_done(&self) -> bool {
        self.remaining.is_none()
    }

    /// Whether every row so far could be read.
    pub fn is_readable(&self) -> bool {
        !self.has_damaged_pages
            && self
                .table
                .as_ref()
                .is_some_and(|table| table.attributes.is_some())
    }

    /// Takes the next census, holds the indexes against it, and returns its out-of-line values. The rows
    /// of a TOAST table are counted in `chunks`.
    pub fn advance(&mut self, mut chunks: Option<&mut Values>) -> Vec<Value> {
        let blocks: BlockRange = self.remaining.take().unwrap_or_default();
        let mut census: Census = Census::new(&BlockRange::default(), self.trees().count());
        if let Some(table) = &self.table {
            let mut flaws: Flaws = Flaws::default();
            let memory_bytes: usize = self.context.memory_bytes;
            let range_blocks: usize =
                (memory_bytes / CENSUS_BYTES_PER_PAGE).min(RelationFile::RANGE_BLOCKS as usize);
            let work =
                |owner: &ResourceOwner, range: BlockRange, emit: Emit<'_, (Census, Flaws)>| {
                    emit(self.count(table, owner, range));
                    Ok::<(), Infallible>(())
                };
            let result: Result<(), Full> = (table.heap.file()).map_ranges(
                blocks.clone(),
                range_blocks as u32,
                work,
                |(mut part, found)| {
                    let met: Vec<Chunk> = std::mem::take(&mut part.chunks);
                    chunks.iter_mut().for_each(|values| values.count(&met));
                    census.merge(part);
                    flaws.merge(found);
                    if census.size_bytes() > memory_bytes {
                        Err(Full)
                    } else {
                        Ok(())
                    }
                },
            );
            self.remaining = Some(BlockRange::new(census.blocks().end.0, blocks.end.0))
                .filter(|rest: &BlockRange| result.is_err() && !rest.is_empty());
            self.has_damaged_pages |= !flaws.is_empty();
            self.flaws.merge(flaws);
        }
        let table: Option<&Table<'a>> = self
            .table
            .as_ref()
            .filter(|_| self.context.setting.is_settled);
        for index in &mut self.indexes {
            index.check(self.context, table.map(|table| (table, &census)));
        }
        if let Some(table) = table {
            let zeroed: Flaws = self.find_zeroed(table, &census);
            self.flaws.merge(zeroed);
        }
        census.values
    }

    fn trees(&self) -> impl Iterator<Item = &IndexCheck<'a>> {
        self.indexes.iter().filter(|index| index.tree.is_some())
    }

    /// Checks some pages, and if they are of one moment with all others, takes their census.
    fn count(
        &self,
        table: &Table<'_>,
        owner: &ResourceOwner,
        blocks: BlockRange,
    ) -> (Census, Flaws) {
        let is_settled: bool = self.context.setting.is_settled;
        let is_sequence: bool = self.relation.kind() == RelationKind::Sequence;
        let has_chunks: bool =
            self.relation.kind() == RelationKind::ToastTable && table.attributes.is_some();
        let trees: Vec<&IndexCheck<'_>> = self.trees().collect();
        let mut census: Census = match is_settled {
            true => Census::new(&blocks, trees.len()),
            false => Census::default(),
        };
        let mut rows: RowCheck<'_> = table.heap.row_check(table.attributes.as_deref());
        let (mut slots, mut values): (Vec<Slot>, Vec<Value>) = Default::default();
        let mut sums: Vec<u64> = vec![0; trees.len()];
        let mut keys: Vec<Fingerprint> = vec![Fingerprint::default(); trees.len()];
        let visit = |block: BlockNumber, page: &Page| {
            if page.is_new() {
                if is_settled {
                    census.record_zeroed(block);
                }
                return Ok(());
            }
            check_page(page, is_sequence)?;
            if !is_settled {
                return Ok(());
            }
            slots.clear();
            slots.resize(page.line_pointers().len(), Slot::Unused);
            values.clear();
            sums.fill(0);
            rows.for_each_root(page, |root: Root<'_>| {
                let row: LiveRow<'_> = match root {
                    Root::Live(row) => row,
                    Root::Dead(item) => {
                        slots[item.index()] = Slot::Dead;
                        return Ok(());
                    }
                };
                let mut slot: Slot = Slot::Live;
                for (key, tree) in keys.iter_mut().zip(&trees) {
                    match key_of(&tree.keys, row.fields) {
                        Some(print) => *key = print,
                        None => slot = Slot::Opaque,
                    }
                }
                slots[row.root.index()] = slot;
                for (sum, &key) in sums.iter_mut().zip(&keys) {
                    *sum = sum.wrapping_add(slot.weight(
                        TupleId {
                            block,
                            item: row.root,
                        },
                        key,
                    ));
                }
                match has_chunks {
                    true => Chunk::parse(row.fields).map(|chunk| census.chunks.push(chunk)),
                    false => table.add_values(block, row, &mut values),
                }
            })?;
            if is_sequence && !slots.contains(&Slot::Live) {
                return Err(Fault::Page(PageFault::Content(
                    "the sequence's row is missing",
                )));
            }
            if slots.contains(&Slot::Opaque) {
                self.has_opaque_rows.store(true, Ordering::Relaxed);
            }
            census.record(block, &slots, &sums);
            census.values.append(&mut values);
            Ok(())
        };
        let flaws: Flaws = table.heap.file().check_pages(owner, blocks, visit);
        (census, flaws)
    }

    /// Reads a TOAST table only to count its rows in `chunks`, and says whether it could read them all.
    pub fn find_chunks(&self, chunks: &mut Values) -> bool {
        let Some(table) = self
            .table
            .as_ref()
            .filter(|_| self.is_readable() && !chunks.is_empty())
        else {
            return false;
        };
        let file: &RelationFile = table.heap.file();
        let mut is_whole: bool = true;
        let work = |owner: &ResourceOwner, range: BlockRange| Ok(self.count(table, owner, range));
        let scan = file.for_each_range(
            file.blocks_from(0),
            work,
            |(part, flaws): (Census, Flaws)| {
                chunks.count(&part.chunks);
                is_whole &= flaws.is_empty();
            },
        );
        scan.is_ok() && is_whole
    }

    pub fn finish(mut self, tally: &mut Tally<'_>) {
        if let Some(table) = &self.table {
            let end: BlockNumber = BlockNumber(table.heap.file().block_count());
            if self.context.setting.is_settled
                && let Some(witness) = self.witness_of_tail(table, end)
            {
                self.flaws.add("a lost end", end, || {
                    format!("the file ends before this block, but {witness}")
                });
            }
            tally.add_flaws(Some(self.relation), table.heap.file(), self.flaws);
        }
        let has_opaque_rows = self.has_opaque_rows.into_inner();
        for index in self.indexes {
            for kind in index.gaps(self.context, has_opaque_rows) {
                tally.add_gap(index.relation, kind);
            }
            index.finish(self.relation, tally);
        }
    }
}

impl<'a> Table<'a> {
    fn open(
        context: &'a Context<'a>,
        relation: Relation<'a>,
        tally: &mut Tally<'_>,
    ) -> Option<Self> {
        let Forks { main, visibility } = context.open(relation, tally);
        let main: RelationFile = main?;
        if relation
            .access_method()
            .is_some_and(|method| *method != AccessMethod::Heap)
        {
            check_headers(Some(relation), &main, tally);
            tally.add_gap(relation, GapKind::UnknownMethod);
            return None;
        }
        let columns: Option<&'a [Column]> = (context.definitions).and_then(|all| {
            all.columns(relation)
                .map_err(|error| tally.add_error(error))
                .ok()
        });
        if let Err(error) = relation.toast() {
            tally.add_error(error);
        }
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
            visibility,
        })
    }

    /// Appends the out-of-line values of a row, but not those of dropped columns.
    #[inline]
    fn add_values(
        &self,
        block: BlockNumber,
        row: LiveRow<'_>,
        out: &mut Vec<Value>,
    ) -> Result<(), &'static str> {
        for (field, column) in row.fields.iter().zip(self.columns) {
            if let Some(Varlena::External(pointer)) = *field
                && column.column_type.is_some()
            {
                if self.relation.entry().toast.map(|toast| toast.0) != Some(pointer.toast_relation)
                {
                    return Err("it points into a TOAST table that is not its table's");
                }
                out.push(Value::new(
                    pointer,
                    TupleId {
                        block,
                        item: row.item,
                    },
                ));
            }
        }
        Ok(())
    }
}
