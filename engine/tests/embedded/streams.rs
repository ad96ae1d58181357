//! Scans read ahead.

use engine::{Database, NewIndex, ReadMode, ReadModes};

use crate::{create, options, scratch, those};

#[test]
fn a_long_index_scan_reads_its_leaves_ahead_and_no_others() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction
        .create_table("t", "key text, kind int4")
        .unwrap();
    (0..30_000).for_each(|key| {
        table
            .insert(&[&format!("{key:0200}"), &(key % 10_000)])
            .unwrap()
    });
    transaction
        .create_index("t_key", "t", NewIndex::btree("key, kind"))
        .unwrap();
    transaction.commit().unwrap();
    drop(database);

    // The search passes some 600 leaves under 25 parents, and finds two rows on them.
    let bound = |operator: &str, key: i32| format!("key {operator} {key:0200}");
    let stretch = those(&bound(">", 5000)).filter(bound("<", 25_000).parse().unwrap());
    let query = stretch
        .filter("kind = 7".parse().unwrap())
        .columns(["kind"])
        .index("t_key");
    for (query, reads_max) in [(query.clone(), 120), (query.backward(), 700)] {
        let [block, stream] = [ReadMode::Block, ReadMode::Stream].map(|mode| {
            let mut options = options(4096);
            options.read_modes = ReadModes::all(mode);
            let database = Database::open(folder.path(), options).unwrap();
            database.cluster().pool().take_statistics();
            assert_eq!(
                database.begin_read().select::<(i32,)>("t", &query).unwrap(),
                [(7,), (7,)]
            );
            database.cluster().pool().take_statistics()
        });
        assert!(
            block.reads > 550 && stream.reads < reads_max,
            "{block:?}\n{stream:?}"
        );
        assert!(
            (block.blocks_read + 10..block.blocks_read + 40).contains(&stream.blocks_read),
            "{block:?}\n{stream:?}"
        );
    }
}

#[test]
fn ranges_agree_with_a_model_over_pages_that_are_much_used_little_used_or_not_in_the_pool() {
    let (folder, mut random) = (scratch(), fastrand::Rng::with_seed(1));
    let mut keys = Vec::from_iter(0..6000);
    random.shuffle(&mut keys);
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = (transaction.create_table("t", "key int4 primary key, note text")).unwrap();
    (keys.iter()).for_each(|key| table.insert(&[key, &format!("{key:200}")]).unwrap());
    transaction.commit().unwrap();
    let transaction = database.begin_write().unwrap();
    let table = transaction.table("t").unwrap();
    (0..6000)
        .step_by(7)
        .for_each(|key| assert!(table.remove(&[&key]).unwrap()));
    transaction.commit().unwrap();
    drop(database);

    // The table has some 180 pages.
    for (pages, mode) in [
        (128, ReadMode::Stream),
        (128, ReadMode::Block),
        (512, ReadMode::Stream),
    ] {
        let mut options = options(pages);
        options.read_modes = ReadModes::all(mode);
        let database = Database::open(folder.path(), options).unwrap();
        for _ in 0..100 {
            let (start, length) = (random.i32(0..5000), 1 << random.u8(..10));
            let query = those(&format!("key >= {start}"))
                .filter(format!("key < {}", start + length).parse().unwrap())
                .index("t_pkey");
            let expected = (start..start + length).filter(|key| key % 7 != 0);
            assert_eq!(
                database
                    .begin_read()
                    .select::<(i32, String)>("t", &query)
                    .unwrap(),
                Vec::from_iter(expected.map(|key| (key, format!("{key:200}"))))
            );
        }
    }
}
