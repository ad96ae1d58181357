//! Deciding whether an index can answer a query, and asking it.
//!
//! An index only has to find a superset of the rows: whatever it has not answered exactly is tested on
//! the table's tuples. What it must never do is miss one.

use access_bloom::BloomIndex;
use types::{MalformedValue, Type, Value};
use access_common::{
    Constant, Direction, KeyColumn, RelationFile, ScanKey, Test, TidBitmap, TidSource,
};
use access_gin::{ArrayMatch, GinIndex};
use access_hash::HashIndex;
use access_nbtree::BtreeIndex;
use hashbrown::HashMap;
use pgdata::{
    AccessMethod, Collation, IndexDefinition, IndexKey, Oid, RelationEntry, RelationKind,
};
use storage_page::TupleId;
use storage_readstream::ResourceOwner;

use super::columns::TableColumns;
use crate::source::{Schema, all_of};
use crate::{Error, Relation};

const SCAN_INSTEAD: &str = "use another index, or none";

/// One array condition, as GIN is asked it.
#[derive(Debug)]
struct ArraySearch {
    column: usize,
    element_type: Type,
    elements: Vec<Vec<u8>>,
    wanted: ArrayMatch,
}

#[derive(Debug)]
enum Method {
    Btree(BtreeIndex, Vec<ScanKey>),
    Hash(HashIndex, Vec<u32>),
    Bloom(BloomIndex, Vec<(usize, u32)>),
    Gin(GinIndex, Vec<ArraySearch>),
}

/// An open index, with the question for it.
#[derive(Debug)]
pub(super) struct IndexPlan<'db> {
    pub index: Relation<'db>,
    method: Method,
    /// The table's columns on which the index answers every key exactly.
    answered_columns: Vec<usize>,
}

/// What an index gives a scan to work with.
pub(super) enum Matches<'a> {
    InOrder(Box<dyn TidSource + 'a>),
    Bitmap(TidBitmap),
    /// The conditions are ones that any row may meet.
    Unrestricted,
}

/// Searches with no match in common, one after another.
struct Searches<Source>(Vec<Source>);

impl<Source: TidSource> TidSource for Searches<Source> {
    fn next_batch(&mut self, out: &mut Vec<TupleId>) -> Result<bool, access_common::Error> {
        while let Some(search) = self.0.last_mut() {
            if search.next_batch(out)? {
                return Ok(true);
            }
            self.0.pop();
        }
        Ok(false)
    }
}

impl<'db> IndexPlan<'db> {
    /// Plans the search of `index` for the rows that pass `keys`.
    pub fn new(
        index: Relation<'db>,
        columns: TableColumns<'_>,
        definition: &IndexDefinition,
        keys: &[ScanKey],
    ) -> Result<Self, Error> {
        let refuse = |problem: &str| index.refusal(format!("{problem}; {SCAN_INSTEAD}"));
        if definition.is_partial {
            return Err(refuse(
                "it is a partial index, and may lack rows that meet the conditions",
            ));
        }
        let index_keys: Vec<ScanKey> = translate_keys(index, columns, definition, keys)?;
        if index_keys.is_empty() && definition.keys[0].table_column.is_none() {
            return Err(refuse(
                "it is an index on an expression, and conditions name only columns",
            ));
        }

        let key_columns: Vec<KeyColumn> = definition
            .keys
            .iter()
            .map(|key: &IndexKey| key.column)
            .collect();
        let mut answered_columns: Vec<usize> = Vec::new();
        let method: Method = match index.access_method() {
            Some(AccessMethod::Btree) => {
                answered_columns.extend(
                    index_keys
                        .iter()
                        .filter_map(|key| definition.keys[key.column].table_column),
                );
                Method::Btree(
                    index.read(|file: RelationFile| BtreeIndex::open(file, key_columns))?,
                    index_keys,
                )
            }
            Some(AccessMethod::Hash) => match possible_hashes(definition, &index_keys) {
                Some(hashes) => Method::Hash(index.read(HashIndex::open)?, hashes),
                None => {
                    return Err(refuse(
                        "a hash index needs an equality condition on its column",
                    ));
                }
            },
            Some(AccessMethod::Bloom) => match hashes(definition, &index_keys) {
                values if values.is_empty() => {
                    return Err(refuse(
                        "a bloom index needs an equality condition on one of its columns",
                    ));
                }
                values => Method::Bloom(index.read(BloomIndex::open)?, values),
            },
            Some(AccessMethod::Gin) => match index_keys
                .iter()
                .filter_map(|key| array_search(definition, key))
                .collect::<Vec<_>>()
            {
                searches if searches.is_empty() => {
                    return Err(refuse(
                        "a GIN index needs an @> or && condition on one of its array columns",
                    ));
                }
                searches => Method::Gin(
                    index.read(|file: RelationFile| GinIndex::open(file, key_columns))?,
                    searches,
                ),
            },
            _ => {
                return Err(refuse(&format!(
                    "it is {}, which cannot be searched",
                    index.description()
                )));
            }
        };
        Ok(Self {
            index,
            method,
            answered_columns,
        })
    }

    pub fn is_ordered(&self) -> bool {
        matches!(self.method, Method::Btree(..))
    }

    /// Whether every row that the index leads to passes this key of the table.
    pub fn answers(&self, key: &ScanKey) -> bool {
        self.answered_columns.contains(&key.column)
    }

    pub fn search<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        through_bitmap: bool,
        direction: Direction,
    ) -> Result<Matches<'a>, Error> {
        let memory: usize = self.index.transaction.database.options().work_memory;
        let search = || {
            let mut source: Box<dyn TidSource + 'a> = match &self.method {
                Method::Btree(btree, keys) => Box::new(btree.search(owner, keys, direction)),
                Method::Hash(hash_index, hashes) => Box::new(Searches(
                    (hashes.iter().map(|&hash| hash_index.search(owner, hash))).collect(),
                )),
                Method::Bloom(bloom, values) => {
                    return bloom.search(values, memory).map(Matches::Bitmap);
                }
                Method::Gin(gin, searches) => return search_gin(gin, owner, searches, memory),
            };
            if !through_bitmap {
                return Ok(Matches::InOrder(source));
            }
            let mut bitmap: TidBitmap = TidBitmap::new(memory);
            bitmap.add_all(&mut source)?;
            Ok(Matches::Bitmap(bitmap))
        };
        search().map_err(|cause| self.index.failure(cause))
    }
}

fn search_gin<'a>(
    gin: &GinIndex,
    owner: &ResourceOwner,
    searches: &[ArraySearch],
    memory: usize,
) -> Result<Matches<'a>, access_common::Error> {
    let mut rows: Option<TidBitmap> = None;
    // Every array contains the empty one.
    for search in searches
        .iter()
        .filter(|search| search.wanted == ArrayMatch::Any || !search.elements.is_empty())
    {
        let elements: Vec<&[u8]> = search.elements.iter().map(Vec::as_slice).collect();
        let mut found: TidBitmap = gin.search(
            owner,
            search.column,
            &search.element_type,
            &elements,
            search.wanted,
            memory,
        )?;
        if let Some(earlier) = &rows {
            found.intersect(earlier);
        }
        rows = Some(found);
    }
    Ok(rows.map_or(Matches::Unrestricted, Matches::Bitmap))
}

/// `indexes` with their definitions, by their tables.
pub(super) fn by_table<'db>(
    indexes: &[Relation<'db>],
    schema: &Schema<'_>,
) -> Result<HashMap<Oid, (Relation<'db>, IndexDefinition)>, pgdata::Error> {
    if indexes.is_empty() {
        return Ok(HashMap::new());
    }
    let entries: Vec<&RelationEntry> = indexes.iter().map(|index| index.entry).collect();
    let mut definitions: HashMap<Oid, IndexDefinition> = all_of(schema.indexes(&entries)?)?;
    let place = |index: &Relation<'db>| {
        let definition: IndexDefinition = definitions.remove(&index.entry.oid)?;
        Some((index.entry.indexed_table?, (*index, definition)))
    };
    Ok(indexes.iter().filter_map(place).collect())
}

/// An index is always in its table's schema, so that is where a bare name is looked for first.
pub(super) fn find_index<'db>(
    table: Relation<'db>,
    name: &str,
    through_bitmap: bool,
) -> Result<Relation<'db>, Error> {
    let beside_table: String = format!(
        "{}.{name}",
        table.version().quote_identifier(&table.entry.schema)
    );
    let index: Relation<'db> = table
        .transaction
        .relation(&beside_table)
        .or_else(|_| table.transaction.relation(name))?;
    if index.entry.indexed_table != Some(table.entry.oid) {
        let names: Vec<String> = table.indexes().map(|index| index.name()).collect();
        let known: String = if names.is_empty() {
            "none".to_owned()
        } else {
            names.join(", ")
        };
        return Err(index.refusal(format!(
            "it is not an index of {}, which has {known}",
            table.name()
        )));
    }
    if !index.entry.is_valid {
        return Err(index.refusal(format!("it is invalid, and may lack rows; {SCAN_INSTEAD}")));
    }
    let promises_order: bool =
        index.access_method() == Some(&AccessMethod::Btree) && !through_bitmap;
    if promises_order && index.kind() == RelationKind::PartitionedIndex {
        let reason: &str = "it is partitioned, and so has no single order; go through a bitmap (--bitmap), or scan one partition";
        return Err(index.refusal(reason.to_owned()));
    }
    Ok(index)
}

/// The keys on the index's columns, numbered as the index numbers them.
fn translate_keys(
    index: Relation<'_>,
    columns: TableColumns<'_>,
    definition: &IndexDefinition,
    keys: &[ScanKey],
) -> Result<Vec<ScanKey>, Error> {
    let mut translated: Vec<ScanKey> = Vec::new();
    for (column, index_key) in definition.keys.iter().enumerate() {
        for key in keys
            .iter()
            .filter(|key| index_key.table_column == Some(key.column))
        {
            if key.test.needs_datum() && !index_key.is_understood {
                let (name, class) = (columns.quoted(key.column), &index_key.operator_class);
                return Err(index.refusal(format!("its column {name} has the operator class {class}, which is not supported; {SCAN_INSTEAD}")));
            }
            translated.push(ScanKey {
                column,
                test: key.test.clone(),
            });
        }
    }
    Ok(translated)
}

/// Under a nondeterministic collation, an index files text under something other than its bytes.
fn keeps_bytes(definition: &IndexDefinition, key: &ScanKey) -> bool {
    !matches!(
        definition.keys[key.column].collation,
        Collation::Nondeterministic(_)
    )
}

/// The index columns that must equal a value, with its hash.
fn hashes(definition: &IndexDefinition, keys: &[ScanKey]) -> Vec<(usize, u32)> {
    let hash_of = |key: &ScanKey| {
        let Constant { value_type, datum } = key.test.required_value()?;
        Some((key.column, value_type.hash(datum).ok()??))
    };
    keys.iter()
        .filter(|key| keeps_bytes(definition, key))
        .filter_map(hash_of)
        .collect()
}

/// The hashes under which a hash index may have filed the value that its column must equal.
fn possible_hashes(definition: &IndexDefinition, keys: &[ScanKey]) -> Option<Vec<u32>> {
    let hashes_of = |key: &ScanKey| {
        let Constant { value_type, datum } = key.test.required_value()?;
        (value_type.possible_hashes(datum).ok()).filter(|hashes| !hashes.is_empty())
    };
    (keys.iter().filter(|key| keeps_bytes(definition, key))).find_map(hashes_of)
}

fn array_search(definition: &IndexDefinition, key: &ScanKey) -> Option<ArraySearch> {
    let (constant, wanted) = match &key.test {
        Test::Contains(constant) => (constant, ArrayMatch::All),
        Test::Overlaps(constant) => (constant, ArrayMatch::Any),
        _ => return None,
    };
    let Ok(Value::Array(array)) = constant.value_type.decode(&constant.datum) else {
        return None;
    };
    // No array has NULL in this sense, which the test on the rows takes care of.
    let elements: Result<Vec<Option<&[u8]>>, MalformedValue> = array.elements().collect();
    keeps_bytes(definition, key).then_some(ArraySearch {
        column: key.column,
        element_type: array.element_type().clone(),
        elements: elements
            .ok()?
            .into_iter()
            .flatten()
            .map(<[u8]>::to_vec)
            .collect(),
        wanted,
    })
}
