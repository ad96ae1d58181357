//! Damage that shows only between a table and its indexes, its maps or its TOAST table.

use std::fs;

use tests::PAGE_SIZE;

use super::victim::*;

#[test]
fn a_zeroed_heap_page() {
    let cluster = with_checksums();
    for (table, block, witness) in [
        ("orders", 7, "orders_pkey"),
        ("kinds", 7, "kinds_bloom"),
        ("vacuumed", 7, "visibility map"),
        ("counter", 0, "sequence"),
    ] {
        let outcome = check_with(&cluster, table, file(table), |bytes| {
            page(bytes, block).fill(0)
        });
        assert_findings(&outcome, &[(table, file(table), Some(block), witness)]);
    }
}

#[test]
fn a_truncated_heap() {
    let cluster = with_checksums();
    let cut = |table: &str, flags: &str, blocks: usize| {
        check_with(
            &cluster,
            &format!("{table} {flags}"),
            file(table),
            |bytes| bytes.truncate(blocks * PAGE_SIZE),
        )
    };
    // A block holds 120 rows, and a leaf 366.
    for flags in ["", "--work-mem 1kB"] {
        assert_findings(
            &cut("orders", flags, 10),
            &[
                ("orders", file("orders"), Some(10), "up to block 49"),
                (
                    "orders_pkey",
                    file("orders_pkey"),
                    Some(5),
                    "4800 entries point past the end",
                ),
            ],
        );
    }
    assert_among(
        &cut("orders", "", 0),
        ("orders", file("orders"), Some(0), "the file ends"),
    );
    assert_findings(
        &cut("vacuumed", "", 22),
        &[("vacuumed", file("vacuumed"), Some(22), "reached block 22")],
    );
    assert_findings(
        &cut("counter", "", 0),
        &[("counter", file("counter"), Some(0), "sequence")],
    );

    let rows = cut("kinds", "", 20).assert_code(3).rows();
    let names: Vec<&str> = rows
        .iter()
        .map(|row| &row["relation"].as_str().unwrap()[7..])
        .collect();
    assert_eq!(
        names,
        [
            "kinds",
            "kinds_bloom",
            "kinds_gin",
            "kinds_gist",
            "kinds_hash",
            "kinds_partial",
            "kinds_spgist"
        ]
    );
}

#[test]
fn single_entries_that_are_wrong() {
    let cases: [(Edit, &[&str]); 5] = [
        (
            |page| remove_item(page, 10),
            &["live row (9,27) of public.orders is missing"],
        ),
        (
            |page| page[pointer(10) + 2] |= 1,
            &["live row (9,27) of public.orders is missing"],
        ),
        (
            |page| put_in_item(page, 10, 4, [200]),
            &["unused item (9,200)", "(9,27) of public.orders is missing"],
        ),
        (
            |page| put_in_item(page, 10, 2, [99]),
            &["(9,27) of public.orders is missing", "past the end"],
        ),
        (
            |page| put_in_item(page, 10, 4, [28]),
            &["and 1 more on that block"],
        ),
    ];
    let (cluster, file) = (without_checksums(), file("orders_pkey"));
    for (edit, problems) in cases {
        let outcome = check_with(&cluster, "orders", file, |bytes| edit(page(bytes, 5)));
        assert_eq!(outcome.rows().len(), problems.len(), "{outcome}");
        for words in problems {
            assert_among(&outcome, ("orders_pkey", file, Some(5), words));
        }
    }
}

#[test]
fn a_partial_index_may_lack_only_the_rows_that_fail_its_predicate() {
    let outcome = check_with(
        &without_checksums(),
        "kinds",
        file("kinds_partial"),
        |bytes| {
            remove_item(page(bytes, 1), 10);
        },
    );
    assert_findings(
        &outcome,
        &[(
            "kinds_partial",
            file("kinds_partial"),
            Some(1),
            "(0,19) of public.kinds is missing",
        )],
    );
}

/// Every page of the old copy is sound, and has the right checksum.
#[test]
fn an_outdated_copy_of_an_index() {
    let cluster = with_checksums();
    let file = file("orders_pkey");
    let check_after = |script: &str| {
        let old = fs::read(cluster.file(file)).unwrap();
        cluster.execute(script);
        assert_nothing(&check(&cluster, "orders"));
        check_with(&cluster, "orders_pkey", file, |bytes| *bytes = old)
    };
    let outcome = check_after("DELETE FROM orders WHERE id = 5; VACUUM (INDEX_CLEANUP on) orders");
    assert_findings(
        &outcome,
        &[("orders_pkey", file, Some(1), "unused item (0,5)")],
    );

    // The TID is used again, so only the key tells.
    let outcome = check_after(
        "DELETE FROM orders WHERE id = 6; INSERT INTO orders VALUES (-5, md5('')); VACUUM (INDEX_CLEANUP on) orders;
         INSERT INTO orders VALUES (-6, md5(''))",
    );
    assert_among(
        &outcome,
        ("orders_pkey", file, Some(1), "more on that block"),
    );
    let outcome = check_after(
        "DELETE FROM orders WHERE id = 7; VACUUM (INDEX_CLEANUP on) orders; INSERT INTO orders VALUES (-7, md5(''))",
    );
    assert_findings(&outcome, &[("orders_pkey", file, Some(1), "another key")]);

    let outcome =
        check_after("INSERT INTO orders SELECT g, md5('') FROM generate_series(6001, 9000) g");
    assert_among(
        &outcome,
        (
            "orders_pkey",
            file,
            Some(18),
            "(50,1) of public.orders is missing",
        ),
    );
    assert_among(&outcome, ("orders_pkey", file, None, "15 more"));
}

#[test]
fn outdated_copies_of_the_other_kinds_of_index() {
    let cluster = with_checksums();
    let indexes = [
        "kinds_hash",
        "kinds_bloom",
        "kinds_gin",
        "kinds_gist",
        "kinds_partial",
    ];
    let old = indexes.map(|index| fs::read(cluster.file(file(index))).unwrap());
    cluster.execute("DELETE FROM kinds WHERE id = 15; VACUUM (INDEX_CLEANUP on) kinds");
    for (index, old) in indexes.into_iter().zip(old) {
        let outcome = check_with(&cluster, "kinds", file(index), |bytes| *bytes = old);
        let rows = outcome.assert_code(3).rows();
        let is_it = |row: &tests::Row| {
            row["file"] == file(index) && row["problem"].to_string().contains("unused item (0,15)")
        };
        assert!(!rows.is_empty() && rows.iter().all(is_it), "{outcome}");
    }
}

/// Each block of the TOAST table holds the four chunks of one value. The first is a dropped column's.
#[test]
fn toast_chunks() {
    const DEAD: [u8; 4] = (3_u32 << 15).to_le_bytes();
    let cluster = without_checksums();
    let check_edited = |flags: &str, edit: &dyn Fn(&mut Vec<u8>)| {
        check_with(&cluster, &format!("documents {flags}"), file("toast"), edit)
    };
    let finding = |block, words| ("documents", file("documents"), Some(block), words);

    assert_nothing(&check_edited("", &|bytes| {
        put(page(bytes, 0), pointer(2), DEAD)
    }));
    for flags in ["", "--work-mem 1kB"] {
        let outcome = check_edited(flags, &|bytes| {
            put(page(bytes, 3), pointer(2), DEAD);
            put(page(bytes, 200), pointer(4), DEAD);
        });
        assert_findings(
            &outcome,
            &[
                finding(0, "row (0,4) has missing chunks"),
                finding(1, "holds 3 of 4"),
            ],
        );
    }

    let shortened = check_edited("", &|bytes| {
        let page = page(bytes, 3);
        put_in_item(page, 2, 32, (1992_u32 << 2).to_le_bytes());
        page[pointer(2) + 2] -= 16;
    });
    assert_findings(&shortened, &[finding(0, "wrong size")]);

    let doubled = check_edited("", &|bytes| {
        bytes.extend_from_within(3 * PAGE_SIZE..4 * PAGE_SIZE)
    });
    assert_among(&doubled, finding(0, "surplus"));

    let zeroed = check_edited("", &|bytes| page(bytes, 3).fill(0));
    assert_findings(
        &zeroed,
        &[
            finding(0, "holds 0 of 4"),
            ("pg_toast_", file("toast"), Some(3), "all zeros"),
        ],
    );
}
