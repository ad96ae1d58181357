//! A Millrace database, whose rebuild is our own.

use tests::{Index, Millrace, Table};

use super::{by_name, miss, number};

#[test]
fn a_millrace_database_is_predicted() {
    let mut random = crate::support::seeded(650);
    let database = Millrace::with_table(&Table::new(
        "items",
        "id int4, kind int4, body text, tags int4[]",
    ));
    let mut csv = "id,kind,body,tags\n".to_owned();
    for id in 0..40_000 {
        let length = if id % 40 == 0 {
            random.usize(..9000)
        } else {
            id % 60 + 1
        };
        let body: String = std::iter::repeat_with(|| random.alphanumeric())
            .take(length)
            .collect();
        csv.push_str(&format!(
            "{},{},{body},{{{}}}\n",
            id * 7919 % 40_000,
            id % 9,
            id % 5
        ));
    }
    for index in [
        Index::btree("id"),
        Index::btree("kind"),
        Index::hash("id"),
        Index::bloom("id,kind"),
        Index::gin("tags"),
    ] {
        database.tools(&index.command("items")).text();
    }
    database.load("items", &csv);
    database.tools("delete items --where kind<4").text();
    database
        .tools("update items --set kind=1 --where kind=5")
        .text();

    let measure = || {
        let outcome = database
            .tools("report items --min-gain 64kB --format json")
            .run();
        by_name(outcome.assert_quiet_success().rows())
    };
    let report = measure();
    assert_eq!(
        report["public.items"]["advice"],
        "tools vacuum --full public.items"
    );
    database.tools("vacuum --full public.items").text();
    let after = measure();
    let misses: Vec<_> = (report.iter())
        .filter_map(|(name, row)| miss(row, number(&after[name], "size_bytes")))
        .collect();
    assert!(report.len() == 8 && misses.is_empty(), "{misses:#?}");
    assert!(after.values().all(|row| row["advice"].is_null()));
}
