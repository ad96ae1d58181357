//! What an index should hold for a row.

use std::sync::Arc;

use access_common::KeyColumn;
use access_common::check::{CheckedKey, KeyOrder};
use access_common::method::IndexMethod;
use access_common::write::IndexValues;
use access_heap::check::{PlainRows, ROWS_PER_PAGE_MAX};
use catalog::{Column, Expression, IndexDefinition, IndexKey};
use types::{Type, Varlena};

/// A row's columns.
pub(super) type Fields<'a> = [Option<Varlena<'a>>];

/// The keys of most indexes fit on the stack.
const FEW_KEYS: usize = 4;

/// Where a key's value comes from.
enum Source<'a> {
    Column(usize),
    /// A column of which only NULL matters.
    Presence(usize),
    Expression(&'a Expression),
    Unknown,
}

/// What an index makes of one row.
pub(super) enum Keyed<T> {
    /// It fails the predicate.
    Excluded,
    Known(T),
    UnknownKey,
    UnknownPredicate,
}

/// An index's definition, as far as it can be followed.
pub(super) struct Keys<'a> {
    pub definition: &'a IndexDefinition,
    pub checked: Arc<[CheckedKey]>,
    sources: Vec<Source<'a>>,
}

impl<'a> Keys<'a> {
    pub fn new(
        definition: &'a IndexDefinition,
        method: &dyn IndexMethod,
        columns: &[Column],
        is_settled: bool,
    ) -> Self {
        let properties = method.properties();
        let describe = |key: &'a IndexKey| {
            let class = &key.operator_class;
            let is_familiar =
                class.is_builtin || method.has_operator_class(&class.name, class.input_type.0);
            let column = key.table_column.and_then(|position| columns.get(position));
            let mut checked = CheckedKey::new(key.column, order_of(key, is_settled));
            checked.class = key
                .operator_class
                .is_builtin
                .then(|| key.operator_class.name.clone());
            checked.has_equal_nulls = definition.has_equal_nulls;
            checked.value_type = (key.value_type.as_ref())
                .filter(|_| is_familiar || properties.is_ordered)
                .map(|own| column.and_then(Column::decoded_as).unwrap_or(own).clone());
            // An ordered index copies a value of any type. Text under a class for another type may lose its padding.
            let is_copied = |column: &Column| {
                properties.is_ordered
                    && column.attribute.layout == key.column.layout
                    && !column.decoded_as().is_some_and(Type::is_text)
            };
            checked.is_known = !properties.has_derived_keys
                && (column.is_some() || key.expression.is_some())
                && (checked.value_type.is_some() || column.is_some_and(is_copied));
            let source = match (key.table_column, &key.expression) {
                _ if properties.has_derived_keys => Source::Unknown,
                (Some(position), _) if checked.is_known => Source::Column(position),
                (Some(position), _) => Source::Presence(position),
                (None, Some(expression)) => Source::Expression(expression),
                (None, None) => Source::Unknown,
            };
            (checked, source)
        };
        let carry = |&position: &usize| {
            let column = KeyColumn::unordered(columns.get(position)?.attribute.layout);
            let checked = CheckedKey {
                is_known: true,
                is_included: true,
                ..CheckedKey::new(column, None)
            };
            Some((checked, Source::Column(position)))
        };
        let included =
            (definition.included.iter().map_while(carry)).filter(|_| properties.is_ordered);
        let (checked, sources): (Vec<_>, _) =
            definition.keys.iter().map(describe).chain(included).unzip();
        Self {
            definition,
            checked: checked.into(),
            sources,
        }
    }

    /// Drops the orders that are only presumed.
    pub fn stop_presuming(&mut self) {
        let mut checked = self.checked.to_vec();
        for (checked, key) in checked.iter_mut().zip(&self.definition.keys) {
            checked.order.take_if(|_| key.presumes_order);
        }
        self.checked = checked.into();
    }

    /// Its columns without those of `INCLUDE`.
    pub fn proper(&self) -> &[CheckedKey] {
        &self.checked[..self.definition.keys.len()]
    }

    pub fn is_presuming(&self) -> bool {
        (self.checked.iter().zip(&self.definition.keys))
            .any(|(checked, key)| key.presumes_order && checked.order.is_some())
    }

    pub fn knows_predicate(&self) -> bool {
        !self.definition.is_partial || self.definition.predicate.is_some()
    }

    pub fn knows_nulls(&self) -> bool {
        !self
            .sources
            .iter()
            .any(|source| matches!(source, Source::Unknown))
    }

    pub fn knows_values(&self) -> bool {
        self.checked.iter().all(|key| key.is_known)
    }

    /// Shows `visit` the position of each column whose value it needs.
    pub fn for_each_column(&self, visit: &mut impl FnMut(usize)) {
        for source in &self.sources {
            match source {
                Source::Column(position) => visit(*position),
                Source::Expression(expression) => expression.for_each_column(visit),
                Source::Presence(_) | Source::Unknown => {}
            }
        }
        self.definition
            .predicate
            .iter()
            .for_each(|predicate| predicate.for_each_column(visit));
    }

    /// Gives `take` a row's key. A value that is not known is empty.
    #[inline]
    pub fn of_row<T>(
        &self,
        fields: &Fields<'_>,
        take: impl FnOnce(&IndexValues<'_>) -> T,
    ) -> Keyed<T> {
        if self.definition.is_partial {
            match self
                .definition
                .predicate
                .as_ref()
                .and_then(|predicate| predicate.holds(fields))
            {
                Some(true) => {}
                Some(false) => return Keyed::Excluded,
                None => return Keyed::UnknownPredicate,
            }
        }
        let mut values = [None; FEW_KEYS];
        let mut fill = || {
            for (value, source) in values
                .get_mut(..self.sources.len())?
                .iter_mut()
                .zip(&self.sources)
            {
                *value = source.stored(fields)?;
            }
            Some(())
        };
        match fill() {
            Some(()) => Keyed::Known(take(&values[..self.sources.len()])),
            None => self
                .evaluate(fields, take)
                .map_or(Keyed::UnknownKey, Keyed::Known),
        }
    }

    /// Its columns of a page's rows, if it has each of them and takes their values as they are.
    pub fn of_rows<'rows>(
        &self,
        rows: &'rows PlainRows<'_>,
    ) -> Option<Vec<&'rows IndexValues<'rows>>> {
        static EMPTY: [Option<&[u8]>; ROWS_PER_PAGE_MAX] = [Some(&[]); ROWS_PER_PAGE_MAX];
        let column = |source: &Source<'_>| match *source {
            Source::Column(position) | Source::Presence(position) => rows.column(position),
            Source::Unknown => EMPTY.get(..rows.live.len()),
            Source::Expression(_) => None,
        };
        (!self.definition.is_partial).then(|| self.sources.iter().map(column).collect())?
    }

    fn evaluate<T>(
        &self,
        fields: &Fields<'_>,
        take: impl FnOnce(&IndexValues<'_>) -> T,
    ) -> Option<T> {
        let datums = self.sources.iter().map(|source| match source {
            Source::Expression(expression) => expression.evaluate(fields),
            _ => Some(source.stored(fields)?.map(Into::into)),
        });
        let datums = datums.collect::<Option<Vec<_>>>()?;
        Some(take(
            &datums.iter().map(Option::as_deref).collect::<Vec<_>>(),
        ))
    }
}

impl Source<'_> {
    /// Its value, if that lies in the row.
    #[inline]
    fn stored<'row>(&self, fields: &Fields<'row>) -> Option<Option<&'row [u8]>> {
        match *self {
            Self::Column(position) => match *fields.get(position)? {
                None => Some(None),
                Some(Varlena::Plain(datum)) => Some(Some(datum)),
                Some(_) => None,
            },
            Self::Presence(position) => Some(fields.get(position)?.map(|_| &[][..])),
            Self::Expression(_) => None,
            Self::Unknown => Some(Some(&[])),
        }
    }
}

fn order_of(key: &IndexKey, is_settled: bool) -> Option<KeyOrder> {
    let of_type = key.ordered_as.clone().or_else(|| key.collated_as());
    // An enum's newest labels may not have reached the catalog's files.
    key.oid_order.clone().or(of_type
        .filter(|it| is_settled || !has_labels(it))
        .map(KeyOrder::Of))
}

fn has_labels(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => has_labels(element),
        other => matches!(other, Type::Enum(_)),
    }
}
