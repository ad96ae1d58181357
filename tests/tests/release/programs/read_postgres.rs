use engine::{Database, Options, Query, ReadTransaction, Relation, Row, Scan, TupleStatistics};

const ROWS_SHOWN: u64 = 10;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [directory, name] = arguments.as_slice() else {
        return Err("usage: read_postgres DATA_DIRECTORY TABLE".into());
    };
    let database: Database = Database::open(directory, Options::default())?;
    let snapshot: ReadTransaction<'_> = database.begin_read();
    let table: Relation<'_> = snapshot.relation(name)?;

    let tuples: TupleStatistics = table.pgstattuple()?;
    println!(
        "{} has {} live rows and {} dead",
        table.name(),
        tuples.tuple_count,
        tuples.dead_tuple_count
    );

    let scan: Scan<'_> = table.scan(&Query::new().limit(ROWS_SHOWN))?;
    scan.for_each(|row: Row<'_>| {
        for (position, (column, _)) in scan.columns().enumerate() {
            // Every type can be read as text. `row.get::<i32>(position)` would give a number.
            print!("{column}={:?} ", row.text(position)?);
        }
        println!();
        Ok(())
    })
}
