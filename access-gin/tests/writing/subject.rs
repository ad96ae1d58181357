//! An index under test, with rows as plain values.

use std::collections::BTreeSet;

use access_common::value::Type;
use access_common::write::{DeadRows, IndexWriter, WriteContext};
use access_common::{KeyColumn, PageItems};
use access_gin::{ArrayMatch, GinIndex, GinWriter};
use storage_page::TupleId;
use storage_readstream::ResourceOwner;

use crate::rig::{Outcome, Rig};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Number(i32),
    Text(String),
}

/// An element or a placeholder, in the index's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Element(Element),
    NullElement,
    EmptyArray,
    NullArray,
}

/// A column and a value.
pub type Key = (usize, Value);
pub type Array = Option<Vec<Option<Element>>>;
pub type Row = Vec<Array>;

/// A row of one `int4[]`.
pub fn numbers(numbers: impl IntoIterator<Item = i32>) -> Row {
    vec![Some(
        numbers.into_iter().map(Element::Number).map(Some).collect(),
    )]
}

/// Text that sorts as its number does.
pub fn wide(number: u32, width: usize) -> Element {
    Element::Text(format!("{number:08}") + &"x".repeat(width))
}

pub fn keys_of(row: &Row) -> BTreeSet<Key> {
    let values = |array: &Array| match array {
        None => vec![Value::NullArray],
        Some(elements) if elements.is_empty() => vec![Value::EmptyArray],
        Some(elements) => (elements.iter().cloned())
            .map(|element| element.map_or(Value::NullElement, Value::Element))
            .collect(),
    };
    (row.iter().enumerate())
        .flat_map(|(column, array)| values(array).into_iter().map(move |value| (column, value)))
        .collect()
}

impl Element {
    fn datum(&self) -> Vec<u8> {
        match self {
            Self::Number(number) => number.to_le_bytes().to_vec(),
            Self::Text(text) => text.clone().into_bytes(),
        }
    }

    fn text(&self) -> String {
        match self {
            Self::Number(number) => number.to_string(),
            Self::Text(text) => text.clone(),
        }
    }
}

/// The datum of an array of `element_type`, with elements as the server prints them.
pub fn array(element_type: &Type, elements: &[impl AsRef<str>]) -> Outcome<Vec<u8>> {
    let elements: Vec<&str> = elements.iter().map(AsRef::as_ref).collect();
    let text = format!("{{{}}}", elements.join(","));
    Ok(Type::Array(Box::new(element_type.clone())).parse(text.as_bytes())?)
}

pub struct Subject {
    pub types: Vec<Type>,
    pub writer: GinWriter,
}

impl Subject {
    pub fn new(rig: &Rig, types: &[Type]) -> Outcome<Self> {
        Ok(Self {
            types: types.to_vec(),
            writer: GinWriter::new(rig.main()?, rig.free_space(), types.to_vec()),
        })
    }

    fn with_values<T>(&self, row: &Row, then: impl FnOnce(&[Option<&[u8]>]) -> T) -> Outcome<T> {
        let datum = |(elements, element_type): (&Array, &Type)| {
            let text =
                |element: &Option<Element>| element.as_ref().map_or("NULL".into(), Element::text);
            let texts = elements.as_ref()?.iter().map(text).collect::<Vec<_>>();
            Some(array(element_type, &texts))
        };
        let datums = (row.iter().zip(&self.types))
            .map(|column| datum(column).transpose())
            .collect::<Outcome<Vec<_>>>()?;
        Ok(then(
            &datums.iter().map(Option::as_deref).collect::<Vec<_>>(),
        ))
    }

    pub fn build(
        &self,
        context: WriteContext<'_>,
        rows: impl IntoIterator<Item = (TupleId, Row)>,
    ) -> Outcome {
        let mut builder = self.writer.build(context, 0)?;
        for (id, row) in rows {
            self.with_values(&row, |values| builder.add(values, id))??;
        }
        Ok(builder.finish()?)
    }

    pub fn insert(&self, context: WriteContext<'_>, id: TupleId, row: &Row) -> Outcome {
        Ok(self.with_values(row, |values| self.writer.insert(context, values, id))??)
    }

    /// Removes `dead`, which ascend. Returns the entries removed and the pages free.
    pub fn vacuum(
        &self,
        context: WriteContext<'_>,
        dead: impl IntoIterator<Item = TupleId>,
    ) -> Outcome<(u64, u32)> {
        let dead: Vec<TupleId> = dead.into_iter().collect();
        let mut rows = DeadRows::default();
        for page in dead.chunk_by(|left, right| left.block == right.block) {
            rows.push(page[0].block, page.iter().map(|id| id.item));
        }
        let removed = match dead.is_empty() {
            true => 0,
            false => self.writer.bulk_delete(context, &rows)?,
        };
        Ok((removed, self.writer.clean_up(context)?))
    }

    pub fn open(&self, rig: &Rig, is_settled: bool) -> Outcome<GinIndex> {
        let columns = self.types.iter().map(KeyColumn::ascending).collect();
        Ok(GinIndex::open(rig.main()?.settled(is_settled), columns)?)
    }

    pub fn search(
        &self,
        rig: &Rig,
        index: &GinIndex,
        column: usize,
        elements: &[Element],
        wanted: ArrayMatch,
    ) -> Outcome<BTreeSet<TupleId>> {
        let datums: Vec<Vec<u8>> = elements.iter().map(Element::datum).collect();
        let datums: Vec<&[u8]> = datums.iter().map(Vec::as_slice).collect();
        let owner = ResourceOwner::with_budget(rig.store.pool(), "search", 0);
        let bitmap = index.search(
            &owner,
            column,
            &self.types[column],
            &datums,
            wanted,
            1 << 30,
        )?;
        let mut found = Vec::new();
        for (block, items) in bitmap.into_pages() {
            let PageItems::Exact(items) = items else {
                return Err("the bitmap is lossy".into());
            };
            found.extend(items.iter().map(|item| TupleId { block, item }));
        }
        Ok(found.into_iter().collect())
    }
}
