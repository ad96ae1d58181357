//! What vacuum reports and gives back, and that no setting changes the result.

use std::collections::BTreeMap;
use std::fs;

use tests::{Millrace, PAGE_SIZE, Row};

use super::items::{COLUMNS, INDEXES, Items, STOCK, stocked, table};

const TOAST: &str = "pg_toast.pg_toast_16384";
/// A page starts with its LSN and its checksum, which follow the order of the changes.
const STAMP_BYTES: usize = 10;

/// One field of a report, for the relations that have a value in it.
fn column(report: &[Row], field: &str) -> BTreeMap<String, u64> {
    let entry = |row: &Row| Some((row["relation"].as_str()?.to_owned(), row[field].as_u64()?));
    report.iter().filter_map(entry).collect()
}

fn sizes(database: &Millrace) -> BTreeMap<String, u64> {
    let files = database.relation_files().into_iter();
    files
        .map(|(name, file)| (name, fs::metadata(file).unwrap().len()))
        .collect()
}

/// The stocked database with a third of its rows dead, and the rows that are left.
fn thinned() -> (Millrace, Items) {
    let database = stocked();
    database.tools("delete items --where a=0").text();
    (database, Items::new(STOCK).without(|_, item| item.a == 0))
}

#[test]
fn it_reports_what_it_removed_from_each_relation() {
    let (database, items) = thinned();
    let before = sizes(&database);
    let report = database.tools("vacuum items").json();

    let fields = [
        "relation",
        "kind",
        "removed",
        "size_before_bytes",
        "size_bytes",
        "free_pages",
    ];
    assert!(report[0].keys().take(fields.len()).eq(fields), "{report:?}");
    assert_eq!(column(&report, "size_before_bytes"), before);
    assert_eq!(column(&report, "size_bytes"), sizes(&database));
    assert!(column(&report, "removed").keys().eq(before.keys()));
    for (relation, removed) in column(&report, "removed") {
        let expected = match relation.as_str() {
            "public.gin_tags" => 3 * 2000,
            // Twenty of the dead rows have a name of three chunks.
            name if name.starts_with(TOAST) => 3 * 20,
            _ => 2000,
        };
        assert_eq!(removed, expected, "{relation}");
    }
    items.assert_in(&database, &INDEXES);
    items.assert_nothing_else_in(&database);

    let again = column(&database.tools("vacuum items").json(), "removed");
    assert!(again.values().all(|&removed| removed == 0), "{again:?}");
}

#[test]
fn it_takes_the_named_table_or_else_all() {
    let (database, _) = thinned();
    database
        .tools("create-table others")
        .argument(COLUMNS)
        .text();
    database.load("others", &Items::new(1..11).csv());
    database.tools("delete others --all").text();
    let copy = database.copy();

    let named = column(&database.tools("vacuum others").json(), "removed");
    assert_eq!((named["public.others"], named.len()), (10, 3));
    assert_eq!(
        database.report("pgstattuple items")["dead_tuple_count"],
        2000
    );

    let all = column(&copy.tools("vacuum").json(), "removed");
    assert_eq!((all["public.others"], all["public.items"]), (10, 2000));
    assert_eq!(copy.report("pgstattuple items")["dead_tuple_count"], 0);
}

#[test]
fn both_read_modes_write_the_same_pages() {
    let (original, _) = thinned();
    original
        .tools("delete items --where id>1000 --where id<4000")
        .text();
    let vacuumed = |flags: &str| {
        let database = original.copy();
        let report = database.tools(&format!("vacuum {flags}")).json();
        (database, report)
    };

    let (streamed, expected) = vacuumed("--read-mode stream");
    for flags in [
        "--read-mode block",
        "--read-mode heap=block,nbtree=stream --buffers 128kB",
    ] {
        let (database, report) = vacuumed(flags);
        assert_eq!(report, expected, "{flags}");
        for ((name, file), other) in database
            .relation_files()
            .iter()
            .zip(streamed.relation_files().values())
        {
            let (ours, theirs) = (fs::read(file).unwrap(), fs::read(other).unwrap());
            let mut pages = ours.chunks(PAGE_SIZE).zip(theirs.chunks(PAGE_SIZE));
            let different =
                pages.position(|(left, right)| left[STAMP_BYTES..] != right[STAMP_BYTES..]);
            assert_eq!(different, None, "a block of {name}, with {flags}");
        }
    }
}

#[test]
fn little_memory_takes_more_passes_to_the_same_result() {
    let (original, items) = thinned();
    let vacuumed = |flags: &str| {
        let database = original.copy();
        let outcome = database
            .tools(&format!("vacuum --format json --stats {flags}"))
            .run();
        let counters = outcome.assert_code(0).statistics().remove(0);
        let visits = counters["hits"].as_u64().unwrap() + counters["blocks_read"].as_u64().unwrap();
        (database, outcome.rows(), visits)
    };

    let (roomy, expected, visits_in_one_pass) = vacuumed("");
    let (cramped, report, visits) = vacuumed("--work-mem 256B");
    assert!(
        visits > visits_in_one_pass,
        "the dead rows fitted in memory"
    );
    assert_eq!(report, expected);
    assert_eq!(
        cramped.report("pgstattuple items"),
        roomy.report("pgstattuple items")
    );
    items.assert_in(&cramped, &INDEXES);
    items.assert_nothing_else_in(&cramped);
}

#[test]
fn it_cuts_off_an_empty_tail_and_only_that() {
    let database = stocked();
    let full = sizes(&database);
    let vacuum_after = |conditions: &str| {
        database.tools(&format!("delete items {conditions}")).text();
        let report = database.tools("vacuum").json();
        (sizes(&database), column(&report, "free_pages"))
    };

    let (hollow, free_pages) = vacuum_after("--where id>=1000 --where id<5000");
    assert_eq!(hollow["public.items"], full["public.items"]);
    assert!(free_pages["public.bloom_a_id"] > 0, "{free_pages:?}");

    let (short, _) = vacuum_after("--where id>=5000");
    for relation in ["public.items", TOAST] {
        assert!(short[relation] < full[relation] / 4, "{short:?}");
    }
    Items::new(0..1000).assert_in(&database, &INDEXES);

    let (empty, _) = vacuum_after("--all");
    assert_eq!((empty["public.items"], empty[TOAST]), (0, 0));

    // The maps must have forgotten the pages that are gone.
    database.load("items", &Items::new(STOCK).csv());
    Items::new(STOCK).assert_in(&database, &INDEXES);
    assert_eq!(
        database.report("pgstattuple-approx items")["scanned_percent"],
        100.0
    );
}

#[test]
fn the_visibility_map_spares_it_the_pages_that_have_not_changed() {
    let database = Millrace::with_table(&table(&[]));
    database.load("items", &Items::new(0..30_000).csv());
    database.tools("vacuum").text();
    database.tools("delete items --where id=15001").text();

    let outcome = database.tools("vacuum --format json --stats").run();
    assert_eq!(
        column(&outcome.assert_code(0).rows(), "removed")["public.items"],
        1
    );
    let pages = sizes(&database)["public.items"] / PAGE_SIZE as u64;
    assert!(
        outcome.statistics()[0]["blocks_read"].as_u64().unwrap() < pages / 4,
        "{outcome}"
    );
}

#[test]
fn full_moves_every_relation_to_a_smaller_file() {
    let (database, items) = thinned();
    database.tools("delete items --where a=1").text();
    let (old_files, before) = (database.relation_files(), sizes(&database));

    let report = database.tools("vacuum --full").json();
    let after = sizes(&database);
    assert_eq!(column(&report, "size_before_bytes"), before);
    assert_eq!(column(&report, "size_bytes"), after);
    assert_eq!(column(&report, "removed")["public.items"], 4000);
    for (name, file) in old_files {
        assert!(!file.exists(), "{name}");
        assert!(
            after[&name] < before[&name] || name.ends_with("_index"),
            "{name}: {report:?}"
        );
    }
    database.assert_no_orphans();
    items
        .without(|_, item| item.a == 1)
        .assert_in(&database, &INDEXES);
}
