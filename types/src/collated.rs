//! Text in a collation's order, and the text within other values.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::sync::Arc;

use crate::bytes::{until_nul, without_padding};
use crate::{Form, MalformedValue, Printed, Type, Value};

/// An order of text.
pub trait Collate: Debug + Send + Sync {
    /// Compares two strings in the database's encoding.
    fn compare(&self, left: &[u8], right: &[u8]) -> Ordering;
}

/// A type of text with an order other than that of its bytes. See [`Type::collated`].
#[derive(Debug)]
pub struct Collated {
    pub(crate) base: Type,
    order: Arc<dyn Collate>,
}

impl PartialEq for Collated {
    fn eq(&self, other: &Self) -> bool {
        self.base == other.base && Arc::ptr_eq(&self.order, &other.order)
    }
}

impl Eq for Collated {}

impl Collated {
    pub(crate) fn compare(&self, left: &[u8], right: &[u8]) -> Ordering {
        let [left, right] = [left, right].map(|text| match self.base {
            Type::Bpchar => without_padding(text),
            Type::Name => until_nul(text),
            _ => text,
        });
        self.order.compare(left, right)
    }
}

impl Type {
    /// The same type, in which text and arrays of text [compare](Self::compare) in `order`.
    #[must_use]
    pub fn collated(&self, order: Arc<dyn Collate>) -> Type {
        match self {
            Type::Array(element) => Type::Array(Box::new(element.collated(order))),
            Type::Collated(other) => other.base.collated(order),
            base if base.is_text() => Type::Collated(Arc::new(Collated {
                base: base.clone(),
                order,
            })),
            other => other.clone(),
        }
    }

    /// Whether its values can have text in the database's encoding.
    pub fn holds_text(&self) -> bool {
        match self {
            Type::Array(element) => element.holds_text(),
            Type::Json | Type::Jsonb => true,
            Type::Printed(printed) => matches!(printed.form, Form::Text),
            other => other.is_text(),
        }
    }

    /// Whether all the text in a datum passes `test`.
    #[inline]
    pub fn all_text(
        &self,
        datum: &[u8],
        test: &impl Fn(&[u8]) -> bool,
    ) -> Result<bool, MalformedValue> {
        match self {
            Type::Text | Type::Varchar | Type::Bpchar | Type::Json => Ok(test(datum)),
            _ => self.all_inner_text(datum, test),
        }
    }

    fn all_inner_text(
        &self,
        datum: &[u8],
        test: &impl Fn(&[u8]) -> bool,
    ) -> Result<bool, MalformedValue> {
        match self.decode(datum)? {
            Value::Text(text)
            | Value::Printed(
                Printed {
                    form: Form::Text, ..
                },
                text,
            ) => Ok(test(text)),
            Value::Jsonb(document) => document.all_text(test),
            Value::Array(array) => array.elements().try_fold(true, |passes, element| {
                Ok(passes
                    && element?.map_or(Ok(true), |it| array.element_type().all_text(it, test))?)
            }),
            _ => Ok(true),
        }
    }
}
