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
