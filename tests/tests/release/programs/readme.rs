use engine::{Database, NewIndex, Options, Query};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let database = Database::open_or_create("shop", Options::default())?;
    let transaction = database.begin_write()?;
    let orders = transaction.create_table("orders", "id int4, item text")?;
    transaction.create_index("orders_id", "orders", NewIndex::btree("id").unique())?;
    orders.insert(&[&1, &"tea"])?;
    transaction.commit()?;

    let query = Query::new().filter("id = 1".parse()?).index("orders_id");
    let rows: Vec<(i32, String)> = database.begin_read().select("orders", &query)?;
    println!("{rows:?}");
    Ok(())
}
