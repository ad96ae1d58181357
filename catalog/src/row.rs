//! A row of any system catalog, by the names of its columns.

use std::ops::Range;
use std::sync::Arc;

use types::{Oid, Type, array_elements};

use crate::{Encoding, Node};

/// Some columns of a row of a system catalog. One that is NULL, or that this version lacks, reads as zero or as empty.
#[derive(Clone, Debug)]
pub struct CatalogRow {
    shared: Arc<(Vec<String>, Encoding)>,
    places: Vec<Option<Range<usize>>>,
    bytes: Vec<u8>,
}

impl CatalogRow {
    /// One that has yet to be [filled](Self::fill).
    pub fn new(names: &[&str], encoding: Encoding) -> Self {
        let names = names.iter().map(|&name| name.to_owned()).collect();
        Self {
            shared: Arc::new((names, encoding)),
            places: Vec::new(),
            bytes: Vec::new(),
        }
    }

    /// Gives it a datum for each of its names.
    pub fn fill<'a>(&mut self, datums: impl Iterator<Item = Option<&'a [u8]>>) {
        self.bytes.clear();
        self.places.clear();
        self.places.extend(datums.map(|datum| {
            let start = self.bytes.len();
            self.bytes.extend(datum?);
            Some(start..self.bytes.len())
        }));
    }

    /// A column's datum.
    ///
    /// # Panics
    ///
    /// If the column was not asked for.
    pub fn datum(&self, name: &str) -> Option<&[u8]> {
        let position = self.shared.0.iter().position(|known| known == name);
        self.places[position.unwrap_or_else(|| panic!("{name} was not asked for"))]
            .clone()
            .map(|place| &self.bytes[place])
    }

    /// An integer of any width.
    pub fn number(&self, name: &str) -> i64 {
        self.datum(name).map_or(0, number_of)
    }

    /// An OID.
    pub fn oid(&self, name: &str) -> Oid {
        Oid(self.number(name) as u32)
    }

    /// A `boolean`.
    pub fn is(&self, name: &str) -> bool {
        self.number(name) != 0
    }

    /// A `"char"`.
    pub fn letter(&self, name: &str) -> char {
        char::from(self.number(name) as u8)
    }

    /// A `name` or a `text`.
    pub fn text(&self, name: &str) -> String {
        self.decode(self.datum(name).unwrap_or_default())
    }

    /// An array or vector whose elements are of `element_type`, which is an integer or `oid`.
    pub fn numbers(&self, name: &str, element_type: &Type) -> Vec<i64> {
        self.elements(name, element_type).map(number_of).collect()
    }

    /// An array or vector of OIDs.
    pub fn oids(&self, name: &str) -> Vec<Oid> {
        self.elements(name, &Type::Oid)
            .map(|it| Oid(number_of(it) as u32))
            .collect()
    }

    /// An array of `text`.
    pub fn texts(&self, name: &str) -> Vec<String> {
        self.elements(name, &Type::Text)
            .map(|text| self.decode(text))
            .collect()
    }

    /// A `pg_node_tree`. One that is malformed is a node of no known kind.
    pub fn node(&self, name: &str) -> Option<Node> {
        self.datum(name)
            .map(|text| Node::parse(&self.decode(text)).unwrap_or_default())
    }

    fn elements(&self, name: &str, element_type: &Type) -> impl Iterator<Item = &[u8]> {
        let elements = self
            .datum(name)
            .and_then(|datum| array_elements(datum, element_type.layout()).ok());
        elements.into_iter().flatten().flatten().flatten()
    }

    fn decode(&self, text: &[u8]) -> String {
        self.shared
            .1
            .decode_name(text.split(|&byte| byte == 0).next().unwrap_or_default())
    }
}

fn number_of(datum: &[u8]) -> i64 {
    let sign = datum.last().map_or(0, |&high| -i64::from(high >> 7));
    datum
        .iter()
        .rfold(sign, |number, &byte| number << 8 | i64::from(byte))
}
