//! What a catalog says of columns, constraints and collations, against the server that made them.

use pgdata::common::{BufferPool, PoolSettings, ReadOptions};
use pgdata::{Catalog, ConstraintKind, DataDirectory, Provider};
use tests::{Cluster, on_every_installation};

const SCRIPT: &str = r#"
    CREATE TABLE parents (a int, b int, PRIMARY KEY (b, a));
    CREATE TABLE items (
        gone int, id int NOT NULL UNIQUE, code varchar(10) COLLATE "C", price numeric(8, 2), name text COLLATE german,
        a int, b int, FOREIGN KEY (a, b) REFERENCES parents (b, a));
    ALTER TABLE items DROP gone, ADD CHECK (price > id) NOT VALID;
"#;

#[test]
fn they_are_the_servers() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        // Not every build has ICU.
        let (provider, options) = match installation.has_icu() {
            true => ((Provider::Icu, "de"), "provider = icu, locale = 'de'"),
            false => ((Provider::Libc, "C"), "locale = 'C'"),
        };
        cluster.execute(&format!("CREATE COLLATION german ({options}); {SCRIPT}"));
        let expected_columns = cluster.execute(
            "SELECT attname, atttypmod, attnotnull::text, collname, collversion
             FROM pg_attribute LEFT JOIN pg_collation c ON c.oid = attcollation
             WHERE attrelid = 'items'::regclass AND attnum > 1 ORDER BY attnum",
        );

        let directory = DataDirectory::open(cluster.path()).unwrap();
        let pool = BufferPool::new(directory.adapt(PoolSettings::default())).unwrap();
        let options = ReadOptions::default();
        let databases = directory.databases(&pool, &options).unwrap();
        let catalog = directory.catalog(&pool, &options, &databases[0]).unwrap();
        let named = |name| catalog.relation_named("public", name).unwrap();
        let items = named("items");
        let mut descriptions = catalog.describe(&[items]).unwrap();
        let columns = descriptions.remove(&items.oid).unwrap().unwrap().columns;

        let mut found = String::new();
        for column in &columns[1..] {
            let collation = column.collation.as_deref();
            found += &format!(
                "{}|{}|{}|{}|{}\n",
                column.name,
                column.type_modifier.unwrap_or(-1),
                column.is_not_null,
                collation.map_or("", |it| &it.name),
                collation.and_then(|it| it.version.as_deref()).unwrap_or("")
            );
        }
        assert_eq!(found, expected_columns);
        let german = columns[4].collation.as_deref().unwrap();
        assert_eq!((german.provider, &*german.locale), provider);

        let constraints = catalog.constraints().unwrap();
        let found: Vec<_> = (constraints.iter().filter(|it| it.table == items.oid))
            .map(|it| (&*it.name, &it.columns[..], &it.kind, it.is_validated))
            .collect();
        let foreign = ConstraintKind::ForeignKey {
            table: named("parents").oid,
            columns: vec![1, 0],
        };
        let unique = ConstraintKind::Unique(named("items_id_key").oid);
        assert_eq!(
            found,
            [
                ("items_a_b_fkey", &[5, 6][..], &foreign, true),
                ("items_check", &[3, 1], &ConstraintKind::Check, false),
                ("items_id_key", &[1], &unique, true),
            ]
        );
    });
}
