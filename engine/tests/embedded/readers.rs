//! Readers beside the writer: on other threads, and idle on its own.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use engine::{Database, FromRow, Query, Vacuum};
use fastrand::Rng;

use crate::items::{Item, Items, assert_same, change, create_items, verify};
use crate::{create, options, relation_files, scratch, those};

const IDS: i32 = 4000;

fn fill(database: &Database, random: &mut Rng) -> Items {
    let transaction = database.begin_write().unwrap();
    create_items(&transaction, 90);
    let items: Items = (0..IDS)
        .step_by(2)
        .map(|id| (id, Item::random(id, random)))
        .collect();
    let table = transaction.table("items").unwrap();
    items
        .values()
        .for_each(|item| table.insert(&item.values()).unwrap());
    transaction
        .create_table("version", "number int8")
        .unwrap()
        .insert(&[&0])
        .unwrap();
    transaction.commit().unwrap();
    items
}

/// Tells the readers to stop, even if the writer panics.
struct Finish<'a>(&'a AtomicBool);

impl Drop for Finish<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn reader_threads_see_exactly_one_version_while_the_writer_splits_and_vacuums() {
    let (folder, random) = (
        scratch(),
        &mut Rng::with_seed(std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap())),
    );
    let database = Database::create(folder.path(), options(96)).unwrap();
    let mut items = fill(&database, random);
    let versions = Mutex::new(vec![std::sync::Arc::new(items.clone())]);
    let (is_done, checks) = (AtomicBool::new(false), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        for mut random in [random.fork(), random.fork(), random.fork()] {
            let (database, versions, is_done, checks) = (&database, &versions, &is_done, &checks);
            scope.spawn(move || {
                let _finish = Finish(is_done);
                while !is_done.load(Ordering::Relaxed) {
                    let snapshot = database.begin_read();
                    let [(number,)] =
                        snapshot.select::<(i64,)>("version", &Query::new()).unwrap()[..]
                    else {
                        panic!("there is not exactly one version");
                    };
                    let items = versions.lock().unwrap()[number as usize].clone();
                    verify(&snapshot, &items, IDS, 6, &mut random);
                    checks.fetch_add(1, Ordering::Relaxed);
                }
            });
        }

        let _finish = Finish(&is_done);
        for number in 1_i64.. {
            let transaction = database.begin_write().unwrap();
            (0..2).for_each(|_| change(&transaction, &mut items, IDS, random));
            transaction
                .table("version")
                .unwrap()
                .update(&Query::new(), &[("number", &number)])
                .unwrap();
            versions.lock().unwrap().push(items.clone().into());
            transaction.commit().unwrap();
            match number % 40 {
                0 => drop(database.vacuum(&Vacuum::new().full()).unwrap()),
                turn if turn % 3 == 0 => drop(database.vacuum(&Vacuum::new()).unwrap()),
                _ => {}
            }
            if is_done.load(Ordering::Relaxed)
                || (number >= 130 && checks.load(Ordering::Relaxed) >= 100)
            {
                break;
            }
        }
    });
}

#[test]
fn idle_cursors_on_the_writers_thread_survive_update_vacuum_full_and_drop() {
    let (folder, random) = (scratch(), &mut Rng::with_seed(2));
    let database = create(&folder);
    let items = fill(&database, random);
    type Meaning = fn(&Item) -> bool;
    let in_group: Meaning = |item| item.group == Some(3);
    let cases: [(Query, Meaning); 7] = [
        (Query::new(), |_| true),
        (Query::new().index("by_id"), |_| true),
        (Query::new().index("by_group_label").backward(), |_| true),
        (those("group = 3").bitmap("by_group_label"), in_group),
        (those("group = 3").index("hashed"), in_group),
        (those("group = 3").index("bloomed"), in_group),
        (those("tags && {1,2}").index("by_tags"), |item| {
            item.tags.iter().flatten().any(|tag| [1, 2].contains(tag))
        }),
    ];
    let (snapshot, owner) = (database.begin_read(), database.owner());
    let scans: Vec<_> = cases
        .iter()
        .map(|(query, _)| snapshot.scan("items", query).unwrap())
        .collect();
    let mut cursors: Vec<_> = scans
        .iter()
        .map(|scan| (scan.rows(&owner), Vec::new()))
        .collect();
    let mut fetch = |count: usize| {
        for (rows, found) in &mut cursors {
            found.extend(
                std::iter::from_fn(|| Some(Item::from_row(&rows.next_row().unwrap()?).unwrap()))
                    .take(count),
            );
        }
    };

    let mut changed = items.clone();
    for round in 0..12 {
        fetch(10);
        let transaction = database.begin_write().unwrap();
        (0..4).for_each(|_| change(&transaction, &mut changed, IDS, random));
        transaction.commit().unwrap();
        database
            .vacuum(&if round == 8 {
                Vacuum::new().full()
            } else {
                Vacuum::new()
            })
            .unwrap();
    }
    let transaction = database.begin_write().unwrap();
    ["items", "version"]
        .iter()
        .for_each(|table| transaction.drop_relation(table).unwrap());
    transaction.commit().unwrap();
    assert!(database.begin_read().relation("items").is_err());
    fetch(usize::MAX);
    for ((_, found), (_, filter)) in cursors.into_iter().zip(&cases) {
        assert_same(found, &items, filter);
    }

    assert!(!relation_files(folder.path()).is_empty());
    drop(scans);
    drop(snapshot);
    drop(database.begin_write().unwrap());
    assert_eq!(relation_files(folder.path()), [""; 0]);
}

#[test]
fn vacuum_keeps_what_a_snapshot_sees_and_truncates_only_when_nobody_reads() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("numbers", "number int4").unwrap();
    (0..5000).for_each(|number| table.insert(&[&number]).unwrap());
    transaction.commit().unwrap();

    let before = database.begin_read();
    let transaction = database.begin_write().unwrap();
    transaction
        .table("numbers")
        .unwrap()
        .delete(&those("number >= 100"))
        .unwrap();
    transaction.commit().unwrap();
    let vacuum = || {
        let report = database.vacuum(&Vacuum::new()).unwrap().remove(0);
        (report.removed.unwrap(), report.size_bytes / 8192)
    };
    assert_eq!(vacuum(), (0, 23));
    assert_eq!(
        before
            .scan("numbers", &Query::new())
            .unwrap()
            .count()
            .unwrap(),
        5000
    );
    drop(before);

    let after = database.begin_read();
    let scan = after.scan("numbers", &Query::new()).unwrap();
    assert_eq!(vacuum(), (4900, 23));
    assert_eq!(scan.count().unwrap(), 100);
    drop(scan);
    assert_eq!(vacuum(), (0, 1));
    assert_eq!(
        after
            .scan("numbers", &Query::new())
            .unwrap()
            .count()
            .unwrap(),
        100
    );
}
