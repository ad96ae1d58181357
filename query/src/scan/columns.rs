//! Matching a query's names and values with a table's columns, and refusing what we could get wrong.

use access_common::{Comparison, Constant, ScanKey, Test};
use catalog::{Column, ColumnType, Generation, TextOrder};
use types::{Literal, ToValue, Type};

use super::condition::{Operator, Predicate};
use crate::{Condition, Error, Relation, Remedy, names};

const LEAVE_OUT: &str = "leave it out of the columns";
const FILTER_ELSEWHERE: &str = "filter on another column";

/// A column that a scan returns.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub name: String,
    pub value_type: Type,
}

/// One table's columns.
#[derive(Clone, Copy)]
pub(super) struct TableColumns<'a> {
    pub table: Relation<'a>,
    pub columns: &'a [Column],
}

impl<'a> TableColumns<'a> {
    /// The columns that exist, with their positions.
    fn live(self) -> impl Iterator<Item = (usize, &'a Column, &'a ColumnType)> {
        (self.columns.iter().enumerate())
            .filter_map(|(position, column)| Some((position, column, column.column_type.as_ref()?)))
    }

    /// The position of the column with exactly this name. A partition's can differ from its parent's.
    pub fn position_of(self, name: &str) -> Result<usize, Error> {
        match self
            .live()
            .find(|(_, column, _)| names::matches(name, &column.name))
        {
            Some((position, ..)) => Ok(position),
            None => {
                let known = self.live().map(|(_, column, _)| column.name.as_str());
                Err(names::unknown_column(
                    self.table.version(),
                    &self.table.name(),
                    name,
                    known,
                ))
            }
        }
    }

    /// The positions of the columns in a list as SQL writes it.
    fn find_all(self, list: &str) -> Result<Vec<usize>, Error> {
        names::split_columns(list)?
            .iter()
            .map(|name: &String| self.position_of(name))
            .collect()
    }

    /// The columns in `lists`, or by default those that `COPY` would print.
    pub fn outputs(self, lists: Option<&[String]>) -> Result<Vec<Output>, Error> {
        let positions: Vec<usize> = match lists {
            Some(lists) => lists
                .iter()
                .map(|list| self.find_all(list))
                .collect::<Result<Vec<_>, _>>()?
                .concat(),
            None => self
                .live()
                .filter(|(_, column, _)| column.generation == Generation::Plain)
                .map(|(position, ..)| position)
                .collect(),
        };
        let describe = |position: usize| -> Result<Output, Error> {
            let value_type: &Type = self.readable_type(position, LEAVE_OUT)?;
            let encoding = &self.table.transaction.catalog().database().encoding;
            if holds_text(value_type) && !encoding.is_convertible() {
                return Err(self.refusal(
                    position,
                    &format!("is in the encoding {encoding}, which cannot be converted"),
                    LEAVE_OUT,
                ));
            }
            Ok(Output {
                name: self.columns[position].name.clone(),
                value_type: value_type.clone(),
            })
        };
        (positions.into_iter().map(describe))
            .map(|output| output.map_err(|error| error.with_remedy(Remedy::LeaveOutColumn)))
            .collect()
    }

    /// A condition as a key, with its value in the column's stored form.
    pub fn key(self, condition: &Condition) -> Result<ScanKey, Error> {
        let &[column] = self.find_all(&condition.column)?.as_slice() else {
            return Err(Error::Name(format!(
                "{:?} is not one column",
                condition.column
            )));
        };
        let test: Test = match &condition.predicate {
            Predicate::IsNull => self.null_test(column, Test::IsNull)?,
            Predicate::IsNotNull => self.null_test(column, Test::IsNotNull)?,
            Predicate::Value(operator, value) => {
                let constant = self.constant(column, *operator, value)?;
                match *operator {
                    Operator::Compare(comparison) => Test::Compare(comparison, constant),
                    Operator::Contains => Test::Contains(constant),
                    Operator::Overlaps => Test::Overlaps(constant),
                }
            }
        };
        Ok(ScanKey { column, test })
    }

    /// Any stored column can be tested for NULL, whether or not its type can be decoded.
    fn null_test(self, position: usize, test: Test) -> Result<Test, Error> {
        let column: &Column = &self.columns[position];
        if column.generation == Generation::Virtual
            || column
                .column_type
                .as_ref()
                .is_some_and(|found| found.is_composite)
        {
            self.readable_type(position, FILTER_ELSEWHERE)?;
        }
        Ok(test)
    }

    fn constant(
        self,
        position: usize,
        operator: Operator,
        value: &Literal,
    ) -> Result<Constant, Error> {
        let value_type: &Type = self.readable_type(position, FILTER_ELSEWHERE)?;
        let refuse = |problem: String, remedy: &str| Err(self.refusal(position, &problem, remedy));
        let needs_order: bool =
            matches!(operator, Operator::Compare(comparison) if comparison != Comparison::Equal);
        if !matches!(operator, Operator::Compare(_)) && !matches!(value_type, Type::Array(_)) {
            return refuse(
                format!("has type {value_type}, and @> and && are for arrays"),
                "use another operator",
            );
        }
        if !value_type.has_equality() || (needs_order && !value_type.has_order()) {
            return refuse(
                format!("has type {value_type}, which cannot be compared in this way"),
                FILTER_ELSEWHERE,
            );
        }
        let order = match self.columns[position].collation.as_deref() {
            Some(collation) if needs_order || collation.order == TextOrder::Nondeterministic => {
                let Some(order) = collation.order_of(value_type) else {
                    let (name, locale) = (collation.label(), &collation.locale);
                    let problem = format!(
                        "has the collation {name:?}, whose locale {locale:?} is not installed on this machine"
                    );
                    return refuse(problem, "install it, or filter in another way");
                };
                order
            }
            _ => value_type.clone(),
        };

        let encoding = &self.table.transaction.catalog().database().encoding;
        let encoded = match value.encoded(&|text| encoding.encode(text)) {
            Ok(encoded) => encoded,
            Err(text) => {
                return refuse(
                    format!("is in the encoding {encoding}, to which {text:?} cannot be converted"),
                    FILTER_ELSEWHERE,
                );
            }
        };
        let mut datum = Vec::new();
        let is_present = encoded
            .write_datum(value_type, &mut datum)
            .map_err(|error| {
                self.table
                    .refusal(format!("column {}: {error}", self.quoted(position)))
            })?;
        if !is_present {
            return refuse(
                "is compared with NULL, which no value equals".to_owned(),
                "test whether it is null",
            );
        }
        Ok(Constant {
            value_type: order,
            datum,
        })
    }

    fn readable_type(self, position: usize, remedy: &str) -> Result<&'a Type, Error> {
        let column: &Column = &self.columns[position];
        match &column.column_type {
            _ if column.generation == Generation::Virtual => Err(self.refusal(
                position,
                "is a virtual generated column, and so is not in the files",
                remedy,
            )),
            Some(ColumnType {
                decoded_as: Some(value_type),
                ..
            }) => Ok(value_type),
            Some(ColumnType { name, .. }) => Err(self.refusal(
                position,
                &format!("has type {name}, which cannot be decoded"),
                remedy,
            )),
            None => Err(self.refusal(position, "was dropped", remedy)),
        }
    }

    pub fn quoted(self, position: usize) -> String {
        self.table
            .version()
            .quote_identifier(&self.columns[position].name)
    }

    fn refusal(self, position: usize, problem: &str, remedy: &str) -> Error {
        self.table.refusal(format!(
            "column {} {problem}; {remedy}",
            self.quoted(position)
        ))
    }
}

/// Whether a type's text form can hold more than ASCII.
fn holds_text(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => holds_text(element),
        Type::Json | Type::Jsonb | Type::Enum(_) => true,
        other => other.is_text(),
    }
}
