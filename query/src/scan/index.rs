//! Deciding whether an index can answer a query, and asking it.

use access_common::method::{IndexMethod, IndexSearch, Matches, SearchRequest};
use access_common::{Direction, KeyColumn, ScanKey, Test, TidBitmap};
use catalog::{IndexDefinition, IndexKey, RelationKind, TextOrder};
use storage_readstream::ResourceOwner;

use super::columns::TableColumns;
use crate::{Error, Relation, Remedy};

const SCAN_INSTEAD: &str = "use another index, or none";

/// An open index, with the question for it.
#[derive(Debug)]
pub(super) struct IndexPlan<'db> {
    pub index: Relation<'db>,
    search: Box<dyn IndexSearch>,
    /// The table's columns on which the index answers every key exactly.
    answered_columns: Vec<usize>,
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
        let (method, plan) = (index
            .index_method()
            .and_then(|method| Some((method, method.planner()?))))
        .ok_or_else(|| {
            refuse(&format!(
                "it is {}, which cannot be searched",
                index.description()
            ))
        })?;
        let mut keys =
            translate_keys(method, columns, definition, keys).map_err(|it| refuse(&it))?;
        if keys.is_empty() && definition.keys[0].table_column.is_none() {
            return Err(refuse(
                "it is an index on an expression, and conditions name only columns",
            ));
        }
        let answered_columns = (keys.iter().filter(|_| is_ordered(index)))
            .filter_map(|key| definition.keys[key.column].table_column)
            .collect();
        let adapt = |(position, key)| adapt_to_collation(columns, key, position, &mut keys);
        let request = SearchRequest {
            file: index.open_main()?,
            columns: definition.keys.iter().enumerate().map(adapt).collect(),
            keys,
        };
        let search = plan(request).map_err(|cause| match cause {
            access_common::Error::Unsearchable(problem) => refuse(problem),
            cause => index.failure(cause),
        })?;
        Ok(Self {
            index,
            search,
            answered_columns,
        })
    }

    pub fn is_ordered(&self) -> bool {
        is_ordered(self.index)
    }

    /// Whether every row that the index leads to passes this key of the table.
    pub fn answers(&self, key: &ScanKey) -> bool {
        !matches!(key.test, Test::AnyOf(_)) && self.answered_columns.contains(&key.column)
    }

    /// The rows of `table` that any of `plans` finds. `None` if one of them cannot narrow them down.
    pub fn search_all(
        plans: &[Self],
        owner: &ResourceOwner,
        table: Relation<'_>,
    ) -> Result<Option<TidBitmap>, Error> {
        let mut all = TidBitmap::new(table.transaction.settings().work_memory);
        for plan in plans {
            match plan.search(owner, false, Direction::Forward)? {
                Matches::InOrder(mut source) => all
                    .add_all(&mut source)
                    .map_err(|cause| plan.index.failure(cause))?,
                Matches::Bitmap(bitmap) => all.union(bitmap),
                Matches::Unrestricted => return Ok(None),
            }
        }
        Ok(Some(all))
    }

    pub fn search<'a>(
        &'a self,
        owner: &'a ResourceOwner,
        through_bitmap: bool,
        direction: Direction,
    ) -> Result<Matches<'a>, Error> {
        let memory = self.index.transaction.settings().work_memory;
        let search = || match self.search.run(owner, direction, memory)? {
            Matches::InOrder(mut source) if through_bitmap => {
                let mut bitmap = TidBitmap::new(memory);
                bitmap.add_all(&mut source)?;
                Ok(Matches::Bitmap(bitmap))
            }
            matches => Ok(matches),
        };
        search().map_err(|cause| self.index.failure(cause))
    }
}

pub(super) fn is_ordered(index: Relation<'_>) -> bool {
    (index.index_method()).is_some_and(|method| method.properties().is_ordered)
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
    if is_ordered(index) && !through_bitmap && index.kind() == RelationKind::PartitionedIndex {
        let reason = "it is partitioned, and so has no single order; scan one partition, or go through a bitmap";
        return Err(index
            .refusal(reason.to_owned())
            .with_remedy(Remedy::UseBitmap));
    }
    Ok(index)
}

/// The keys on the index's columns, numbered as the index numbers them, or why one cannot be.
fn translate_keys(
    method: &dyn IndexMethod,
    columns: TableColumns<'_>,
    definition: &IndexDefinition,
    keys: &[ScanKey],
) -> Result<Vec<ScanKey>, String> {
    let mut translated = Vec::new();
    for (column, index_key) in definition.keys.iter().enumerate() {
        let class = &index_key.operator_class;
        let is_known =
            class.is_builtin || method.has_operator_class(&class.name, class.input_type.0);
        for key in (keys.iter()).filter(|key| {
            index_key.table_column == Some(key.column) && !matches!(key.test, Test::AnyOf(_))
        }) {
            if key.test.needs_datum() && !(is_known && class.fits_column) {
                let (name, class) = (columns.quoted(key.column), &class.name);
                return Err(format!(
                    "its column {name} has the operator class {class}, which is not supported"
                ));
            }
            let test = key.test.clone();
            translated.push(ScanKey { column, test });
        }
    }
    Ok(translated)
}

/// How a search may use the index's column at `position`. It steers by a collation only if this machine has the version
/// that the index was built with, and the conditions mean that order. Otherwise it tests every entry.
fn adapt_to_collation(
    columns: TableColumns<'_>,
    key: &IndexKey,
    position: usize,
    keys: &mut [ScanKey],
) -> KeyColumn {
    let own = key
        .table_column
        .and_then(|it| columns.columns.get(it)?.collation.as_deref());
    let (mut column, mut constants, mut needs_own) = (
        key.column,
        Vec::new(),
        TextOrder::of(own) == TextOrder::Nondeterministic,
    );
    column.is_deterministic &= !needs_own;
    for key in keys.iter_mut().filter(|key| key.column == position) {
        needs_own |= matches!(key.test, Test::Compare(comparison, _) if comparison.needs_order());
        if let Test::Compare(_, constant) | Test::Contains(constant) | Test::Overlaps(constant) =
            &mut key.test
        {
            constants.push(constant);
        }
    }
    let usable = key.linguistic_collation().filter(|it| {
        let is_own = own.is_some_and(|own| std::ptr::eq(own, *it));
        (is_own || (column.is_deterministic && !needs_own))
            && it.version.is_some()
            && it.version == it.installed_version()
    });
    match usable.and_then(|_| key.collated_as()) {
        Some(order) => {
            constants
                .into_iter()
                .for_each(|constant| constant.value_type = order.clone());
            column.is_ordered = true;
        }
        None => column.is_ordered &= !(needs_own && own.is_some_and(|it| it.needs_library())),
    }
    column
}
