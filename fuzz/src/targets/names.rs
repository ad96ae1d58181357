//! What users type: conditions, names, and the definitions of tables and indexes.

use std::sync::LazyLock;

use engine::{Condition, Database, Error, NewIndex, Query, ReadMode};

use super::csv::COLUMNS;
use super::pages::commit;
use crate::disk::{Disk, Image};
use crate::{Errors, split_variant, with_variant, workload};

type Use = fn(&Database, &str, &mut Errors) -> Result<(), Error>;

/// Each use of a text, with examples.
#[rustfmt::skip]
const USES: [(Use, &[&str]); 6] = [
    (filter, &[
        "id>=-5", "\"full_name\" = 'it''s'", "n < 1.5e1", "a @> {1, 2}", "a && {NULL,2}", "d is not null",
        "z <= 2024-01-31 13:45+01", "s = {{a},{\"b c\"}}", "f > -inf", "x = \\x00ff", "id = 2",
    ]),
    (|database, text, _| database.begin_read().relation(text).map(drop), &["T", "millrace.public.\"t\""]),
    (|database, text, _| scan(database, &Query::new().columns([text])).map(drop), &["id, \"n\",FULL_NAME"]),
    (|database, text, _| create_table(database, text, "id int4"), &["Größe", "sales . \"a.\"\"B\""]),
    (|database, text, _| create_table(database, "new", text), &[
        "id int4, \"a, b\" double precision[][]", "at Timestamp With Time Zone, tags text array",
    ]),
    (create_index, &["id", "\"full_name\", n, a"]),
];

static IMAGE: LazyLock<Image> = LazyLock::new(|| {
    workload::build(|database| {
        commit(database, |transaction| {
            let table = transaction.create_table("t", COLUMNS)?;
            let (mut loader, mut batch) = (table.loader()?, table.batch());
            for id in 0..4 {
                let day = format!("2024-01-0{}", id + 1);
                let row = format!(
                    "{id}|n{id}|{id}.5|-{id}|{day}|{day}|{day}|t|{id:032}|{id}|{{1,{id}}}|{{}}"
                );
                batch.push(row.split('|'))?;
            }
            batch.push([None::<&str>; 12])?;
            loader.append(&batch)?;
            loader.finish()?;
            transaction.create_index(
                "btree",
                "t",
                NewIndex::btree("id, full_name, n, f, d, z, x, s"),
            )?;
            transaction.create_index("hash", "t", NewIndex::hash("id"))?;
            transaction.create_index("bloom", "t", NewIndex::bloom("id, full_name, n, f"))?;
            transaction.create_index("gin", "t", NewIndex::gin("a, s"))
        })
    })
});

pub fn examples() -> Vec<Vec<u8>> {
    (USES.iter().enumerate())
        .flat_map(|(variant, (_, texts))| texts.iter().map(move |text| with_variant(variant, text)))
        .collect()
}

pub fn run(input: &[u8], errors: &mut Errors) {
    let (variant, text) = split_variant(input);
    let database = workload::open(&Disk::new(IMAGE.clone()), ReadMode::Stream).unwrap();
    let result = USES[variant % USES.len()].0(&database, &String::from_utf8_lossy(text), errors);
    assert!(!result.as_ref().is_err_and(Error::is_damage), "{result:?}");
    errors.note(result);
}

fn scan(database: &Database, query: &Query) -> Result<u64, Error> {
    workload::scan(database.begin_read().relation("t")?, query)
}

/// Every index that takes the condition must find as many rows as the table has.
fn filter(database: &Database, text: &str, errors: &mut Errors) -> Result<(), Error> {
    let Some(condition) = errors.note(text.parse::<Condition>()) else {
        return Ok(());
    };
    let query = Query::new().filter(condition);
    let expected = scan(database, &query)?;
    for index in ["btree", "hash", "bloom", "gin"] {
        match scan(database, &query.clone().index(index)) {
            Err(Error::Refused { .. }) => {}
            found => assert_eq!(found.unwrap(), expected, "{text}, through {index}"),
        }
    }
    Ok(())
}

/// Each name that is printed must lead back to its relation.
fn create_table(database: &Database, name: &str, columns: &str) -> Result<(), Error> {
    commit(database, |transaction| {
        transaction.create_table(name, columns).map(drop)
    })?;
    let snapshot = database.begin_read();
    for relation in snapshot.relations() {
        assert_eq!(
            snapshot.relation(&relation.name()).unwrap().path(),
            relation.path()
        );
    }
    Ok(())
}

fn create_index(database: &Database, columns: &str, _: &mut Errors) -> Result<(), Error> {
    commit(database, |transaction| {
        transaction.create_index("new", "t", NewIndex::btree(columns))
    })?;
    assert_eq!(scan(database, &Query::new().index("new")).unwrap(), 5);
    Ok(())
}
