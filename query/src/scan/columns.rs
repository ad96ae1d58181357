//! Matching a query's names and values with a table's columns, and refusing what we could get wrong.

use std::cmp::Ordering;
use std::sync::LazyLock;

use access_common::{Comparison, Constant, ScanKey, Test};
use access_heap::SystemColumn;
use catalog::{Column, ColumnType, Encoding, Generation, TextOrder, Version};
use types::{Form, Layout, Length, Literal, Printed, ToValue, Type};

use super::condition::{Operator, Predicate};
use crate::{Condition, Error, Relation, Remedy, names};

const FILTER_ELSEWHERE: &str = "filter on another column";

static SYSTEM_COLUMNS: LazyLock<[(SystemColumn, Column); 3]> = LazyLock::new(|| {
    let tid = Printed {
        name: "tid".to_owned(),
        layout: Layout {
            length: Length::Fixed(6),
            alignment: 2,
        },
        delimiter: b',',
        form: Form::builtin(27, Version::NEWEST.major()).expect("tid is built in"),
    };
    [
        (SystemColumn::Xmin, "xmin", Type::Xid),
        (SystemColumn::Xmax, "xmax", Type::Xid),
        (SystemColumn::Ctid, "ctid", tid.into()),
    ]
    .map(|(system, name, value_type)| (system, Column::new(name.to_owned(), value_type)))
});

/// A column that a scan returns.
#[derive(Clone, Debug)]
pub(super) struct Output {
    pub name: String,
    pub value_type: Type,
    pub type_modifier: Option<i32>,
}

/// One table's columns.
#[derive(Clone, Copy)]
pub(super) struct TableColumns<'a> {
    pub table: Relation<'a>,
    pub columns: &'a [Column],
}

impl<'a> TableColumns<'a> {
    pub fn column(self, position: usize) -> &'a Column {
        SystemColumn::at(position).map_or_else(
            || &self.columns[position],
            |it| &SYSTEM_COLUMNS[it as usize].1,
        )
    }

    /// The columns that exist, with their positions.
    fn live(self) -> impl Iterator<Item = (usize, &'a Column, &'a ColumnType)> {
        (self.columns.iter().enumerate())
            .filter_map(|(position, column)| Some((position, column, column.column_type.as_ref()?)))
    }

    /// The position of the column with exactly this name. A partition's can differ from its parent's.
    pub fn position_of(self, name: &str) -> Result<usize, Error> {
        let system = std::iter::once(())
            .flat_map(|()| SYSTEM_COLUMNS.iter())
            .map(|(it, column)| (it.position(), column));
        let mut all = self
            .live()
            .map(|(position, column, _)| (position, column))
            .chain(system);
        match all.find(|(_, column)| names::matches(name, &column.name)) {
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

    /// The columns in `lists`, or by default those that `COPY` would print, without those in `excluded`.
    pub fn outputs(
        self,
        lists: Option<&[String]>,
        excluded: &[String],
    ) -> Result<Vec<Output>, Error> {
        let find = |lists: &[String]| {
            let found: Result<Vec<_>, _> = lists.iter().map(|list| self.find_all(list)).collect();
            found.map(|positions| positions.concat())
        };
        let mut positions = match lists {
            Some(lists) => find(lists)?,
            None => (self
                .live()
                .filter(|(_, column, _)| column.generation == Generation::Plain))
            .map(|(position, ..)| position)
            .collect(),
        };
        let excluded = find(excluded)?;
        positions.retain(|position| !excluded.contains(position));

        let encoding = &self.table.transaction.catalog().database().encoding;
        let (mut outputs, mut problems) = (Vec::new(), Vec::new());
        for position in positions {
            let column = self.column(position);
            match printed_as(column, encoding) {
                Ok(value_type) => outputs.push(Output {
                    name: column.name.clone(),
                    value_type: value_type.clone(),
                    type_modifier: column.type_modifier,
                }),
                Err(problem) => {
                    problems.push(format!("column {} {problem}", self.quoted(position)))
                }
            }
        }
        if problems.is_empty() {
            return Ok(outputs);
        }
        let them = if problems.len() == 1 { "it" } else { "them" };
        let reason = format!("{}; leave {them} out of the columns", problems.join("; "));
        Err(self
            .table
            .refusal(reason)
            .with_remedy(Remedy::LeaveOutColumn))
    }

    /// A condition as a key, with its value in the column's stored form.
    pub fn key(self, condition: &Condition) -> Result<ScanKey, Error> {
        if let Predicate::AnyOf(all) = &condition.predicate {
            let keys = all
                .iter()
                .map(|it| self.key(it))
                .collect::<Result<_, _>>()?;
            return Ok(ScanKey {
                column: 0,
                test: Test::AnyOf(keys),
            });
        }
        let column = self.position_of(&names::one_column(&condition.column)?)?;
        let test: Test = match &condition.predicate {
            Predicate::AnyOf(_) => unreachable!("it has no column"),
            Predicate::In(values) => {
                let constants = values
                    .iter()
                    .map(|it| self.constant(column, Operator::Compare(Comparison::Equal), it));
                let mut constants = constants.collect::<Result<Vec<_>, _>>()?;
                if constants
                    .first()
                    .is_some_and(|it| it.value_type.has_order())
                {
                    constants.sort_by(|left, right| {
                        right.compared_with(&left.datum).unwrap_or(Ordering::Equal)
                    });
                }
                Test::In(constants)
            }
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
        let column: &Column = self.column(position);
        if column.generation == Generation::Virtual {
            self.readable_type(position)?;
        }
        if let Some(ColumnType {
            name,
            is_composite: true,
            ..
        }) = &column.column_type
        {
            let problem =
                format!("has the composite type {name}, for which a server tests each field");
            return Err(self.refusal(position, &problem, FILTER_ELSEWHERE));
        }
        Ok(test)
    }

    fn constant(
        self,
        position: usize,
        operator: Operator,
        value: &Literal,
    ) -> Result<Constant, Error> {
        let value_type: &Type = self.readable_type(position)?;
        let refuse = |problem: String, remedy: &str| Err(self.refusal(position, &problem, remedy));
        let needs_order: bool =
            matches!(operator, Operator::Compare(comparison) if comparison.needs_order());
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
        let order = match self.column(position).collation.as_deref() {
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
        let encoded = match (!encoding.is_utf8())
            .then(|| value.encoded(&|text| encoding.encode(text)))
        {
            None => value,
            Some(Ok(encoded)) => &{ encoded },
            Some(Err(text)) => {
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

    fn readable_type(self, position: usize) -> Result<&'a Type, Error> {
        stored_as(self.column(position))
            .map_err(|problem| self.refusal(position, &problem, FILTER_ELSEWHERE))
    }

    pub fn quoted(self, position: usize) -> String {
        self.table
            .version()
            .quote_identifier(&self.column(position).name)
    }

    fn refusal(self, position: usize, problem: &str, remedy: &str) -> Error {
        self.table.refusal(format!(
            "column {} {problem}; {remedy}",
            self.quoted(position)
        ))
    }
}

fn stored_as(column: &Column) -> Result<&Type, String> {
    match &column.column_type {
        _ if column.generation == Generation::Virtual => {
            Err("is a virtual generated column, and so is not in the files".to_owned())
        }
        Some(ColumnType {
            decoded_as: Some(value_type),
            ..
        }) => Ok(value_type),
        Some(ColumnType { name, .. }) => Err(format!("has type {name}, which cannot be decoded")),
        None => Err("was dropped".to_owned()),
    }
}

/// The type that a scan returns a column as, or else the end of a sentence on why it cannot.
pub fn printed_as<'a>(column: &'a Column, encoding: &Encoding) -> Result<&'a Type, String> {
    match stored_as(column)? {
        found if !encoding.is_convertible() && holds_text(found) => Err(format!(
            "is in the encoding {encoding}, which cannot be converted"
        )),
        found => Ok(found),
    }
}

/// Whether a type's text form can hold more than ASCII.
fn holds_text(value_type: &Type) -> bool {
    match value_type {
        Type::Array(element) => holds_text(element),
        other => other.holds_text() || matches!(other, Type::Enum(_)),
    }
}

/// The keys on single columns within `keys`.
pub(super) fn leaves(keys: &[ScanKey]) -> impl Iterator<Item = &ScanKey> {
    keys.iter().flat_map(|key| match &key.test {
        Test::AnyOf(alternatives) => alternatives,
        _ => std::slice::from_ref(key),
    })
}
