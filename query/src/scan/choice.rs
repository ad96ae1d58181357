//! The rules by which a query that names no index gets one. They look at the conditions alone, not at the data.

use access_common::{Comparison, ScanKey, Test};
use catalog::{AccessMethod, IndexDefinition};

use crate::Relation;

pub(super) type Candidate<'db, 'a> = (Relation<'db>, &'a IndexDefinition);

/// How well an index narrows a search. Fields compare in order, and more is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    has_one_row: bool,
    equalities: usize,
    /// A range on the next column, or elements of an array.
    has_more: bool,
}

fn has_test(keys: &[ScanKey], column: Option<usize>, accepts: impl Fn(&Test) -> bool) -> bool {
    keys.iter()
        .any(|key| Some(key.column) == column && accepts(&key.test))
}

fn is_fixed(keys: &[ScanKey], column: Option<usize>) -> bool {
    has_test(keys, column, |test| test.required_value().is_some())
}

fn fit((index, definition): Candidate<'_, '_>, keys: &[ScanKey]) -> Fit {
    let columns = || definition.keys.iter().map(|key| key.table_column);
    let equalities = columns()
        .take_while(|&column| is_fixed(keys, column))
        .count();
    let is_range = |test: &Test| {
        matches!(test, Test::Compare(comparison, _) if comparison.needs_order())
            || *test == Test::IsNull
    };
    let is_of_elements = |test: &Test| matches!(test, Test::Contains(_) | Test::Overlaps(_));
    match index.access_method() {
        Some(AccessMethod::Btree) => Fit {
            has_one_row: definition.is_unique && equalities == definition.keys.len(),
            equalities,
            has_more: has_test(keys, columns().nth(equalities).flatten(), is_range),
        },
        Some(AccessMethod::Hash) => Fit {
            equalities,
            ..Fit::default()
        },
        Some(AccessMethod::Gin) => Fit {
            has_more: columns().any(|it| has_test(keys, it, is_of_elements)),
            ..Fit::default()
        },
        // A bloom index is read whole.
        _ => Fit::default(),
    }
}

/// The index that fits best, or the oldest of those, unless none helps.
pub(super) fn best<'db, 'a>(
    candidates: &[Candidate<'db, 'a>],
    keys: &[ScanKey],
) -> Option<Candidate<'db, 'a>> {
    candidates
        .iter()
        .copied()
        .rev()
        .max_by_key(|&it| fit(it, keys))
        .filter(|&it| fit(it, keys) > Fit::default())
}

/// For the first `IN` or `OR` whose every alternative has an index: those, each with the keys for it.
pub(super) fn union<'db, 'a>(
    candidates: &[Candidate<'db, 'a>],
    keys: &[ScanKey],
) -> Option<Vec<(Candidate<'db, 'a>, Vec<ScanKey>)>> {
    let is_plain = |key: &&ScanKey| !matches!(key.test, Test::In(_) | Test::AnyOf(_));
    keys.iter().filter(|key| !is_plain(key)).find_map(|key| {
        let search = |alternative| {
            let own: Vec<_> = keys
                .iter()
                .filter(is_plain)
                .cloned()
                .chain([alternative])
                .collect();
            // It must add to what the other conditions give.
            let chosen = best(candidates, &own).filter(|&it| {
                candidates
                    .iter()
                    .all(|&other| fit(it, &own) > fit(other, keys))
            })?;
            Some((chosen, own))
        };
        alternatives(key).into_iter().map(search).collect()
    })
}

fn alternatives(key: &ScanKey) -> Vec<ScanKey> {
    let equal = |constant| ScanKey {
        column: key.column,
        test: Test::Compare(Comparison::Equal, constant),
    };
    match &key.test {
        Test::In(constants) => constants.iter().cloned().map(equal).collect(),
        Test::AnyOf(all) => all.iter().flat_map(alternatives).collect(),
        _ => vec![key.clone()],
    }
}

/// The best B-tree that returns the rows in `order`, and whether it must be read backward for that. Each column of
/// `order` comes with whether it descends.
pub(super) fn ordered<'db, 'a>(
    candidates: &[Candidate<'db, 'a>],
    keys: &[ScanKey],
    order: &[(usize, bool)],
) -> Option<(Candidate<'db, 'a>, bool)> {
    let wanted: Vec<_> = order
        .iter()
        .filter(|it| !is_fixed(keys, Some(it.0)))
        .collect();
    let direction = |(index, definition): Candidate<'_, '_>| {
        let own = || {
            definition
                .keys
                .iter()
                .filter(|key| !is_fixed(keys, key.table_column))
        };
        let gives = |is_backward: &bool| {
            own().count() >= wanted.len()
                && own().zip(&wanted).all(|(key, it)| {
                    key.table_column == Some(it.0) && key.column.descending ^ is_backward == it.1
                })
        };
        [false, true]
            .into_iter()
            .find(gives)
            .filter(|_| index.access_method() == Some(&AccessMethod::Btree))
    };
    candidates
        .iter()
        .rev()
        .filter_map(|&it| Some((it, direction(it)?)))
        .max_by_key(|&(it, _)| fit(it, keys))
}
