//! Damage in a cleanly stopped cluster gives exit code 3, and names relation, file and block.

use std::fs;

use tests::{Cluster, PAGE_SIZE, assert_same_rows, io_methods};

use crate::support::{assert_survives_random_damage, file_of, shop, shop_report};

const PD_LOWER: usize = 12;
const PD_SPECIAL: usize = 16;
/// Where line pointers start, and the contents of a metapage.
const PAGE_CONTENTS: usize = 24;

/// A copy of the shop to damage, and the file of one of its relations.
fn victim(relation: &str) -> (Cluster, String) {
    (shop().cluster.copy(), file_of(&shop().cluster, relation))
}

#[test]
fn a_wrong_checksum() {
    let (cluster, file) = victim("orders");
    cluster.edit_page(&file, 37, |page| page[5000] ^= 1);

    for method in io_methods() {
        for mode in ["stream", "block"] {
            let command = format!("pgstattuple orders --io-method {method} --read-mode {mode}");
            let outcome = cluster.tools(&command).run();
            outcome.assert_error(3, &["checksum", "public.orders", &file, "block 37"]);
        }
    }
}

#[test]
fn a_torn_page() {
    let (cluster, file) = victim("orders_pkey");
    cluster.edit_page(&file, 4, |page| page[PAGE_SIZE / 2..].fill(0));
    let outcome = cluster.tools("pgstatindex orders_pkey").run();
    outcome.assert_error(3, &["orders_pkey", &file, "block 4"]);
}

/// The block number is part of the checksum, which catches a write that landed in the wrong place.
#[test]
fn a_sound_page_in_the_wrong_place() {
    let (cluster, file) = victim("orders");
    let bytes = fs::read(cluster.file(&file)).unwrap();
    cluster.edit_page(&file, 9, |page| page.copy_from_slice(&bytes[..PAGE_SIZE]));
    cluster
        .tools("pgstattuple orders")
        .run()
        .assert_error(3, &["checksum", &file, "block 9"]);
}

#[test]
fn nonsensical_pages_without_checksums() {
    let sound = shop().cluster.copy().without_checksums();
    // A normal item of 100 bytes at offset 8180.
    let item_past_the_end = (8180_u32 | 1 << 15 | 100 << 17).to_le_bytes();
    let cases: [(&str, &str, u64, usize, &[u8]); 7] = [
        ("pgstattuple", "orders", 2, 0, &[0xAB; PAGE_SIZE]),
        (
            "pgstattuple",
            "orders",
            2,
            PD_LOWER,
            &8190_u16.to_le_bytes(),
        ),
        (
            "pgstattuple",
            "orders",
            2,
            PD_SPECIAL,
            &9000_u16.to_le_bytes(),
        ),
        (
            "pgstattuple",
            "orders",
            2,
            PAGE_CONTENTS,
            &item_past_the_end,
        ),
        ("pgstatindex", "orders_pkey", 0, PAGE_CONTENTS, b"junk"),
        (
            "pgstatindex",
            "orders_pkey",
            2,
            PD_SPECIAL,
            &8192_u16.to_le_bytes(),
        ),
        (
            "pgstathashindex",
            "orders_hash",
            2,
            PAGE_SIZE - 4,
            &[0x0F, 0],
        ),
    ];

    let copy = sound.copy();
    let server = copy.start();
    for (command, relation, block, offset, bytes) in cases {
        let file = server.client().file_of(relation);
        let original = fs::read(sound.file(&file)).unwrap();
        sound.edit_page(&file, block, |page| {
            page[offset..][..bytes.len()].copy_from_slice(bytes)
        });

        let outcome = sound.tools(command).argument(relation).run();
        outcome.assert_error(3, &[relation, &file, &format!("block {block}")]);
        fs::write(sound.file(&file), original).unwrap();
    }
}

#[test]
fn random_damage_never_crashes() {
    assert_survives_random_damage(&[
        ("pgstattuple multi", "multi"),
        ("pgstattuple geo_gist", "geo_gist"),
        ("pgstattuple hs_skew_k", "hs_skew_k"),
        ("pgstattuple bt_dedup", "bt_dedup"),
        ("pgstattuple-approx approx_mixed", "approx_mixed"),
        ("pgstatindex bt_drained_pkey", "bt_drained_pkey"),
        ("pgstathashindex hs_skew_k", "hs_skew_k"),
        ("pgstatginindex empty_gin", "empty_gin"),
        ("pgstatbloomindex bl_default", "bl_default"),
        ("list", "pg_class"),
        ("list", "pg_database"),
    ]);
}

#[test]
fn a_missing_file() {
    let (cluster, file) = victim("orders");
    fs::remove_file(cluster.file(&file)).unwrap();
    cluster
        .tools("pgstattuple orders")
        .run()
        .assert_error(3, &["public.orders", &file]);
}

#[test]
fn a_partial_last_page() {
    let (cluster, file) = victim("orders");
    cluster.truncate(&file, 10 * PAGE_SIZE as u64 + 4096);
    cluster
        .tools("pgstattuple orders")
        .run()
        .assert_error(3, &["public.orders", &file]);
}

#[test]
fn a_damaged_catalog() {
    let (cluster, file) = victim("pg_class");
    cluster.edit_page(&file, 1, |page| page[5000] ^= 1);
    cluster
        .tools("list")
        .run()
        .assert_error(3, &["pg_class", &file, "block 1"]);
}

#[test]
fn a_damaged_control_file_or_relation_map() {
    for file in ["global/pg_control", "global/pg_filenode.map"] {
        let cluster = shop().cluster.copy();
        let mut bytes = fs::read(cluster.file(file)).unwrap();
        bytes[40] ^= 1;
        fs::write(cluster.file(file), bytes).unwrap();
        cluster.tools("list").run().assert_error(3, &[file]);
    }
}

/// Guessing an outcome would give figures that look right and are not.
#[test]
fn missing_transaction_status() {
    let cluster = shop().cluster.copy();
    fs::remove_file(cluster.file("pg_xact/0000")).unwrap();
    cluster
        .tools("pgstattuple customers")
        .run()
        .assert_error(3, &["pg_xact"]);
}

#[test]
fn damage_outranks_a_refusal_and_spares_other_relations() {
    let (cluster, file) = victim("orders");
    cluster.edit_page(&file, 0, |page| page[5000] ^= 1);

    for names in ["absent orders customers", "customers orders absent"] {
        let outcome = cluster
            .tools(&format!("pgstattuple {names} --format json"))
            .run();
        outcome
            .assert_code(3)
            .assert_message(&["absent"])
            .assert_message(&["checksum"]);
        assert_same_rows(&outcome.rows(), &[shop_report("customers")], names);
    }
}
