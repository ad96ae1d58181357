//! Queries that are built once, and get their values with each call.

use types::{Literal, ToValue};

use crate::{Error, FromRow, Query, ReadTransaction, Scan};

/// In a condition, a value that a [`Prepared`] query gets later.
#[derive(Clone, Copy, Debug)]
pub struct Parameter;

impl ToValue for Parameter {
    fn to_literal(&self) -> Literal {
        Literal::PARAMETER
    }
}

/// A query on one table, from [`Query::prepare`]. It outlives transactions, and follows changes to the table.
#[derive(Clone, Debug)]
pub struct Prepared {
    table: String,
    query: Query,
    /// For each value of its conditions, whether that is a parameter.
    are_parameters: Vec<bool>,
}

impl Query {
    /// Prepares it for the table with this name. Each [`Parameter`] takes one value of a call, in order.
    pub fn prepare(mut self, table: impl Into<String>) -> Prepared {
        let mut are_parameters = Vec::new();
        for condition in &mut self.conditions {
            condition
                .for_each_value(&mut |value| are_parameters.push(*value == Literal::PARAMETER));
        }
        Prepared {
            table: table.into(),
            query: self,
            are_parameters,
        }
    }
}

impl Prepared {
    /// The query with these values, as for an update or a delete.
    pub fn bind(&mut self, values: &[&dyn ToValue]) -> Result<&Query, Error> {
        if values.len() != self.are_parameters.iter().filter(|&&it| it).count() {
            return Err(Error::Misuse(
                "a prepared query takes one value for each of its parameters",
            ));
        }
        let (mut values, mut are_parameters) = (values.iter(), self.are_parameters.iter());
        for condition in &mut self.query.conditions {
            condition.for_each_value(&mut |place| {
                if are_parameters.next() == Some(&true)
                    && let Some(value) = values.next()
                {
                    *place = value.to_literal();
                }
            });
        }
        Ok(&self.query)
    }

    /// Its rows in `snapshot`.
    pub fn select<T: FromRow>(
        &mut self,
        snapshot: &ReadTransaction<'_>,
        values: &[&dyn ToValue],
    ) -> Result<Vec<T>, Error> {
        snapshot.relation(&self.table)?.select(self.bind(values)?)
    }

    /// A scan of them.
    pub fn scan<'a>(
        &mut self,
        snapshot: &'a ReadTransaction<'_>,
        values: &[&dyn ToValue],
    ) -> Result<Scan<'a>, Error> {
        snapshot.relation(&self.table)?.scan(self.bind(values)?)
    }
}
