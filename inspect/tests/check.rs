//! `check` on a Millrace database that is open for writing.

use engine::{Database, Error, NewIndex, Options, Query, ReadTransaction, Vacuum};
use inspect::{Omission, Scope};

#[track_caller]
fn omissions(snapshot: &ReadTransaction<'_>) -> Vec<Omission> {
    let check = inspect::check(snapshot, Scope::Database);
    assert!(check.is_clean(), "{check:?}");
    check.omissions
}

#[test]
fn pages_are_compared_only_while_they_must_agree() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = Database::create(folder.path(), Options::default())?;
    let transaction = database.begin_write()?;
    let orders = transaction.create_table("orders", "id int4")?;
    transaction.create_index("orders_id", "orders", NewIndex::btree("id"))?;
    (0..5000).try_for_each(|id: i32| -> Result<(), Error> { orders.insert(&[&id]).map(drop) })?;
    assert_eq!(omissions(&database.begin_read()), [Omission::AcrossPages]);
    transaction.commit()?;

    // An older snapshot's rows are all still in the index.
    let older = database.begin_read();
    let transaction = database.begin_write()?;
    transaction
        .table("orders")?
        .delete(&Query::new().filter("id < 4000".parse()?))?;
    transaction.commit()?;
    assert_eq!(omissions(&older), []);
    assert_eq!(omissions(&database.begin_read()), []);

    // A vacuum changes the catalog.
    database.vacuum(&Vacuum::new())?;
    assert_eq!(omissions(&older), [Omission::AcrossPages]);
    assert_eq!(omissions(&database.begin_read()), []);
    Ok(())
}
