//! The table that the random tests change, and its twin in memory.

use std::collections::BTreeMap;

use engine::value::ToValue;
use engine::{Error, FromRow, NewIndex, NewTable, Query, ReadTransaction, Row, WriteTransaction};
use fastrand::Rng;

use crate::those;

pub const GROUPS: i32 = 12;

pub const INDEXES: [&str; 6] = [
    "by_id",
    "by_group_label",
    "hashed",
    "bloomed",
    "by_tags",
    "hashed_body",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub id: i32,
    pub group: Option<i32>,
    pub label: String,
    pub tags: Option<Vec<i32>>,
    pub body: Option<String>,
    /// No index is on it, so its updates can be HOT.
    pub counter: i64,
}

pub type Items = BTreeMap<i32, Item>;

impl FromRow for Item {
    fn from_row(row: &Row<'_>) -> Result<Self, Error> {
        let (id, group, label, tags, body, counter) = FromRow::from_row(row)?;
        Ok(Self {
            id,
            group,
            label,
            tags,
            body,
            counter,
        })
    }
}

impl Item {
    pub fn random(id: i32, random: &mut Rng) -> Self {
        let letters = |count: usize, random: &mut Rng| {
            (0..count)
                .map(|_| random.alphanumeric())
                .collect::<String>()
        };
        let label_length = [1, 3, 40, 600][random.usize(..4)];
        Self {
            id,
            group: (random.u8(..20) > 0).then(|| random.i32(..GROUPS).rem_euclid(GROUPS)),
            label: letters(label_length, random),
            tags: (random.u8(..20) > 0)
                .then(|| (0..random.u8(..5)).map(|_| random.i32(0..40)).collect()),
            body: match random.u8(..40) {
                0 => Some(letters(random.usize(2000..9000), random)),
                1 => Some(letters(700, random).repeat(random.usize(3..300))),
                2 => Some(letters(5, random).repeat(1000)),
                3..20 => Some(letters(20, random)),
                _ => None,
            },
            counter: 0,
        }
    }

    pub fn values(&self) -> [&dyn ToValue; 6] {
        [
            &self.id,
            &self.group,
            &self.label,
            &self.tags,
            &self.body,
            &self.counter,
        ]
    }
}

pub fn create_items(transaction: &WriteTransaction<'_>, fillfactor: u8) {
    let columns = "id int4, \"group\" int4, label text, tags int4[], body text, counter int8";
    transaction
        .create_table("items", NewTable::new(columns).fillfactor(fillfactor))
        .unwrap();
    INDEXES
        .iter()
        .for_each(|name| create_index(transaction, name));
}

pub fn create_index(transaction: &WriteTransaction<'_>, name: &str) {
    let index = match name {
        "by_id" => NewIndex::btree("id").unique(),
        "by_group_label" => NewIndex::btree("group, label"),
        "hashed" => NewIndex::hash("group"),
        "bloomed" => NewIndex::bloom("label, group"),
        "by_tags" => NewIndex::gin("tags"),
        _ => NewIndex::hash("body"),
    };
    transaction.create_index(name, "items", index).unwrap();
}

pub type Filter = Box<dyn Fn(&Item) -> bool>;

/// A query through one of the indexes or none, and what it means.
pub fn random_query(items: &Items, ids: i32, random: &mut Rng) -> (Query, Filter) {
    let (group, tag, low) = (random.i32(0..GROUPS), random.i32(0..40), random.i32(0..ids));
    let range = low..low + random.i32(1..ids / 4);
    let in_range =
        those(&format!("id >= {low}")).filter(format!("id < {}", range.end).parse().unwrap());
    let in_group = those(&format!("group = {group}"));
    let body = items
        .range(low..)
        .find_map(|(_, item)| item.body.clone())
        .unwrap_or("none".to_owned());
    let has_group: Filter = Box::new(move |item| item.group == Some(group));
    match random.u8(..9) {
        0 => (in_range, Box::new(move |item| range.contains(&item.id))),
        1 => (
            in_range.index("by_id"),
            Box::new(move |item| range.contains(&item.id)),
        ),
        2 => (
            in_range.index("by_id").backward(),
            Box::new(move |item| range.contains(&item.id)),
        ),
        3 => (in_group.index("by_group_label"), has_group),
        4 => (in_group.bitmap("by_group_label"), has_group),
        5 => (in_group.index("hashed"), has_group),
        6 => (in_group.index("bloomed"), has_group),
        7 => (
            those(&format!("tags @> {{{tag}}}")).index("by_tags"),
            Box::new(move |item| item.tags.as_ref().is_some_and(|tags| tags.contains(&tag))),
        ),
        _ => (
            those(&format!("body = '{body}'")).index("hashed_body"),
            Box::new(move |item| item.body.as_ref() == Some(&body)),
        ),
    }
}

#[track_caller]
pub fn assert_same(mut found: Vec<Item>, items: &Items, filter: impl Fn(&Item) -> bool) {
    found.sort_by_key(|item| item.id);
    let expected: Vec<&Item> = items.values().filter(|item| filter(item)).collect();
    let found_ids: Vec<i32> = found.iter().map(|item| item.id).collect();
    assert_eq!(
        found_ids,
        expected.iter().map(|item| item.id).collect::<Vec<_>>()
    );
    assert!(
        found.iter().eq(expected),
        "the right rows have wrong values"
    );
}

/// Compares the whole table, and `queries` random searches.
pub fn verify(
    snapshot: &ReadTransaction<'_>,
    items: &Items,
    ids: i32,
    queries: usize,
    random: &mut Rng,
) {
    assert_same(
        snapshot.select("items", &Query::new()).unwrap(),
        items,
        |_| true,
    );
    for _ in 0..queries {
        let (query, filter) = random_query(items, ids, random);
        assert_same(snapshot.select("items", &query).unwrap(), items, filter);
    }
}

/// Makes one random change to the table and to its twin. Those that would duplicate a key must fail.
pub fn change(transaction: &WriteTransaction<'_>, items: &mut Items, ids: i32, random: &mut Rng) {
    let table = transaction.table("items").unwrap();
    let (query, filter) = random_query(items, ids, random);
    let matching = items.values().filter(|item| filter(item)).count() as u64;
    let new = Item::random(random.i32(0..ids), random);
    let mut update = |values: &[(&str, &dyn ToValue)], apply: &dyn Fn(&mut Item)| {
        assert_eq!(table.update(&query, values).unwrap(), matching);
        items
            .values_mut()
            .filter(|item| filter(item))
            .for_each(apply);
    };
    match random.u8(..16) {
        0..3 => {
            let counter = random.i64(..);
            update(&[("counter", &counter)], &|item| item.counter = counter);
        }
        3 => update(&[("group", &new.group), ("tags", &new.tags)], &|item| {
            (item.group, item.tags) = (new.group, new.tags.clone());
        }),
        4 if matching < 50 => update(&[("body", &new.body)], &|item| item.body = new.body.clone()),
        5 if matching > 1 => {
            let error = table.update(&query, &[("id", &new.id)]).unwrap_err();
            assert!(matches!(error, Error::DuplicateKey { .. }), "{error}");
        }
        6..9 => {
            assert_eq!(table.delete(&query).unwrap(), matching);
            items.retain(|_, item| !filter(item));
        }
        9..12 => {
            let fresh = (new.id..ids)
                .filter(|id| !items.contains_key(id))
                .take(random.usize(..400));
            let fresh: Vec<Item> = fresh.map(|id| Item::random(id, random)).collect();
            let (mut loader, mut batch) = (table.loader().unwrap(), table.batch());
            fresh
                .iter()
                .for_each(|item| batch.push(item.values()).unwrap());
            loader.append(&batch).unwrap();
            match random.u8(..8) {
                0 => drop(loader),
                1 if !fresh.is_empty() => {
                    assert_eq!(loader.append(&batch).unwrap_err().row(), Some(0))
                }
                _ => {
                    assert_eq!(loader.finish().unwrap(), fresh.len() as u64);
                    items.extend(fresh.into_iter().map(|item| (item.id, item)));
                }
            }
        }
        _ => {
            for _ in 0..random.u8(..30) {
                let item = Item::random(random.i32(0..ids), random);
                match table.insert(&item.values()) {
                    Ok(()) => assert!(items.insert(item.id, item).is_none()),
                    Err(Error::DuplicateKey { .. }) => assert!(items.contains_key(&item.id)),
                    Err(error) => panic!("{error}"),
                }
            }
        }
    }
}
