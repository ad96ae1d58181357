//! A heap that is open for checking.

use access_common::RelationFile;
use access_heap::check::LiveRow;
use access_heap::{Attribute, Heap};
use catalog::{AccessMethod, Column};
use query::Relation;
use storage_page::{BlockNumber, TupleId};
use types::Varlena;

use super::GapKind;
use super::chunks::Value;
use super::collector::Collector;
use super::context::Context;
use super::files::{Forks, check_headers};

/// A heap whose main fork is whole, and what it takes to read its rows.
pub(super) struct Table<'a> {
    pub relation: Relation<'a>,
    pub heap: Heap,
    pub attributes: Option<Vec<Attribute>>,
    columns: &'a [Column],
    pub visibility: Option<RelationFile>,
}

impl<'a> Table<'a> {
    pub fn open(
        context: &'a Context<'a>,
        relation: Relation<'a>,
        collector: &mut Collector<'_>,
    ) -> Option<Self> {
        let Forks { main, visibility } = context.open(relation, collector);
        let main: RelationFile = main?;
        if relation
            .access_method()
            .is_some_and(|method| *method != AccessMethod::Heap)
        {
            check_headers(Some(relation), &main, collector);
            collector.add_gap(relation, GapKind::UnknownMethod);
            return None;
        }
        let columns: Option<&'a [Column]> = (context.definitions).and_then(|all| {
            all.columns(relation)
                .map_err(|error| collector.add_error(error))
                .ok()
        });
        if let Err(error) = relation.toast() {
            collector.add_error(error);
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
    pub fn add_values(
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
