//! A condition's operands are values, whatever characters they hold.

use std::time::{Duration, SystemTime};

use engine::{Comparison, Condition, Database, Error, NewIndex, Options, Query};
use tests::{Cluster, newest};

use crate::next_id;

fn ids(database: &Database, query: &Query) -> Result<Vec<i32>, Error> {
    let snapshot = database.begin_read();
    let scan = snapshot.scan("users", query)?;
    let owner = database.owner();
    let mut rows = scan.rows(&owner);
    Ok(std::iter::from_fn(|| next_id(&mut rows)).collect())
}

#[test]
fn each_value_that_an_insert_takes_finds_its_row_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::create(folder.path(), Options::default()).unwrap();
    let transaction = database.begin_write().unwrap();
    let columns = "id int4, name text, tags text[], key bytea, seen timestamptz";
    let users = transaction.create_table("users", columns).unwrap();
    let names = [
        "ann", "'ann'", "x", "admin", "x,admin", "NULL", "{x}", "\"x\"", " x", "\\", "",
    ];
    let time = |id| SystemTime::UNIX_EPOCH + Duration::from_micros(id as u64);
    for (id, name) in (0..).zip(names) {
        (users.insert(&[&id, &name, &[name], &name.as_bytes(), &time(id)])).unwrap();
    }
    (transaction.create_index("by_tag", "users", NewIndex::gin("tags"))).unwrap();
    transaction.commit().unwrap();

    for (id, name) in (0..).zip(names) {
        for query in [
            Query::new().filter(Condition::equal("name", name)),
            Query::new().filter(Condition::equal("tags", [name])),
            Query::new().filter(Condition::contains("tags", [name])),
            Query::new()
                .filter(Condition::overlaps("tags", [name]))
                .bitmap("by_tag"),
            Query::new().filter(Condition::equal("key", name.as_bytes())),
            Query::new().filter(Condition::equal("seen", time(id))),
        ] {
            assert_eq!(ids(&database, &query).unwrap(), [id], "{query:?}");
        }
    }

    for (condition, cause) in [
        (Condition::equal("name", None::<&str>), "NULL"),
        (Condition::compare("name", Comparison::Less, 5), "text"),
    ] {
        let error = ids(&database, &Query::new().filter(condition)).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn text_is_sought_in_the_databases_encoding() {
    let cluster = Cluster::new(newest());
    cluster.execute("CREATE DATABASE old ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    let server = cluster.start();
    server.client_of("old").execute(
        "CREATE TABLE users (id int, tags text[]);
         INSERT INTO users VALUES (1, '{cafe}'), (2, '{café}')",
    );
    server.stop();

    let opened = engine::Cluster::open(cluster.path(), Options::default()).unwrap();
    let database = opened.database(Some("old")).unwrap();
    let tagged = |tag| {
        ids(
            &database,
            &Query::new().filter(Condition::contains("tags", [tag])),
        )
    };
    assert_eq!(tagged("café").unwrap(), [2]);
    assert!(tagged("喫茶").unwrap_err().to_string().contains("LATIN1"));
}
