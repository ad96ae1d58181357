use engine::{Database, Error, NewIndex, Options, Query, Table, Vacuum, WriteTransaction};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder: tempfile::TempDir = tempfile::tempdir()?;
    let database: Database = Database::open_or_create(folder.path(), Options::default())?;

    let transaction: WriteTransaction<'_> = database.begin_write()?;
    let orders: Table<'_> =
        transaction.create_table("orders", "id int4, item text, tags text[]")?;
    transaction.create_index("orders_id", "orders", NewIndex::btree("id").unique())?;
    transaction.create_index("orders_tags", "orders", NewIndex::gin("tags"))?;
    orders.insert(&[&1, &"tea", &["gift", "hot"]])?;
    orders.insert(&[&2, &"cake", &["gift"]])?;
    // A refusal changes nothing, and the transaction goes on.
    match orders.insert(&[&2, &"jam", &["sweet"]]) {
        Err(refusal @ Error::DuplicateKey { .. }) => println!("refused: {refusal}"),
        other => other?,
    }
    transaction.commit()?;

    // A snapshot keeps seeing its own moment, whatever is committed or vacuumed later.
    let before = database.begin_read();
    let transaction: WriteTransaction<'_> = database.begin_write()?;
    let first: Query = Query::new().filter("id = 1".parse()?).index("orders_id");
    (transaction.table("orders")?).update(&first, &[("item", &"coffee")])?;
    transaction.commit()?;
    database.vacuum(&Vacuum::new())?;

    let gifts: Query = (Query::new().columns(["id", "item"]))
        .filter("tags @> {gift}".parse()?)
        .index("orders_tags");
    let then: Vec<(i32, String)> = before.select("orders", &gifts)?;
    let now: Vec<(i32, String)> = database.begin_read().select("orders", &gifts)?;
    println!("gifts before: {then:?}\ngifts now: {now:?}");
    Ok(())
}
