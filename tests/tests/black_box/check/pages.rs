//! Damage that one page or one file shows by itself.

use std::fs;

use tests::{PAGE_SIZE, io_methods};

use super::victim::*;
use crate::support::assert_survives_random_damage;

#[test]
fn a_wrong_checksum_in_every_kind_of_relation_and_fork() {
    let cluster = with_checksums();
    let mut planted = vec![
        ("counter", file("counter").to_owned(), 0),
        ("pg_proc", file("pg_proc").to_owned(), 5),
        ("pg_authid", file("pg_authid").to_owned(), 0),
        ("pg_toast_", file("toast").to_owned(), 7),
        ("scratch_pkey", format!("{}_init", file("scratch_pkey")), 0),
        ("vacuumed", format!("{}_fsm", file("vacuumed")), 2),
        ("vacuumed", format!("{}_vm", file("vacuumed")), 0),
        ("orders", file("orders").to_owned(), 3),
        ("orders", file("orders").to_owned(), 40),
        ("orders_pkey", file("orders_pkey").to_owned(), 3),
    ];
    for index in [
        "kinds_hash",
        "kinds_bloom",
        "kinds_gin",
        "kinds_gist",
        "kinds_spgist",
        "kinds_brin",
    ] {
        planted.extend([0, 2].map(|block| (index, file(index).to_owned(), block)));
    }
    for (_, file, block) in &planted {
        cluster.edit_page(file, (*block).into(), |page| page[5000] ^= 1);
    }

    let outcome = check(&cluster, "--all-databases");
    for (relation, file, block) in &planted {
        assert_among(&outcome, (relation, file, Some(*block), "checksum"));
    }
    assert_eq!(
        outcome.rows().len(),
        planted.len(),
        "nothing follows from them: {outcome}"
    );
    for method in io_methods() {
        let flags = format!("--io-method {method} --jobs 3 --buffers 1MB --read-mode block");
        assert_eq!(check(&cluster, &flags).stdout, outcome.stdout);
    }
    let text = cluster.tools("check orders").run();
    text.assert_error(3, &["3 findings"]);
    assert!(
        text.stdout.contains("public.orders_pkey") && !text.stdout.contains("No damage"),
        "{text}"
    );
}

#[test]
fn a_flood_is_summarised() {
    let file = file("orders");
    let outcome = check_with(&with_checksums(), "orders", file, |bytes| {
        (5..45).for_each(|block| page(bytes, block)[5000] ^= 1);
    });
    let mut expected: Vec<Expected> = (5..15)
        .map(|block| ("orders", file, Some(block), "checksum"))
        .collect();
    expected.push(("orders", file, None, "30 more"));
    assert_findings(&outcome, &expected);
}

#[test]
fn impossible_headers_line_pointers_and_tuples() {
    const REDIRECT: u32 = 2 << 15;
    let cases: [(Edit, &str); 14] = [
        (|page| page.fill(0xAB), "page header"),
        (
            |page| put(page, PD_LOWER, 8190_u16.to_le_bytes()),
            "page header",
        ),
        (|page| page[PD_LOWER] -= 2, "page header"),
        (
            |page| {
                put(
                    page,
                    pointer(2),
                    (8184_u32 | 1 << 15 | 99 << 17).to_le_bytes(),
                )
            },
            "item 2: its line pointer",
        ),
        (
            |page| page.copy_within(pointer(1)..pointer(2), pointer(2)),
            "item 2: it overlaps",
        ),
        (
            |page| put(page, pointer(2), (REDIRECT | 900).to_le_bytes()),
            "item 2: it redirects",
        ),
        (
            |page| put(page, pointer(2), (REDIRECT | 3).to_le_bytes()),
            "item 2: it redirects",
        ),
        (
            |page| put_in_item(page, 2, 22, [200]),
            "item 2: its tuple header",
        ),
        (|page| put_in_item(page, 2, 22, [32]), "t_hoff"),
        (|page| put_in_item(page, 2, 18, [9]), "more columns"),
        (|page| put_in_item(page, 2, 19, [0x80]), "heap-only"),
        (|page| put_in_item(page, 2, 21, [0x15]), "multixact"),
        (
            |page| put_in_item(page, 2, 0, 900_000_u32.to_le_bytes()),
            "xmin",
        ),
        (|page| put_in_item(page, 2, 28, [0x7F]), "do not add up"),
    ];
    let (cluster, file) = (without_checksums(), file("orders"));
    for (edit, words) in cases {
        let outcome = check_with(&cluster, "orders", file, |bytes| edit(page(bytes, 2)));
        assert_findings(&outcome, &[("orders", file, Some(2), words)]);
    }
}

#[test]
fn a_page_of_another_kind_of_relation() {
    let cluster = without_checksums();
    let foreign = fs::read(cluster.file(file("counter"))).unwrap();
    for relation in [
        "kinds",
        "kinds_partial",
        "kinds_hash",
        "kinds_bloom",
        "kinds_gist",
        "kinds_spgist",
        "kinds_brin",
    ] {
        let outcome = check_with(&cluster, "kinds", file(relation), |bytes| {
            page(bytes, 1).copy_from_slice(&foreign);
        });
        assert_findings(
            &outcome,
            &[(relation, file(relation), Some(1), "invalid page")],
        );
    }
}

#[test]
fn missing_and_misshapen_files_stop_nothing() {
    let cluster = with_checksums();
    fs::remove_file(cluster.file(file("kinds"))).unwrap();
    cluster.edit_page(file("kinds_gin"), 1, |page| page[5000] ^= 1);
    cluster.truncate(file("orders"), 10 * PAGE_SIZE as u64 + 4096);
    cluster.edit_page(file("orders"), 4, |page| page[5000] ^= 1);
    // A later segment shows that the first has lost its end. Its pages are in the wrong place, too.
    let second = format!("{}.1", file("bare"));
    fs::copy(cluster.file(file("counter")), cluster.file(&second)).unwrap();
    cluster.truncate(file("kinds_hash"), 0);
    assert_findings(
        &check(&cluster, ""),
        &[
            ("bare", file("bare"), None, "a later segment"),
            ("bare", &second, Some(131_072), "checksum"),
            ("kinds", file("kinds"), None, "missing"),
            ("kinds_gin", file("kinds_gin"), Some(1), "checksum"),
            ("kinds_hash", file("kinds_hash"), Some(0), "empty"),
            (
                "orders",
                file("orders"),
                None,
                "not a whole number of pages",
            ),
            ("orders", file("orders"), Some(4), "checksum"),
        ],
    );
}

#[test]
fn what_is_not_damage() {
    let cluster = with_checksums();
    for relation in [
        "orders",
        "orders_pkey",
        "vacuumed",
        "kinds_gin",
        "kinds_gist",
        "kinds_bloom",
        "toast",
    ] {
        let length = fs::metadata(cluster.file(file(relation))).unwrap().len();
        cluster.truncate(file(relation), length + 3 * PAGE_SIZE as u64);
    }
    fs::remove_file(cluster.file(file("scratch"))).unwrap();
    fs::write(cluster.file(file("kinds_invalid")), [0xAB; 9000]).unwrap();
    fs::write(
        cluster.file(file("orders")).with_file_name("999999"),
        [0xAB; 9000],
    )
    .unwrap();
    assert_nothing_but_gaps(&check(&cluster, ""));
}

#[test]
fn a_file_that_cannot_be_read_is_named_and_the_rest_are_done() {
    let cluster = with_checksums();
    fs::set_permissions(
        cluster.file(file("bare")),
        std::os::unix::fs::PermissionsExt::from_mode(0o0),
    )
    .unwrap();
    let run = || cluster.tools("check --format json").unprivileged().run();
    run().assert_error(1, &["public.bare", "permission"]);
    cluster.edit_page(file("orders"), 4, |page| page[5000] ^= 1);
    assert_findings(&run(), &[("orders", file("orders"), Some(4), "checksum")]);

    let outcome = check(&cluster, "absent pg_tables vacuumed");
    outcome
        .assert_code(1)
        .assert_message(&["absent"])
        .assert_message(&["pg_tables", "no files"]);
}

#[test]
fn random_damage_never_crashes() {
    assert_survives_random_damage(&[
        ("check hot", "hot"),
        ("check toasty", "toasty"),
        ("check bt_holes", "bt_holes_k"),
        ("check bt_dedup", "bt_dedup"),
        ("check hs_skew", "hs_skew_k"),
        ("check gn_tags", "gn_tags"),
    ]);
}
