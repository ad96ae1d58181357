//! Damage that shows only between the pages of an index.

use tests::{Cluster, PAGE_SIZE};

use super::victim::*;

const ROOT: u32 = 3;

/// A TID's block, which has its high half first.
fn block_field(block: u16) -> [u8; 4] {
    (u32::from(block) << 16).to_le_bytes()
}

#[test]
fn broken_links_and_order_in_a_btree() {
    let cases: [(u32, Edit, u32, &str); 13] = [
        (
            5,
            |page| put(page, BTREE_NEXT, 8_u32.to_le_bytes()),
            5,
            "right link",
        ),
        (
            5,
            |page| put(page, BTREE_NEXT, 5_u32.to_le_bytes()),
            5,
            "right link",
        ),
        (
            5,
            |page| put(page, BTREE_NEXT, 900_u32.to_le_bytes()),
            5,
            "past the end",
        ),
        (
            5,
            |page| put(page, BTREE_PREVIOUS, 1_u32.to_le_bytes()),
            5,
            "left link",
        ),
        (
            5,
            |page| put(page, BTREE_PREVIOUS, 0_u32.to_le_bytes()),
            5,
            "left link",
        ),
        (5, |page| page[BTREE_LEVEL] = 1, 5, "level"),
        (5, |page| page[BTREE_FLAGS] |= 4, 5, "deleted"),
        (5, |page| page.fill(0), 5, "all zeros"),
        (
            5,
            |page| page[pointer(7)..pointer(9)].rotate_left(4),
            5,
            "item 8: its key is out of order",
        ),
        (
            5,
            |page| put_in_item(page, 1, 8, 1200_i32.to_le_bytes()),
            5,
            "out of order with the page's high key",
        ),
        (
            5,
            |page| put_in_item(page, 1, 8, 5000_i32.to_le_bytes()),
            5,
            "bound that its parent gives",
        ),
        (
            5,
            |page| put_in_item(page, 2, 8, 7_i32.to_le_bytes()),
            5,
            "out of order with the bound",
        ),
        (ROOT, |page| page.fill(0), ROOT, "all zeros"),
    ];
    let (cluster, file) = (without_checksums(), file("orders_pkey"));
    let check_edited = |block, edit: Edit, flags: &str| {
        check_with(&cluster, &format!("orders {flags}"), file, |bytes| {
            edit(page(bytes, block))
        })
    };
    for (block, edit, found, words) in cases {
        assert_findings(
            &check_edited(block, edit, ""),
            &[("orders_pkey", file, Some(found), words)],
        );
    }

    // These confuse the neighbours too. A plan of 16 blocks at a time must find the same.
    let cases: [(u32, Edit, u32, &str); 4] = [
        (ROOT, |page| remove_item(page, 15), 16, "no downlink"),
        (
            ROOT,
            |page| put_in_item(page, 4, 0, block_field(17)),
            17,
            "two downlinks",
        ),
        (0, |page| page[32] = 1, 1, "another level"),
        (0, |page| page[32..48].fill(0), 1, "no downlink"),
    ];
    for (block, edit, found, words) in cases {
        let outcome = check_edited(block, edit, "");
        assert_among(&outcome, ("orders_pkey", file, Some(found), words));
        assert_eq!(
            check_edited(block, edit, "--work-mem 1kB").stdout,
            outcome.stdout
        );
    }
}

#[test]
fn a_zeroed_page_that_another_leads_to() {
    let cluster = without_checksums();
    for (index, block) in [
        ("kinds_hash", 2),
        ("kinds_gin", 2),
        ("kinds_gist", 2),
        ("kinds_bloom", 0),
        ("kinds_brin", 0),
    ] {
        let outcome = check_with(&cluster, "kinds", file(index), |bytes| {
            page(bytes, block).fill(0)
        });
        assert_findings(&outcome, &[(index, file(index), Some(block), "all zeros")]);
    }
}

#[test]
fn a_truncated_index() {
    let file = file("orders_pkey");
    let outcome = check_with(&with_checksums(), "orders", file, |bytes| {
        bytes.truncate(8 * PAGE_SIZE)
    });
    let expected =
        [ROOT, 7].map(|block| ("orders_pkey", file, Some(block), "past the end of the file"));
    assert_findings(&outcome, &expected);
}

fn assert_healthy_to_both(cluster: &Cluster) {
    assert_nothing(&check(cluster, "orders"));
    cluster
        .copy()
        .execute("SELECT bt_index_parent_check('orders_pkey', true)");
}

/// A crash between a split and the insertion of its downlink leaves this.
#[test]
fn an_unfinished_split_is_healthy() {
    let (cluster, file) = (without_checksums(), file("orders_pkey"));
    cluster.edit_page(file, ROOT.into(), |page| remove_item(page, 5));
    assert_among(
        &check(&cluster, "orders"),
        ("orders_pkey", file, Some(6), "no downlink"),
    );
    cluster.edit_page(file, 5, |page| page[BTREE_FLAGS] |= 0x80);
    assert_healthy_to_both(&cluster);
}

/// A cancelled vacuum leaves this.
#[test]
fn a_half_dead_leaf_is_healthy() {
    let (cluster, file) = (without_checksums(), file("orders_pkey"));
    cluster.execute("DELETE FROM orders WHERE id BETWEEN 1000 AND 1600");
    cluster.edit_page(file, ROOT.into(), |page| {
        put_in_item(page, 4, 0, block_field(6));
        remove_item(page, 5);
    });
    cluster.edit_page(file, 5, |page| {
        let start = item(page, 1).start as u32;
        put(page, PD_LOWER, (pointer(2) as u16).to_le_bytes());
        put(page, pointer(1), (start | 1 << 15 | 8 << 17).to_le_bytes());
        put_in_item(page, 1, 0, [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 8, 0x20]);
        page[BTREE_FLAGS] |= 0x10;
    });
    assert_healthy_to_both(&cluster);
}

/// No vacuum reaches a page that a crash kept from being linked, so its entries go stale.
#[test]
fn a_stranded_gin_page_is_healthy() {
    let (cluster, file) = (without_checksums(), file("kinds_gin"));
    let before = std::fs::read(cluster.file(file)).unwrap();
    cluster.execute("DELETE FROM kinds WHERE id % 2 = 0; VACUUM kinds");
    let outcome = check_with(&cluster, "kinds", file, |bytes| {
        bytes.extend(&before[2 * PAGE_SIZE..])
    });
    assert_nothing(&outcome);
}
