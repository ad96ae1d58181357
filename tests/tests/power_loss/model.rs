//! What the database should hold.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use engine::value::ToValue;
use engine::{Error, FromRow, NewIndex, Query, Row};
use fastrand::Rng;

pub const COLUMNS: &str = "id int4, part int4, label text, tags text[], body text, counter int8";

pub const PARTS: i32 = 4;
pub const TAGS: usize = 60;

/// The tables, by name.
pub type Model = BTreeMap<&'static str, Table>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    pub rows: BTreeMap<i32, Rc<Item>>,
    pub indexes: BTreeSet<Index>,
}

/// Wide rows make trees split with few rows. Narrow ones come in the thousands that posting trees and
/// overflow chains take.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Width {
    Wide,
    Narrow,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub id: i32,
    pub part: i32,
    pub label: String,
    pub tags: Vec<String>,
    pub body: Option<String>,
    /// No index is on it, so its updates can be HOT.
    pub counter: i64,
}

fn letters(count: usize, random: &mut Rng) -> String {
    (0..count).map(|_| random.alphanumeric()).collect()
}

/// Half of the tags are long.
pub fn tag(number: usize) -> String {
    let length = if number < TAGS / 2 { 4 } else { 450 };
    letters(length, &mut Rng::with_seed(number as u64))
}

impl Item {
    pub fn random(id: i32, width: Width, random: &mut Rng) -> Self {
        let rarity = if width == Width::Wide { 1 } else { 60 };
        let label_length = if random.u32(..3 * rarity) == 0 {
            700
        } else {
            3
        };
        let mut tags = vec![tag(0)];
        if random.u32(..2 * rarity) == 0 {
            tags.push(tag(random.usize(1..TAGS)));
        }
        Self {
            id,
            part: random.i32(0..PARTS).min(random.i32(0..PARTS)),
            label: letters(label_length, random),
            tags,
            body: match random.u32(..40 * rarity) {
                0 => Some(letters(random.usize(2100..9000), random)),
                1 => Some(letters(2500, random).repeat(4)),
                2 => Some(letters(5, random).repeat(900)),
                _ => None,
            },
            counter: 0,
        }
    }

    pub fn values(&self) -> [&dyn ToValue; 6] {
        [
            &self.id,
            &self.part,
            &self.label,
            &self.tags,
            &self.body,
            &self.counter,
        ]
    }
}

impl FromRow for Item {
    fn from_row(row: &Row<'_>) -> Result<Self, Error> {
        let (id, part, label, tags, body, counter) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            part,
            label,
            tags,
            body,
            counter,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Index {
    UniqueId,
    PartAndLabel,
    HashedId,
    HashedPart,
    Bloom,
    Tags,
}

impl Index {
    pub const ALL: [Self; 6] = [
        Self::UniqueId,
        Self::PartAndLabel,
        Self::HashedId,
        Self::HashedPart,
        Self::Bloom,
        Self::Tags,
    ];

    pub fn name(self, table: &str) -> String {
        format!("{table}_{self:?}").to_lowercase()
    }

    pub fn definition(self) -> NewIndex {
        match self {
            Self::UniqueId => NewIndex::btree("id").unique(),
            Self::PartAndLabel => NewIndex::btree("part, label"),
            Self::HashedId => NewIndex::hash("id"),
            Self::HashedPart => NewIndex::hash("part"),
            Self::Bloom => NewIndex::bloom("part, id").signature_bits(512),
            Self::Tags => NewIndex::gin("tags"),
        }
    }
}

pub fn those(condition: &str) -> Query {
    Query::new().filter(condition.parse().unwrap())
}
