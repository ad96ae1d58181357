//! `--html`: what the page holds, and where it may be written.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use tests::{Cluster, Fingerprint, Millrace, give_to_server_user, newest, temporary_folder};

use super::support::{mebibytes, report, sum, warehouse, with_page};

#[test]
fn the_page_holds_the_whole_report_and_refers_to_nothing() {
    let (outcome, page) = with_page(report(warehouse(), "--format json"));
    let rows = outcome.assert_code(0).rows();
    let body = page.split_once("<body>").unwrap().1;
    for row in &rows {
        for text in [&row["relation"], &row["advice"]]
            .into_iter()
            .filter_map(|value| value.as_str())
        {
            assert!(body.contains(&format!(">{text}<")), "{text}");
        }
    }
    let headline = format!(
        "<strong>{}</strong>",
        mebibytes(sum(&rows, "reclaimable_bytes"))
    );
    assert!(body.contains(&headline) && body.contains("<svg"));
    for reference in ["src=", "url(", "@import", "<link", "://"] {
        assert!(!page.contains(reference), "{reference}");
    }

    let (_, top) = with_page(report(warehouse(), "--top 1"));
    assert!(top.contains(&headline) && !top.contains("public.parted"));
}

#[test]
fn it_is_never_written_in_a_data_directory() {
    let (tablespace, wal, outside) = (temporary_folder(), temporary_folder(), temporary_folder());
    let cluster = Cluster::vacant(newest());
    cluster.initialize(&["--waldir", wal.path().to_str().unwrap()]);
    cluster.execute(&format!(
        "CREATE TABLESPACE far LOCATION '{}'",
        tablespace.path().display()
    ));
    let other = Cluster::new(newest());
    let folders = [cluster.path(), other.path(), tablespace.path(), wal.path()];
    let outside = |name: &str| outside.path().join(name);
    symlink(cluster.file("global"), outside("folder")).unwrap();
    symlink(cluster.file("absent.html"), outside("dangling")).unwrap();
    symlink("dangling", outside("chain")).unwrap();
    fs::hard_link(cluster.file("postgresql.conf"), outside("hard")).unwrap();
    let files = folders.map(Fingerprint::of);

    let inside = folders.map(|folder| folder.join("report.html"));
    let indirect = [
        "folder/report.html",
        "folder/../report.html",
        "dangling",
        "chain",
    ]
    .map(outside);
    let deep = ["pg_wal/report.html", "base/1/1259"].map(|name| cluster.file(name));
    for path in inside.iter().chain(&indirect).chain(&deep) {
        let outcome = cluster
            .tools("report --stats")
            .argument("--html")
            .argument(path)
            .run();
        outcome.assert_error(1, &["data directory"]);
        assert!(outcome.stdout.is_empty(), "{outcome}");
    }
    files.iter().for_each(Fingerprint::assert_unchanged);

    let settings = fs::read(cluster.file("postgresql.conf")).unwrap();
    cluster
        .tools("report")
        .argument("--html")
        .argument(outside("hard"))
        .text();
    assert!(fs::read(outside("hard")).unwrap().starts_with(b"<!DOCTYPE"));
    assert_eq!(fs::read(cluster.file("postgresql.conf")).unwrap(), settings);

    let database = Millrace::init();
    let marker = database.path().join("millrace");
    let outcome = database
        .tools("report")
        .argument("--html")
        .argument(marker)
        .run();
    outcome.assert_error(1, &["data directory"]);
}

#[test]
fn a_place_that_cannot_be_written_is_refused_before_the_work() {
    let folder = temporary_folder();
    symlink("circle", folder.path().join("circle")).unwrap();
    for (name, cause) in [
        ("absent/report.html", "no such file"),
        (".", "regular file"),
        ("new/", "regular file"),
        ("circle", "circle"),
    ] {
        let tools = warehouse().tools("report --stats").argument("--html");
        let outcome = tools.argument(folder.path().join(name)).run();
        outcome.assert_error(1, &[name, cause]);
    }
}

#[test]
fn a_new_page_is_private_and_a_replaced_one_keeps_its_readers() {
    let folder = temporary_folder();
    let file = folder.path().join("report.html");
    let access = || {
        let found = fs::metadata(&file).unwrap();
        (found.mode() & 0o7777, found.uid(), found.gid())
    };
    let write = || {
        report(warehouse(), "tidy")
            .argument("--html")
            .argument(&file)
            .text()
    };
    write();
    assert_eq!(access().0, 0o600);

    give_to_server_user(&file);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    let before = access();
    write();
    assert_eq!(access(), before);
}
