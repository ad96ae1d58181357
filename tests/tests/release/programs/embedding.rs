fn change(database: &engine::Database) -> Result<(), Box<dyn std::error::Error>> {
    let transaction = database.begin_write()?;
    let orders = transaction.table("orders")?;
    orders.insert(&[&3, &"jam", &"2026-01-31", &vec![4, 5]])?;
    let first = engine::Query::new().filter("id = 1".parse()?).index("orders_id");
    orders.update(&first, &[("item", &"coffee")])?;
    orders.delete(&engine::Query::new().filter("placed < 2020-01-01".parse()?))?;
    Ok(transaction.commit()?)
}

fn load(orders: &engine::Table<'_>, text: &str) -> Result<u64, engine::Error> {
    let (mut loader, mut batch) = (orders.loader()?, orders.batch());
    for line in text.lines() {
        batch.push(line.split(','))?;
        if batch.size_bytes() > 1 << 20 {
            loader.append(&batch)?;
            batch.clear();
        }
    }
    loader.append(&batch)?;
    loader.finish()
}
