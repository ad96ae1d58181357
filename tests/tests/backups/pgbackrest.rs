//! pgBackRest's repositories, against what it restores.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tempfile::TempDir;
use tests::{Cluster, Fingerprint, PgBackRest, Tools, postgres_15, run, temporary_folder};

use crate::support::{
    Harm, Origin, assert_found, assert_same_answers, copy_of, file_with, tools_on, under_load,
};

pub const VARIABLE: &str = "PGBACKREST_REPO1_CIPHER_PASS";
pub const PASSPHRASE: &str = "open-sesame-1234";

/// Three repositories. The first has a full, a differential and an incremental set, each with another `n` in `counter`.
pub struct Repositories {
    pub program: PgBackRest,
    /// That of `counter`.
    file: String,
    /// The time, position and transaction of the change before each set of the first, and of one after the last.
    changes: Vec<[String; 3]>,
}

pub static REPOSITORIES: LazyLock<Repositories> = LazyLock::new(|| {
    let encrypted = [
        "bundle=y",
        "bundle-limit=64KiB",
        "cipher-type=aes-256-cbc",
        &format!("cipher-pass={PASSPHRASE}"),
    ];
    let (origin, program) = (
        Origin::new(postgres_15()),
        PgBackRest::new(&[&[], &encrypted, &["bundle=y"]]),
    );
    let server = program.start(&origin.cluster);
    let back_up = |salt, flags: &str| {
        under_load(&server, salt, || {
            program.run(
                &origin.cluster,
                &server,
                &format!("backup --start-fast {flags}"),
            )
        });
    };
    let mut changes = Vec::new();
    let mut change = || {
        let id = server.client().value("BEGIN; DELETE FROM counter WHERE id = (SELECT min(id) FROM counter); SELECT txid_current(); COMMIT");
        let [time, position] = ["now()", "pg_current_wal_lsn()"]
            .map(|it| server.client().value(&format!("SELECT {it}")));
        changes.push([time, position, id]);
    };
    for (salt, kind) in (0..).zip(["full", "diff", "incr"]) {
        change();
        back_up(salt, &format!("--repo=1 --type={kind} --compress-level=1"));
    }
    back_up(3, "--repo=2 --type=full --compress-type=zst");
    back_up(4, "--repo=2 --type=incr --compress-type=zst");
    back_up(5, "--repo=3 --type=full --compress-type=none");
    back_up(6, "--repo=3 --type=full --compress-type=lz4");
    back_up(
        7,
        "--repo=3 --type=full --compress-type=bz2 --compress-level=1",
    );
    change();
    server.client().execute("INSERT INTO far VALUES (0)");
    program.run(&origin.cluster, &server, "check");
    Repositories {
        file: server.client().file_of("counter"),
        program,
        changes,
    }
});

impl Repositories {
    pub fn labels(&self, number: u32) -> Vec<String> {
        let names = fs::read_dir(self.program.repository(number).join("backup/main")).unwrap();
        let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut labels: Vec<_> = names.filter(|name| name.starts_with('2')).collect();
        labels.sort();
        labels
    }

    fn tools(&self, number: u32, arguments: &str) -> Tools {
        tools_on(&self.program.repository(number), arguments).variable(VARIABLE, PASSPHRASE)
    }

    /// What pgBackRest restores and a server recovers, up to the end of a set or else of the archive.
    pub fn restore(&self, number: u32, label: Option<&str>) -> (Cluster, TempDir) {
        let (cluster, tablespace) = (Cluster::vacant(postgres_15()), temporary_folder());
        let target = label.map_or(String::new(), |it| {
            format!("--set={it} --type=immediate --target-action=promote")
        });
        let flags = format!(
            "restore --repo={number} {target} --tablespace-map-all={}",
            tablespace.path().display()
        );
        run(&mut self.program.command(&cluster, &flags));
        let server = cluster.start();
        server.wait_until("SELECT NOT pg_is_in_recovery()");
        server.stop();
        (cluster, tablespace)
    }
}

#[test]
fn every_kind_of_set_answers_as_the_restored_cluster() {
    let all = &*REPOSITORIES;
    for (number, at) in [(1, 1), (1, 2), (2, 1), (3, 0), (3, 1)] {
        let (label, before) = (
            &all.labels(number)[at],
            Fingerprint::of(&all.program.repository(number)),
        );
        let (restored, _tablespace) = all.restore(number, Some(label));
        assert_same_answers(
            |command| all.tools(number, command).arguments(["--set", label]),
            &restored,
        );
        before.assert_unchanged();
    }
    let (restored, _tablespace) = all.restore(3, None);
    assert_same_answers(
        |command| all.tools(3, command).arguments(["--at", "latest"]),
        &restored,
    );
}

#[test]
fn the_set_is_the_newest_that_fits_the_moment() {
    let (all, labels) = (&*REPOSITORIES, REPOSITORIES.labels(1));
    let read = |target: &[&str]| {
        let source = all.tools(1, "info").arguments(target).json()[0]["source"]
            .as_str()
            .unwrap()
            .to_owned();
        let count = all
            .tools(1, "scan counter --count")
            .arguments(target)
            .text();
        (
            labels
                .iter()
                .position(|label| source.ends_with(label))
                .unwrap(),
            1000 - count.trim().parse::<usize>().unwrap(),
        )
    };
    assert_eq!(read(&[]), (2, 3));
    for (earlier, [time, position, id]) in all.changes[1..].iter().enumerate() {
        assert_eq!(read(&["--at", time]), (earlier, earlier + 2));
        assert_eq!(read(&["--at", position]), (earlier, earlier + 2));
        assert_eq!(
            read(&["--at", &format!("before:{id}")]),
            (earlier, earlier + 1)
        );
    }
    all.tools(1, "list")
        .arguments(["--at", &all.changes[0][0]])
        .run()
        .assert_error(1, &["earlier backup"]);

    let ids = |tools: Tools| {
        tools
            .json()
            .iter()
            .map(|row| row["xid"].to_string())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        ids(all.tools(1, "transactions counter")),
        [all.changes[3][2].as_str()]
    );
    let since = all
        .tools(1, "transactions counter")
        .arguments(["--since", &all.changes[1][0]]);
    assert_eq!(ids(since), [all.changes[2][2].as_str(), &all.changes[3][2]]);
}

#[test]
fn an_object_that_is_lost_cut_edited_or_older_is_found() {
    let (all, labels) = (&*REPOSITORIES, REPOSITORIES.labels(1));
    let copy = copy_of(&all.program.repository(1));
    let set = |at: usize| copy.path().join("backup/main").join(&labels[at]);
    let object = |at: usize, file: &str| set(at).join(format!("pg_data/{file}.gz"));
    for harm in Harm::all(&object(0, &all.file)) {
        harm.during(&object(2, &all.file), || {
            assert_found(tools_on(copy.path(), "check"), &all.file);
            tools_on(copy.path(), "scan counter")
                .run()
                .assert_error(3, &[&all.file]);
        });
    }
    Harm::Lost.during(&object(0, "pg_hba.conf"), || {
        assert_found(tools_on(copy.path(), "check"), "pg_hba.conf")
    });
    for name in [
        set(2).join("backup.manifest"),
        copy.path().join("backup/main/backup.info"),
    ] {
        Harm::Edited.during(&name, || {
            assert_found(tools_on(copy.path(), "check"), name.to_str().unwrap());
            assert_eq!(
                tools_on(copy.path(), "scan counter --count").text(),
                "997\n"
            );
        });
    }
    let segment = first_segment(copy.path(), &set(2));
    for harm in [Harm::Lost, Harm::Cut] {
        harm.during(&segment, || {
            assert_found(
                tools_on(copy.path(), "check"),
                &segment.file_name().unwrap().to_str().unwrap()[..24],
            )
        });
    }
    fs::remove_dir_all(set(0)).unwrap();
    tools_on(copy.path(), "check")
        .run()
        .assert_error(1, &[&labels[0], "missing"]);

    let bundled = copy_of(&all.program.repository(2));
    let bundle = |at: usize| {
        bundled
            .path()
            .join("backup/main")
            .join(&all.labels(2)[at])
            .join("bundle/1")
    };
    for harm in Harm::all(&bundle(0)) {
        harm.during(&bundle(1), || {
            assert_found(
                tools_on(bundled.path(), "check").variable(VARIABLE, PASSPHRASE),
                "bundle/1",
            )
        });
    }
}

fn first_segment(repository: &Path, set: &Path) -> PathBuf {
    let manifest = fs::read_to_string(set.join("backup.manifest")).unwrap();
    let name = &manifest.split_once("backup-archive-start=\"").unwrap().1[..24];
    file_with(
        &repository.join("archive/main/15-1").join(&name[..16]),
        &format!("{name}-"),
    )
}

#[test]
fn what_is_missing_from_the_command_is_named() {
    let all = &*REPOSITORIES;
    let check = || tools_on(&all.program.repository(2), "check");
    check().run().assert_error(1, &["encrypted", VARIABLE]);
    let outcome = check().variable(VARIABLE, "not-the-one").run();
    assert!(
        !outcome
            .assert_error(1, &["passphrase", "wrong"])
            .stderr
            .contains("not-the-one")
    );
    check()
        .variable("PGBACKREST_REPO2_CIPHER_PASS", PASSPHRASE)
        .run()
        .assert_code(0);
    all.tools(1, "list --set yesterday")
        .run()
        .assert_error(1, &["yesterday", &all.labels(1)[0]]);
    tools_on(&all.program.repository(1).join("backup/main"), "list")
        .run()
        .assert_error(1, &["name the repository"]);

    let copy = copy_of(&all.program.repository(1));
    std::os::unix::fs::symlink("main", copy.path().join("backup/second")).unwrap();
    tools_on(copy.path(), "list")
        .run()
        .assert_error(1, &["main", "second", "--stanza"]);
    tools_on(copy.path(), "list --stanza main").text();
}
