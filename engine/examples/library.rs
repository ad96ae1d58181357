//! A lending library: two tables with keys, a migration, threads and a backup.
//! `cargo run -p engine --example library`.

use std::time::Duration;

use engine::{Condition, Database, Error, NewIndex, Options, Parameter, Query, Record};

#[derive(Debug, Record)]
struct Book {
    /// `None` in a new book, which gets the next number.
    id: Option<i64>,
    title: String,
    on_shelf: i32,
}

#[derive(Debug, Record)]
struct Loan {
    book: i64,
    reader: String,
    days: i32,
}

/// Brings a database of any earlier version up to date, wholly or not at all.
fn migrate(database: &Database) -> Result<(), Error> {
    let transaction = database.begin_write()?;
    if transaction.schema_version() < 1 {
        transaction.create_table(
            "books",
            "id int8 primary key identity, title text not null unique, on_shelf int4 not null",
        )?;
        transaction.create_table(
            "loans",
            "book int8, reader text, primary key (book, reader)",
        )?;
    }
    if transaction.schema_version() < 2 {
        transaction.add_column("loans", "days int4 not null default 14")?;
        transaction.create_index(
            "loans_by_reader",
            "loans",
            NewIndex::btree("reader, days desc"),
        )?;
        transaction.set_schema_version(2)?;
    }
    transaction.commit()
}

/// Says whether a copy was left. Writers take turns, so no two readers get the last one.
fn lend(database: &Database, loan: &Loan) -> Result<bool, Error> {
    let transaction = database.begin_write_within(Duration::from_secs(10))?;
    let books = transaction.table("books")?;
    let Some(book) = books
        .get::<Book>(&[&loan.book])?
        .filter(|book| book.on_shelf > 0)
    else {
        return Ok(false);
    };
    books.set(&[&loan.book], &[("on_shelf", &(book.on_shelf - 1))])?;
    transaction.table("loans")?.add(loan)?;
    transaction.commit().map(|()| true)
}

/// Counts the loans that the reader got.
fn borrow_all(database: &Database, reader: i32) -> Result<u32, Error> {
    let loans = (1..=3).map(|book| Loan {
        book,
        reader: format!("reader {reader}"),
        days: 7 * book as i32,
    });
    loans.map(|loan| lend(database, &loan).map(u32::from)).sum()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let database = &Database::open_or_create(folder.path().join("library"), Options::default())?;
    migrate(database)?;

    let transaction = database.begin_write()?;
    for (title, on_shelf) in [("Emma", 4), ("Kim", 4), ("Ulysses", 1)] {
        transaction.table("books")?.add(&Book {
            id: None,
            title: title.into(),
            on_shelf,
        })?;
    }
    transaction.commit()?;

    let loans = std::thread::scope(|scope| {
        let readers: Vec<_> = (1..=4)
            .map(|reader| scope.spawn(move || borrow_all(database, reader)))
            .collect();
        database.backup(folder.path().join("backup"))?;
        readers
            .into_iter()
            .map(|it| it.join().expect("no reader panics"))
            .sum::<Result<u32, Error>>()
    })?;
    println!("{loans} copies are on loan");

    let mut loans_of = Query::new()
        .filter(Condition::equal("reader", Parameter))
        .order_by("days desc")
        .prepare("loans");
    for loan in loans_of.select::<Loan>(&database.begin_read(), &[&"reader 1"])? {
        println!("{loan:?}");
    }

    // Whenever the backup was taken, each copy in it is either on the shelf or on loan.
    let backup = Database::open(folder.path().join("backup"), Options::default())?;
    let (snapshot, all) = (backup.begin_read(), Query::new());
    let on_shelf = snapshot
        .select::<Book>("books", &all)?
        .iter()
        .map(|book| book.on_shelf as u64)
        .sum::<u64>();
    let copies = on_shelf + snapshot.scan("loans", &all)?.count()?;
    println!("the backup has {copies} copies");
    assert_eq!((loans, copies), (9, 9));
    Ok(())
}

#[test]
fn every_copy_is_lent_once_and_the_backup_has_them_all() -> Result<(), Box<dyn std::error::Error>> {
    main()
}
