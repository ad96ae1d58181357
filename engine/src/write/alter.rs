//! Changing a table's columns and name. No row is rewritten: only the catalog changes.

use std::sync::Arc;

use access_heap::COLUMNS_MAX;
use storage_bufmgr::FileNumber;

use super::WriteTransaction;
use super::statement::Statement;
use crate::embedded::column::Column;
use crate::embedded::relations::Definition;
use crate::{Error, Query, names};

impl WriteTransaction<'_> {
    /// Adds a column, written as in [`NewTable`](crate::NewTable) but with no key. The rows that exist have its default.
    pub fn add_column(&self, table: &str, column: &str) -> Result<(), Error> {
        let mut table = Arc::unwrap_or_clone(self.find_table(table)?);
        let (column, key) =
            Column::parse(column, table.columns.len()).map_err(|reason| table.refusal(reason))?;
        require_unused(&table, &column.name)?;
        if key.is_some() || column.is_identity {
            return Err(table.refusal("a key or an identity column cannot be added; add the column, and then a unique index"));
        }
        if table.columns.len() == COLUMNS_MAX {
            return Err(table.refusal(format_args!(
                "a table has at most {COLUMNS_MAX} columns, counting the dropped ones"
            )));
        }
        let first_row = Query::new().columns([""; 0]).limit(1);
        if column.is_not_null
            && column.default.is_none()
            && self
                .peek()
                .relation_by_oid(table.oid())?
                .scan(&first_row)?
                .count()?
                > 0
        {
            return Err(table.refusal(format_args!(
                "column {} is not null, and so needs a default for the rows that exist",
                column.quoted()
            )));
        }
        table.columns.push(column);

        let mut statement = Statement::begin(self)?;
        for member in table.add_toast() {
            let member = member.moved_to(FileNumber(statement.take_numbers(1)?));
            statement.create_empty(&member)?;
            statement.define(member)?;
        }
        statement.define(table)?;
        statement.finish();
        Ok(())
    }

    /// Drops a column, and the indexes that are on it. Its values take space until a full vacuum.
    pub fn drop_column(&self, table: &str, column: &str) -> Result<(), Error> {
        let mut table = Arc::unwrap_or_clone(self.find_table(table)?);
        let position = table.column(column)?.position;
        let indexes = self.indexes_on(&table, position);
        if indexes.iter().any(|it| it.is_primary_key()) || table.live_columns().count() == 1 {
            return Err(table.refusal(
                "its last column cannot be dropped, and neither can one of its primary key",
            ));
        }
        let dropped = &mut table.columns[position];
        *dropped = Column {
            name: String::new(),
            ..dropped.bare()
        };

        let mut statement = Statement::begin(self)?;
        indexes
            .iter()
            .try_for_each(|index| statement.undefine(index))?;
        statement.define(table)?;
        statement.finish();
        Ok(())
    }

    /// Gives a column another name.
    pub fn rename_column(&self, table: &str, column: &str, new_name: &str) -> Result<(), Error> {
        let (table, new_name) = (self.find_table(table)?, names::one_column(new_name)?);
        let position = table.column(column)?.position;
        names::check_new(&new_name).map_err(|reason| table.refusal(reason))?;
        require_unused(&table, &new_name)?;

        let mut statement = Statement::begin(self)?;
        for mut relation in self
            .indexes_on(&table, position)
            .into_iter()
            .chain([table])
            .map(Arc::unwrap_or_clone)
        {
            relation
                .columns
                .iter_mut()
                .filter(|it| it.position == position)
                .for_each(|it| it.name = new_name.to_string());
            statement.define(relation)?;
        }
        statement.finish();
        Ok(())
    }

    /// Gives a table or an index another name, in the same schema.
    pub fn rename_relation(&self, name: &str, new_name: &str) -> Result<(), Error> {
        let mut relation = Arc::unwrap_or_clone(self.find(name)?);
        relation.entry.name = self.unused_name(new_name, Some(&relation.entry.schema))?.1;
        let mut statement = Statement::begin(self)?;
        statement.define(relation)?;
        statement.finish();
        Ok(())
    }

    fn indexes_on(&self, table: &Definition, position: usize) -> Vec<Arc<Definition>> {
        let is_on_it =
            |index: &&Arc<Definition>| index.columns.iter().any(|it| it.position == position);
        self.catalog()
            .indexes_of(table.oid())
            .filter(is_on_it)
            .cloned()
            .collect()
    }
}

fn require_unused(table: &Definition, name: &str) -> Result<(), Error> {
    match table.live_columns().find(|it| it.name == name) {
        Some(column) => {
            Err(table.refusal(format_args!("it has a column {} already", column.quoted())))
        }
        None => Ok(()),
    }
}
