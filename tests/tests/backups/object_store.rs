//! Backups in MinIO.

use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use tests::{Cluster, ObjectStore, Reaction, newest, temporary_file};

use crate::pgbackrest::{PASSPHRASE, REPOSITORIES, VARIABLE};
use crate::support::{IMAGES, Origin, assert_found, assert_same_answers, under_load};
use crate::tars::restore;

const PASS: Reaction = Reaction::Pass(Duration::ZERO);

static STORE: LazyLock<ObjectStore> = LazyLock::new(ObjectStore::start);

/// A plain tar with a table of 25 MB, and its path in the store.
static LARGE: LazyLock<(Cluster, String)> = LazyLock::new(|| {
    let cluster = Cluster::new(newest());
    let server = cluster.start();
    server.client().execute("CREATE TABLE large WITH (fillfactor = 10) AS SELECT g AS id, repeat('x', 900) FROM generate_series(1, 3000) g");
    let backup = server.base_backup(&["--format=tar"]);
    let path = STORE.upload(backup.path(), "large");
    (backup, path)
});

#[test]
fn tars_and_repositories_answer_as_the_restored_cluster() {
    let (origin, proxy) = (Origin::new(newest()), STORE.proxy(|_| PASS));
    let server = origin.cluster.start_with(&[IMAGES]);
    for compression in ["none", "zstd"] {
        let backup = under_load(&server, 0, || {
            server.base_backup(&["--format=tar", "--compress", compression])
        });
        let (path, (restored, _tablespace)) =
            (STORE.upload(backup.path(), compression), restore(&backup));
        assert_same_answers(
            |command| proxy.tools(&format!("{command} -D {path}/ --at latest")),
            &restored,
        );
    }
    let path = STORE.upload(&REPOSITORIES.program.repository(2), "repository");
    let (restored, _tablespace) = REPOSITORIES.restore(2, None);
    assert_same_answers(
        |command| {
            proxy
                .tools(&format!("{command} -D {path} --at latest"))
                .variable(VARIABLE, PASSPHRASE)
        },
        &restored,
    );
}

#[test]
fn a_plain_chain_is_listed_in_pages_and_needs_no_empty_folders() {
    let cluster = Cluster::new(newest());
    let server = cluster.start_with(&["summarize_wal=on"]);
    let tables = (0..1000).map(|number| format!("CREATE TABLE t{number} (id int);"));
    server.client().execute(
        &(tables.collect::<String>() + "INSERT INTO t999 SELECT generate_series(1, 5000)"),
    );
    let (file, full) = (server.client().file_of("t999"), server.base_backup(&[]));
    server.client().execute("DELETE FROM t999 WHERE id = 1");
    let newer = server.base_backup(&[
        "--format=tar",
        "--incremental",
        full.file("backup_manifest").to_str().unwrap(),
    ]);
    let (prior, path) = (
        STORE.upload(full.path(), "chain/full"),
        STORE.upload(newer.path(), "chain/newer"),
    );

    let later_pages = Arc::new(AtomicUsize::new(0));
    let counter = later_pages.clone();
    let proxy = STORE.proxy(move |request| {
        counter.fetch_add(
            request.contains("continuation-token").into(),
            Ordering::Relaxed,
        );
        PASS
    });
    proxy.tools(&format!("check -D {prior}")).text();
    assert!(later_pages.load(Ordering::Relaxed) > 0);
    assert_eq!(
        proxy
            .tools(&format!("scan t999 --count -D {path} --prior {prior}"))
            .text(),
        "4999\n"
    );
    STORE.upload(temporary_file("").path(), &format!("chain/full/{file}"));
    assert_found(
        proxy.tools(&format!("check -D {path} --prior {prior}")),
        &file,
    );
}

#[test]
fn a_stream_asks_for_large_ranges() {
    let outcome = STORE
        .proxy(|_| PASS)
        .tools(&format!(
            "scan large --sum id --jobs 1 --stats -D {}",
            LARGE.1
        ))
        .run();
    assert_eq!(outcome.assert_code(0).stdout, "4501500\n");
    assert!(
        outcome.statistics()[0]["reads"].as_u64().unwrap() < 3000 / 64,
        "{outcome}"
    );
}

#[test]
fn failed_and_throttled_requests_are_retried() {
    let count = AtomicUsize::new(0);
    let proxy = STORE.proxy(move |_| match count.fetch_add(1, Ordering::Relaxed) % 24 {
        0 => Reaction::Refuse(503),
        6 => Reaction::Refuse(429),
        12 => Reaction::Refuse(500),
        1 | 18 => Reaction::HangUp,
        _ => PASS,
    });
    assert_eq!(
        proxy
            .tools(&format!("scan large --sum id -D {}", LARGE.1))
            .text(),
        "4501500\n"
    );
}

#[test]
fn an_object_that_changes_midway_is_an_error_and_no_damage() {
    let path = STORE.upload(LARGE.0.path(), "changing");
    let count = AtomicUsize::new(0);
    let proxy = STORE.proxy(move |request| {
        if request.contains("base.tar") && count.fetch_add(1, Ordering::Relaxed) == 3 {
            let (changed, mut bytes) = (
                temporary_file(""),
                fs::read(LARGE.0.file("base.tar")).unwrap(),
            );
            bytes[600] ^= 1;
            fs::write(changed.path(), bytes).unwrap();
            STORE.upload(changed.path(), "changing/base.tar");
        }
        PASS
    });
    proxy
        .tools(&format!("scan large -D {path}"))
        .run()
        .assert_error(1, &["base.tar", "changed"]);
}

#[test]
fn no_error_shows_a_secret() {
    let (passing, echoing) = (
        STORE.proxy(|_| PASS),
        STORE.proxy(|_| Reaction::Refuse(400)),
    );
    let list = format!("list -D {}", LARGE.1);
    let cases = [
        (
            passing
                .tools(&list)
                .variable("AWS_SECRET_ACCESS_KEY", "hush-hush"),
            "SignatureDoesNotMatch",
        ),
        (
            echoing
                .tools(&list)
                .variable("AWS_SESSION_TOKEN", "hush-hush"),
            "400",
        ),
        (
            passing
                .tools(&list)
                .variable("AWS_ACCESS_KEY_ID", "hush\nhush"),
            "AWS_ACCESS_KEY_ID",
        ),
        (
            passing.tools("list -D s3://me:hush-hush@backups/large"),
            "AWS_",
        ),
        (
            passing.tools("list -D s3://no-such-bucket/large"),
            "NoSuchBucket",
        ),
        (
            passing.tools("list -D s3://backups/nothing"),
            "does not exist",
        ),
    ];
    for (tools, word) in cases {
        let outcome = tools.run();
        let text = &outcome.assert_error(1, &[word]).stderr;
        assert!(
            ["hush", ObjectStore::KEY, ObjectStore::SECRET]
                .iter()
                .all(|secret| !text.contains(secret)),
            "{outcome}"
        );
    }
    let saved_on_windows = format!("{}\r", ObjectStore::SECRET);
    passing
        .tools(&list)
        .variable("AWS_SECRET_ACCESS_KEY", saved_on_windows)
        .text();
}
