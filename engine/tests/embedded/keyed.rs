//! Changes by key, savepoints, column changes and backups, against a map in memory. `SEEDS` runs that many cases.

use std::collections::BTreeMap;

use engine::{
    Comparison, Condition, Database, Error, Query, ReadTransaction, Record, WriteTransaction,
};
use fastrand::Rng;

use crate::{options, scratch};

const IDS: i64 = 400;
const CODES: i32 = 900;

#[derive(Clone, Debug, PartialEq, Record)]
struct Part {
    id: i64,
    code: Option<i32>,
    stock: i32,
    note: String,
}

#[derive(Clone, Debug, Default)]
struct Model {
    /// Each with its value in the extra column.
    parts: BTreeMap<i64, (Part, i32)>,
    /// That column's name and default, while it exists.
    extra: Option<(String, i32)>,
}

impl Model {
    fn refuses(&self, old_id: i64, new: &Part) -> bool {
        let mut others = self.parts.values().filter(|it| it.0.id != old_id);
        others
            .any(|(other, _)| other.id == new.id || (new.code.is_some() && other.code == new.code))
    }

    fn put(&mut self, old_id: i64, new: Part) {
        let extra = self
            .parts
            .remove(&old_id)
            .map(|it| it.1)
            .or(self.extra.as_ref().map(|it| it.1));
        self.parts.insert(new.id, (new, extra.unwrap_or(0)));
    }

    #[track_caller]
    fn assert_in(&self, snapshot: &ReadTransaction<'_>) {
        let mut parts: Vec<_> = self.parts.values().map(|it| it.0.clone()).collect();
        let select = |query: Query| snapshot.select::<Part>("parts", &query).unwrap();
        assert!(select(Query::new().order_by("id")) == parts);
        assert_eq!(select(Query::new()).len(), parts.len());
        for id in (0..IDS).step_by(7) {
            assert_eq!(
                snapshot.get("parts", &[&id]).unwrap(),
                self.parts.get(&id).map(|it| it.0.clone())
            );
        }
        parts.retain(|it| it.code.is_some());
        parts.sort_by_key(|it| it.code);
        assert!(
            select(
                Query::new()
                    .filter(Condition::is_not_null("code"))
                    .order_by("code")
            ) == parts
        );
        if let Some((name, _)) = &self.extra {
            let found: Vec<(i32,)> = snapshot
                .select("parts", &Query::new().columns([name]).order_by("id"))
                .unwrap();
            assert!(found.into_iter().eq(self.parts.values().map(|it| (it.1,))));
        }
    }
}

fn random_part(id: i64, random: &mut Rng) -> Part {
    let length = if random.u8(..40) == 0 {
        5000
    } else {
        random.usize(..200)
    };
    Part {
        id,
        code: Some(random.i32(0..CODES)).filter(|it| it % 5 > 0),
        stock: random.i32(0..100),
        note: (0..length).map(|_| random.alphanumeric()).collect(),
    }
}

/// Says whether the call was accepted, which the model has foretold.
#[track_caller]
fn is_accepted<T: std::fmt::Debug>(result: Result<T, Error>, is_refused: bool) -> bool {
    match result {
        Err(Error::DuplicateKey { .. }) if is_refused => false,
        Ok(_) if !is_refused => true,
        other => panic!("{other:?}, where the model refuses: {is_refused}"),
    }
}

fn change_row(transaction: &WriteTransaction<'_>, model: &mut Model, random: &mut Rng) {
    // A few rows change again and again.
    let id = if random.bool() {
        random.i64(0..4)
    } else {
        random.i64(0..IDS)
    };
    let (table, mut new) = (transaction.table("parts").unwrap(), random_part(id, random));
    let old = model.parts.get(&id).map(|it| it.0.clone());
    assert_eq!(table.get(&[&id]).unwrap(), old);
    match (random.u8(..7), old) {
        (0, _) => {
            if is_accepted(table.add(&new), model.refuses(-1, &new)) {
                model.put(id, new);
            }
        }
        (1, _) => assert_eq!(
            table.remove(&[&id]).unwrap(),
            model.parts.remove(&id).is_some()
        ),
        (2, Some(old)) => {
            new = Part {
                id: random.i64(0..IDS),
                code: new.code,
                ..old
            };
            if is_accepted(
                table.set(&[&id], &[("id", &new.id), ("code", &new.code)]),
                model.refuses(id, &new),
            ) {
                model.put(id, new);
            }
        }
        (3, Some(old)) => {
            let query = Query::new().filter(Condition::equal("id", id));
            let changed = table.update_with(&query, |old, new| {
                new.set("stock", old.get::<i32>("stock")? + 1)
            });
            assert_eq!(changed.unwrap(), 1);
            model.put(
                id,
                Part {
                    stock: old.stock + 1,
                    ..old
                },
            );
        }
        (4, old) if model.extra.is_some() => {
            let name = &model.extra.as_ref().unwrap().0;
            assert_eq!(
                table.set(&[&id], &[(name, &new.stock)]).unwrap(),
                old.is_some()
            );
            model.parts.entry(id).and_modify(|it| it.1 = new.stock);
        }
        _ => {
            if is_accepted(table.upsert(&new), model.refuses(id, &new)) {
                model.put(id, new);
            }
        }
    }
}

/// Moves many codes at once. They need to differ only when all have moved.
fn shift_codes(transaction: &WriteTransaction<'_>, model: &mut Model, random: &mut Rng) {
    let (from, mut after) = (random.i32(0..CODES), model.clone());
    let query = Query::new().filter(Condition::compare("code", Comparison::GreaterOrEqual, from));
    let step = [-1, 1][random.usize(..2)];
    after
        .parts
        .values_mut()
        .filter(|it| it.0.code >= Some(from))
        .for_each(|it| it.0.code = it.0.code.map(|code| code + step));
    let result = transaction
        .table("parts")
        .unwrap()
        .update_with(&query, |old, new| {
            new.set("code", old.get::<i32>("code")? + step)
        });
    if is_accepted(
        result,
        after.parts.values().any(|it| after.refuses(it.0.id, &it.0)),
    ) {
        *model = after;
    }
}

fn change_columns(transaction: &WriteTransaction<'_>, model: &mut Model, random: &mut Rng) {
    let (name, default) = (format!("extra_{}", random.u32(..)), random.i32(0..100));
    model.extra = match model.extra.take() {
        None => {
            transaction
                .add_column("parts", &format!("{name} int4 not null default {default}"))
                .unwrap();
            model.parts.values_mut().for_each(|it| it.1 = default);
            Some((name, default))
        }
        Some((old, default)) if random.bool() => transaction
            .rename_column("parts", &old, &name)
            .map(|()| Some((name, default)))
            .unwrap(),
        Some((old, _)) => transaction
            .drop_column("parts", &old)
            .map(|()| None)
            .unwrap(),
    };
}

fn change(transaction: &WriteTransaction<'_>, model: &mut Model, depth: u8, random: &mut Rng) {
    for _ in 0..random.u8(1..40) {
        match random.u8(..100) {
            0 => change_columns(transaction, model, random),
            1 => shift_codes(transaction, model, random),
            2 if depth < 3 => {
                let (snapshot, before) = (transaction.snapshot().unwrap(), model.clone());
                change(transaction, model, depth + 1, random);
                before.assert_in(&snapshot);
            }
            3..7 if depth < 3 => {
                let (savepoint, mut inner) = (transaction.savepoint().unwrap(), model.clone());
                change(transaction, &mut inner, depth + 1, random);
                if random.bool() {
                    savepoint.rollback().unwrap();
                } else {
                    savepoint.release();
                    *model = inner;
                }
            }
            _ => change_row(transaction, model, random),
        }
    }
}

fn run(seed: u64) {
    println!("SEED={seed}");
    let (folder, random, mut committed) = (scratch(), &mut Rng::with_seed(seed), Model::default());
    let database = Database::create(folder.path(), options(64)).unwrap();
    let transaction = database.begin_write().unwrap();
    let columns = "id int8 primary key, code int4, stock int4 not null, note text not null, unique (code desc)";
    transaction.create_table("parts", columns).unwrap();
    transaction.commit().unwrap();
    drop(database);

    for _ in 0..4 {
        let database = Database::open(folder.path(), options([16, 64][random.usize(..2)])).unwrap();
        let mut old = (database.begin_read(), committed.clone());
        for _ in 0..40 {
            let (transaction, mut model) = (database.begin_write().unwrap(), committed.clone());
            change(&transaction, &mut model, 0, random);
            if random.u8(..20) == 0 {
                let copy = scratch();
                database.backup(copy.path()).unwrap();
                committed.assert_in(
                    &Database::open(copy.path(), options(64))
                        .unwrap()
                        .begin_read(),
                );
            }
            if random.u8(..5) > 0 {
                transaction.commit().unwrap();
                committed = model;
            }
            if random.u8(..4) == 0 {
                old.1.assert_in(&old.0);
                old = (database.begin_read(), committed.clone());
            }
        }
        committed.assert_in(&database.begin_read());
    }
}

#[test]
fn changes_by_key_match_their_model() {
    (0..std::env::var("SEEDS").map_or(6, |it| it.parse().unwrap())).for_each(run);
}
