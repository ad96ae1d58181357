//! What a transaction promises, and how it refuses.

use engine::{Database, Error, NewIndex, Query, Vacuum, WriteTransaction};

use crate::{create, options, relation_files, scratch, those};

fn numbers(transaction: &WriteTransaction<'_>) -> Vec<(i32,)> {
    transaction
        .snapshot()
        .unwrap()
        .select("t", &Query::new().columns(["id"]))
        .unwrap()
}

#[test]
fn a_rollback_takes_back_rows_tables_drops_and_files() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    transaction
        .create_table("t", "id int4")
        .unwrap()
        .insert(&[&1])
        .unwrap();
    transaction.commit().unwrap();

    let transaction = database.begin_write().unwrap();
    let old = transaction.table("t").unwrap();
    old.insert(&[&2]).unwrap();
    transaction.drop_relation("t").unwrap();
    assert!(old.insert(&[&3]).is_err());
    transaction
        .create_table("t", "id int4, note text")
        .unwrap()
        .insert(&[&4, &"new"])
        .unwrap();
    assert_eq!(numbers(&transaction), [(4,)]);
    drop(transaction);

    assert_eq!(numbers(&database.begin_write().unwrap()), [(1,)]);
    assert_eq!(relation_files(folder.path()), ["16384"]);
}

#[test]
fn a_scan_does_not_see_what_its_own_transaction_changes_later() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("t", "id int4").unwrap();
    transaction
        .create_index("t_id", "t", NewIndex::btree("id"))
        .unwrap();
    (0..1000).for_each(|id| table.insert(&[&id]).unwrap());

    let (snapshot, mut seen) = (transaction.snapshot().unwrap(), Vec::new());
    let scan = snapshot.scan("t", &Query::new().index("t_id")).unwrap();
    scan.for_each(|row| {
        let id: i32 = row.get(0)?;
        seen.push(id);
        table.insert(&[&(id + 1000)])?;
        table
            .delete(&those(&format!("id = {}", 999 - id)).index("t_id"))
            .map(drop)
    })
    .unwrap();
    assert!(seen.into_iter().eq(0..1000));
    assert!(
        numbers(&transaction)
            .into_iter()
            .eq((1000..2000).map(|id| (id,)))
    );
}

#[test]
fn a_refusal_names_its_cause_and_leaves_the_transaction_usable() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    let table = transaction.create_table("t", "id int4, note text").unwrap();
    transaction
        .create_index("t_id", "t", NewIndex::btree("id").unique())
        .unwrap();
    transaction
        .create_index("t_note", "t", NewIndex::btree("note"))
        .unwrap();
    table.insert(&[&1, &"same"]).unwrap();
    table.insert(&[&2, &"same"]).unwrap();
    let columns: Vec<String> = (0..1100).map(|column| format!("c{column} int8")).collect();
    let wide = transaction
        .create_table("wide", &*columns.join(","))
        .unwrap();
    let files = relation_files(folder.path());

    let index = |index| transaction.create_index("new", "t", index).unwrap_err();
    let new_table = |name, columns: &str| transaction.create_table(name, columns).unwrap_err();
    let long = "x".repeat(3000);
    for (error, expected) in [
        (
            table.insert(&[&1, &"other"]).unwrap_err(),
            "public.t_id: duplicate key (id)=(1)",
        ),
        (
            table.insert(&[&3, &long]).unwrap_err(),
            "public.t_note: too large",
        ),
        (
            table.insert(&[&"three", &""]).unwrap_err(),
            "column id: cannot read \"three\"",
        ),
        (
            table.insert(&[&(1_i64 << 40), &""]).unwrap_err(),
            "no exact equivalent",
        ),
        (
            table.insert(&[&3]).unwrap_err(),
            "1 values do not match 2 columns",
        ),
        (
            wide.insert(&[&0 as _; 1100]).unwrap_err(),
            "a page holds at most 8160",
        ),
        (
            table.update(&Query::new(), &[("id", &7)]).unwrap_err(),
            "duplicate key (id)=(7)",
        ),
        (
            table.update(&Query::new(), &[("note", &long)]).unwrap_err(),
            "too large",
        ),
        (
            table.update(&Query::new(), &[("nite", &1)]).unwrap_err(),
            "did you mean note",
        ),
        (
            index(NewIndex::btree("note").unique()),
            "duplicate key (note)=(same)",
        ),
        (index(NewIndex::hash("id, note")), "exactly one column"),
        (
            index(NewIndex::hash("id").unique()),
            "only a B-tree can be unique",
        ),
        (index(NewIndex::gin("id")), "is for arrays"),
        (
            index(NewIndex::btree("id").signature_bits(9)),
            "only a bloom index",
        ),
        (new_table("T", "id int4"), "public.t already exists"),
        (new_table("u", "id int4, ID text"), "named twice"),
        (new_table("u", "id"), "name and type"),
        (new_table("u", "at point"), "point"),
        (new_table("pg_toast.u", "id int4"), "reserved"),
        (
            transaction.drop_relation("millrace_relations").unwrap_err(),
            "the database's own",
        ),
        (transaction.table("t_id").unwrap_err(), "not a table"),
        (
            database.begin_write().unwrap_err(),
            "a write transaction already",
        ),
        (
            database.vacuum(&Vacuum::new()).unwrap_err(),
            "a write transaction already",
        ),
    ] {
        assert!(error.to_string().contains(expected), "{error}");
    }
    let loader = table.loader().unwrap();
    assert!(matches!(table.insert(&[&3, &""]), Err(Error::Misuse(_))));
    drop(loader);

    assert_eq!(relation_files(folder.path()), files);
    table.insert(&[&7, &None::<&str>]).unwrap();
    transaction.commit().unwrap();
    database.close().unwrap();
    let database = Database::open(folder.path(), options(16)).unwrap();
    assert_eq!(
        numbers(&database.begin_write().unwrap()),
        [(1,), (2,), (7,)]
    );
    assert_eq!(
        database
            .begin_read()
            .scan("wide", &Query::new())
            .unwrap()
            .columns()
            .len(),
        1100
    );
}

#[test]
fn writers_on_several_threads_take_turns() {
    let folder = scratch();
    let database = create(&folder);
    let transaction = database.begin_write().unwrap();
    transaction
        .create_table("t", "id int4")
        .unwrap()
        .insert(&[&0])
        .unwrap();
    transaction.commit().unwrap();
    let increment = || {
        let transaction = database.begin_write().unwrap();
        let next = numbers(&transaction)[0].0 + 1;
        transaction
            .table("t")
            .unwrap()
            .update(&Query::new(), &[("id", &next)])
            .unwrap();
        transaction.commit().unwrap();
    };
    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| (0..200).for_each(|_| increment()))))
    });
    assert_eq!(numbers(&database.begin_write().unwrap()), [(800,)]);
}

#[test]
fn readers_share_a_database_and_a_writer_has_it_alone() {
    let folder = scratch();
    let mut read_only = options(16);
    read_only.read_only = true;
    let writer = create(&folder);
    assert!(matches!(
        Database::open(folder.path(), read_only.clone()),
        Err(Error::InUse { .. })
    ));
    drop(writer);

    let readers = [(); 2].map(|()| Database::open(folder.path(), read_only.clone()).unwrap());
    assert!(
        readers[0]
            .begin_write()
            .unwrap_err()
            .to_string()
            .contains("read-only")
    );
    assert!(matches!(
        Database::open(folder.path(), options(16)),
        Err(Error::InUse { .. })
    ));
    drop(readers);
    assert!(Database::create(folder.path(), options(16)).is_err());
    Database::open_or_create(folder.path(), options(16)).unwrap();
}
