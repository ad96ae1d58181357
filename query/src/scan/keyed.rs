//! One row by its key. In a Millrace database that needs no scan: all but the values is remembered from the last time.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use access_common::{Comparison, VisitError};
use access_heap::{Fetched, Selection, Table};
use access_nbtree::KeyFinder;
use catalog::{ConstraintKind, Oid};
use smallvec::SmallVec;
use storage_page::TupleId;
use storage_readstream::ResourceOwner;
use types::{ToValue, Type};

use super::columns::{Output, TableColumns};
use super::condition::{Operator, Predicate};
use super::request::Access;
use super::rows::Origin;
use crate::{Condition, Definitions, Error, FromRow, Query, ReadTransaction, Relation, Row};

/// What is remembered of a table.
#[derive(Debug)]
pub(super) struct Known {
    /// Its own, and those of its indexes.
    pub definitions: Definitions,
    /// `None` if a file does not open, which a scan will report.
    keyed: OnceLock<Option<Keyed>>,
}

/// What a transaction keeps at hand, so that a lookup takes no lock and counts no reference for it.
#[derive(Debug)]
pub(crate) struct FirstKeyed {
    table: Oid,
    known: Arc<Known>,
}

#[derive(Debug)]
struct Keyed {
    table: Table,
    outputs: Vec<Output>,
    selection: Selection,
    keys: Vec<UniqueKey>,
}

#[derive(Debug)]
struct UniqueKey {
    index: Oid,
    is_primary: bool,
    columns: Vec<(String, Type)>,
    finder: KeyFinder,
}

impl<'db> Relation<'db> {
    pub(super) fn known(&self) -> Result<Option<Arc<Known>>, Error> {
        let Some(memo) = self.transaction.catalog().memo() else {
            return Ok(None);
        };
        if let Some(known) = memo.tables.read().get(&self.entry.oid) {
            return Ok(Arc::clone(known).downcast().ok());
        }
        let definitions = self.transaction.describe(self.indexes().chain([*self]))?;
        let known = Arc::new(Known {
            definitions,
            keyed: OnceLock::new(),
        });
        memo.tables.write().insert(self.entry.oid, known.clone());
        Ok(Some(known))
    }

    #[inline]
    fn known_for_keys(&self) -> Result<Option<Cow<'db, Arc<Known>>>, Error> {
        let (first, table) = (&self.transaction.first_keyed, self.entry.oid);
        if let Some(first) = first.get().filter(|it| it.table == table) {
            return Ok(Some(Cow::Borrowed(&first.known)));
        }
        let known = self.known()?;
        if let Some(known) = &known {
            first.get_or_init(|| FirstKeyed {
                table,
                known: Arc::clone(known),
            });
        }
        Ok(known.map(Cow::Owned))
    }

    /// The index of its primary key, and the positions of that key's columns.
    pub fn primary_key(&self) -> Result<Option<(Relation<'db>, Vec<usize>)>, Error> {
        let all = self
            .transaction
            .catalog()
            .constraints()
            .map_err(|cause| self.transaction.failure(cause))?;
        let mut own = all
            .into_iter()
            .filter(|it| it.table == self.entry.oid)
            .filter_map(|it| match it.kind {
                ConstraintKind::PrimaryKey(index) => Some((index, it.columns)),
                _ => None,
            });
        own.next()
            .map(|(index, columns)| Ok((self.transaction.relation_by_oid(index)?, columns)))
            .transpose()
    }

    /// The row with this primary key, with the columns that a [`Query`] has by default.
    pub fn get<T: FromRow>(&self, key: &[&dyn ToValue]) -> Result<Option<T>, Error> {
        if let Some(known) = self.known_for_keys()?
            && let Some(keyed) = known.keyed(*self)
            && let Some(primary) = keyed
                .keys
                .iter()
                .find(|it| it.is_primary && it.columns.len() == key.len())
            && let Some(found) = self.fetch(keyed, (&keyed.outputs, &keyed.selection), primary, key)
        {
            return found;
        }
        let (index, positions) = self
            .primary_key()?
            .ok_or_else(|| self.refusal("it has no primary key".to_owned()))?;
        if positions.len() != key.len() {
            return Err(self.refusal(format!(
                "{} values do not match the {} columns of its primary key",
                key.len(),
                positions.len()
            )));
        }
        let definitions = self.transaction.describe([*self])?;
        let columns = TableColumns {
            table: *self,
            columns: definitions.columns(*self)?,
        };
        let conditions = positions
            .iter()
            .zip(key)
            .map(|(&position, value)| Condition::equal(&columns.quoted(position), value));
        let query = conditions.fold(Query::new(), Query::filter);
        let query = if self.kind().is_partitioned() {
            query.bitmap(index.name())
        } else {
            query.index(index.name())
        };
        Ok(self.collect(&query)?.pop())
    }

    /// All the rows of a query.
    pub fn select<T: FromRow>(&self, query: &Query) -> Result<Vec<T>, Error> {
        match self.select_by_key(query) {
            Some(found) => found.map(Vec::from_iter),
            None => self.collect(query),
        }
    }

    fn collect<T: FromRow>(&self, query: &Query) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        self.scan(query)?
            .for_each(|row| T::from_row(&row).map(|row| rows.push(row)))?;
        Ok(rows)
    }

    /// `None` unless the conditions are just a unique key. Whatever is wrong with a query, a scan says it better.
    fn select_by_key<T: FromRow>(&self, query: &Query) -> Option<Result<Option<T>, Error>> {
        let known = self.known_for_keys().ok()??;
        let named = match &query.access {
            Access::Index { name, .. }
                if !query.rescue.is_on() && query.share.is_none() && !query.backward =>
            {
                Some(self.transaction.relation(name).ok()?.entry.oid)
            }
            _ if query.may_choose() => None,
            _ => return None,
        };
        if query.order.is_some() || query.limit == Some(0) || query.conditions.is_empty() {
            return None;
        }
        let value_of = |name: &str| {
            query.conditions.iter().find_map(|it| match &it.predicate {
                Predicate::Value(Operator::Compare(Comparison::Equal), value)
                    if it.column == name =>
                {
                    Some(value as &dyn ToValue)
                }
                _ => None,
            })
        };
        let keyed = known.keyed(*self)?;
        let mut keys = keyed.keys.iter().filter(|it| {
            it.columns.len() == query.conditions.len() && named.is_none_or(|oid| oid == it.index)
        });
        let (key, values) = keys.find_map(|key| {
            Some((
                key,
                key.columns
                    .iter()
                    .map(|it| value_of(&it.0))
                    .collect::<Option<SmallVec<[_; 4]>>>()?,
            ))
        })?;
        if query.columns.is_none() && query.excluded.is_empty() {
            return self.fetch(keyed, (&keyed.outputs, &keyed.selection), key, &values);
        }
        let columns = TableColumns {
            table: *self,
            columns: known.definitions.columns(*self).ok()?,
        };
        let (outputs, selection) = project(columns, query).ok()?;
        self.fetch(keyed, (&outputs, &selection), key, &values)
    }

    /// `None` if the values do not suit the key, or the row needs a scan.
    #[inline]
    fn fetch<T: FromRow>(
        &self,
        keyed: &Keyed,
        (outputs, selection): (&[Output], &Selection),
        key: &UniqueKey,
        values: &[&dyn ToValue],
    ) -> Option<Result<Option<T>, Error>> {
        let (mut datums, mut ends) = (
            Vec::with_capacity(32),
            SmallVec::<[usize; 5]>::from_slice(&[0]),
        );
        for ((_, value_type), value) in key.columns.iter().zip(values) {
            value
                .write_datum(value_type, &mut datums)
                .ok()?
                .then(|| ends.push(datums.len()))?;
        }
        let values: SmallVec<[_; 4]> = ends
            .windows(2)
            .map(|pair| Some(&datums[pair[0]..pair[1]]))
            .collect();
        let (catalog, mut roots) = (self.transaction.catalog(), Vec::new());
        let (_lease, status) = (catalog.lease(self.entry.oid), catalog.transactions());
        let owner = ResourceOwner::with_budget(&self.transaction.settings().pool, "row by key", 0);
        key.finder.find(&owner, &values, &mut roots).ok()?;
        // Later versions mostly lie further on.
        for &root in roots.iter().rev() {
            match keyed.table.fetch(&owner, &*status, root, selection).ok()? {
                Fetched::Nothing => {}
                Fetched::OutOfLine => return None,
                Fetched::Row(row) => {
                    let (encoding, origin) = (&catalog.database().encoding, &(*self, &keyed.table));
                    return Some(
                        T::from_row(&Row {
                            outputs,
                            encoding,
                            origin,
                            row: row.datums(),
                        })
                        .map(Some),
                    );
                }
            }
        }
        Some(Ok(None))
    }
}

impl Origin for (Relation<'_>, &Table) {
    fn relation(&self) -> Relation<'_> {
        self.0
    }

    fn damage(&self, id: TupleId, error: VisitError) -> Error {
        self.0.failure(self.1.damage(id, error))
    }
}

fn project(columns: TableColumns<'_>, query: &Query) -> Result<(Vec<Output>, Selection), Error> {
    let outputs = columns.outputs(query.columns.as_deref(), &query.excluded)?;
    let positions = outputs
        .iter()
        .map(|it| columns.position_of(&it.name))
        .collect::<Result<Vec<_>, _>>()?;
    Ok((outputs, Selection::new(Vec::new(), &positions)))
}

impl Known {
    #[inline]
    fn keyed(&self, table: Relation<'_>) -> Option<&Keyed> {
        self.keyed.get_or_init(|| self.open(table).ok()).as_ref()
    }

    fn open(&self, table: Relation<'_>) -> Result<Keyed, Error> {
        let columns = TableColumns {
            table,
            columns: self.definitions.columns(table)?,
        };
        let (primary, mut keys) = (table.primary_key()?.map(|it| it.0), Vec::new());
        // These stay open, so each use takes a lease of its own.
        let open = |relation: Relation<'_>| {
            relation
                .open_main()
                .map(|file| file.holding(Arc::default()))
        };
        for index in table.indexes() {
            let definition = self.definitions.index(index)?;
            if definition.is_unique {
                let named = definition.keys.iter().filter_map(|it| {
                    Some((columns.quoted(it.table_column?), it.value_type.clone()?))
                });
                let (named, places) = (Vec::from_iter(named), 0..definition.keys.len());
                let descending: Vec<_> = places
                    .filter(|&it| definition.keys[it].column.descending)
                    .collect();
                let finder = KeyFinder::new(
                    open(index)?,
                    named.iter().map(|it| it.1.clone()).collect(),
                    &descending,
                );
                keys.push(UniqueKey {
                    index: index.entry.oid,
                    is_primary: Some(index) == primary,
                    columns: named,
                    finder,
                });
            }
        }
        let (outputs, selection) = project(columns, &Query::new())?;
        let attributes = columns
            .columns
            .iter()
            .map(|it| it.attribute.clone())
            .collect();
        Ok(Keyed {
            table: Table::new(table.heap(open(table)?), attributes, None),
            outputs,
            selection,
            keys,
        })
    }
}

impl ReadTransaction<'_> {
    /// The row with this primary key, of the table with this name.
    pub fn get<T: FromRow>(&self, table: &str, key: &[&dyn ToValue]) -> Result<Option<T>, Error> {
        self.relation(table)?.get(key)
    }
}
