//! Damage in what describes the relations is a finding too, and hides as little else as it can.

use std::fs;

use super::victim::*;

#[test]
fn a_bad_page_in_a_catalog() {
    let cluster = with_checksums();
    cluster.edit_page(file("orders"), 4, |page| page[5000] ^= 1);
    // Without the last two, nothing tells whose file that is.
    for (catalog, owner) in [
        ("pg_attribute", "orders"),
        ("pg_class", ""),
        ("pg_database", ""),
    ] {
        let outcome = check_with(&cluster, "--all-databases", file(catalog), |bytes| {
            bytes[5000] ^= 1
        });
        outcome.assert_warning(&["left out"]);
        assert_findings(
            &outcome,
            &[
                (catalog, file(catalog), Some(0), "checksum"),
                (owner, file("orders"), Some(4), "checksum"),
            ],
        );
    }
}

#[test]
fn a_damaged_control_file_or_relation_map() {
    let cluster = with_checksums();
    for file in ["global/pg_control", "global/pg_filenode.map"] {
        let outcome = check_with(&cluster, "", file, |bytes| bytes[40] ^= 1);
        assert_findings(&outcome, &[("", file, None, "checksum")]);
    }
}

#[test]
fn lost_rows_of_a_catalog_do_not_cascade() {
    let cluster = with_checksums();
    let blocks = fs::metadata(cluster.file(file("pg_attribute")))
        .unwrap()
        .len()
        / 8192;
    cluster.truncate(file("pg_attribute"), 8192 * (blocks / 2));
    let outcome = check(&cluster, "");
    assert_among(
        &outcome,
        (
            "pg_attribute",
            file("pg_attribute"),
            Some(blocks as u32 / 2),
            "the file ends",
        ),
    );
    assert!(outcome.rows().len() < 20, "{outcome}");
}

#[test]
fn lost_transaction_status() {
    let cluster = with_checksums();
    fs::remove_file(cluster.file("pg_xact/0000")).unwrap();
    let outcome = check(&cluster, "");
    assert_among(
        &outcome,
        ("", "pg_xact/0000", None, "status of transaction"),
    );
    assert!(outcome.rows().len() < 20, "{outcome}");
}
