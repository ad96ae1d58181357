//! Backups, standbys and archives, at the moments that a server recovers to.

use std::fs;
use std::process::Command;

use pgdata::RecoveryOptions;
use tests::{Cluster, Fingerprint, Server, newest, on_every_installation, temporary_folder};

use crate::bank::{self, Load};
use crate::crashes::assert_same_pages;
use crate::{IMAGES, random, workload};

fn assert_sound(cluster: &Cluster, flags: &[&str]) {
    let outcome = cluster.tools("check").arguments(flags).run();
    assert!(
        !outcome
            .assert_quiet_success()
            .stdout
            .contains("single pages"),
        "{outcome}"
    );
}

fn catch_up(standby: &Server<'_>, primary: &Server<'_>) {
    let end = primary.client().value("SELECT pg_current_wal_flush_lsn()");
    standby.wait_until(&format!("SELECT pg_last_wal_replay_lsn() >= '{end}'"));
}

/// A server's balance once it has recovered a copy of `backup` with these settings.
fn recovered(backup: &Cluster, archive: &str, settings: &[&str]) -> String {
    let copy = backup.copy();
    fs::write(copy.file("recovery.signal"), "").unwrap();
    let restore = format!("restore_command='cp {archive}/%f %p'");
    let server =
        copy.start_with(&[&[&*restore, "recovery_target_action=pause"], settings].concat());
    server.wait_until("SELECT CASE WHEN pg_is_in_recovery() THEN pg_get_wal_replay_pause_state() = 'paused' ELSE true END");
    bank::theirs(&server)
}

#[test]
fn backups_and_standbys_under_load() {
    on_every_installation(|installation| {
        let cluster = bank::new(installation);
        let primary = cluster.start_with(&[IMAGES, "wal_keep_size=1GB", "shared_buffers=1MB"]);
        let load = Load::start(&primary.client(), 500);
        bank::let_run(&primary, 50);
        let (backup, follower) = (
            primary.base_backup(&[]),
            primary.base_backup(&["--write-recovery-conf"]),
        );
        let standby = follower.start_with(&["shared_buffers=1MB"]);
        bank::let_run(&primary, 50);
        catch_up(&standby, &primary);
        let second_hand = standby.base_backup(&[]);
        bank::let_run(&primary, 50);
        drop(load);
        primary.client().execute(
            "BEGIN; INSERT INTO pgbench_history (delta) VALUES (9); PREPARE TRANSACTION 'open'",
        );
        catch_up(&standby, &primary);
        let latest = bank::theirs(&standby);
        assert_eq!(bank::ours(&follower, &[]), latest);
        assert_eq!(follower.tools("info").json()[0]["state"], "running standby");
        standby.stop();

        assert_eq!(bank::ours(&follower, &[]), latest);
        assert_eq!(follower.tools("info").json()[0]["state"], "standby");
        assert_sound(&follower, &[]);
        for backup in [&backup, &second_hand] {
            let before = Fingerprint::of(backup.path());
            let at_its_end = bank::ours(backup, &[]);
            assert_sound(backup, &[]);
            let info = backup.tools("info").json().remove(0);
            assert_eq!(
                (&info["state"], &info["lsn"]),
                (&"backup".into(), &info["consistent_lsn"])
            );
            before.assert_unchanged();
            let _ = fs::remove_file(backup.file("standby.signal"));
            assert_eq!(
                at_its_end,
                recovered(backup, "/nowhere", &["recovery_target=immediate"])
            );
        }
    });
}

#[test]
fn twenty_targets_across_a_promotion() {
    on_every_installation(|installation| {
        let (cluster, folder) = (bank::new(installation), temporary_folder());
        let archive = folder.path().to_str().unwrap();
        let mut random = random(installation.major);
        // The newest version has all twenty, and each of the others one of each sort on each timeline.
        let rounds = if installation.major == newest().major {
            10
        } else {
            4
        };
        let mut targets = Vec::new();
        let mut work = |server: &Server<'_>| {
            let _load = Load::start(&server.client(), 1000);
            for _ in 0..rounds {
                bank::let_run(server, random.u32(1..30));
                let (ask, name) = (|query: &str| server.client().value(query), targets.len());
                targets.push(match name % 4 {
                    0 => ask("SELECT clock_timestamp() || '|time'"),
                    1 => ask("SELECT pg_current_wal_insert_lsn() || '|lsn'"),
                    2 => ask(&format!(
                        "SELECT '{name}|name' FROM pg_create_restore_point('{name}')"
                    )),
                    _ => ask("SELECT max(xmin::text::int) || '|xid' FROM pgbench_history"),
                });
            }
            bank::let_run(server, 5);
        };
        let primary = bank::start_archiving(&cluster, folder.path(), &["wal_keep_size=1GB"]);
        let (backup, follower) = (
            primary.base_backup(&["--wal-method=none"]),
            primary.base_backup(&["--write-recovery-conf"]),
        );
        let standby = bank::start_archiving(&follower, folder.path(), &[]);
        bank::let_run_once(&primary);
        work(&primary);
        catch_up(&standby, &primary);
        standby.client().execute("SELECT pg_promote()");
        // The old timeline runs on past the fork.
        bank::let_run_once(&primary);
        bank::archive_all(&primary);
        work(&standby);
        bank::archive_all(&standby);

        assert_eq!(
            bank::ours(&backup, &["--wal", archive]),
            bank::theirs(&standby)
        );
        assert_eq!(
            bank::ours(&backup, &["--wal", archive, "--timeline", "1"]),
            bank::theirs(&primary)
        );
        assert_eq!(
            backup.tools("info --wal").argument(archive).json()[0]["timeline"],
            2
        );
        assert_sound(&backup, &["--wal", archive]);
        for target in &targets {
            let (value, sort) = target.split_once('|').unwrap();
            let prefix = match sort {
                "name" => "name:",
                "xid" => "before:",
                _ => "",
            };
            let settings = [
                format!("recovery_target_{sort}='{value}'"),
                format!("recovery_target_inclusive={}", sort != "xid"),
            ];
            let ours = bank::ours(
                &backup,
                &["--wal", archive, "--at", &format!("{prefix}{value}")],
            );
            assert_eq!(
                ours,
                recovered(&backup, archive, &[&settings[0], &settings[1]]),
                "{target}"
            );
        }

        // The old primary has followed timeline 1 too far.
        primary.stop();
        let outcome = cluster.tools("list --wal").argument(archive).run();
        outcome.assert_error(
            1,
            &["timeline 2 branches off timeline 1", "choose timeline 1"],
        );
        backup
            .tools("list --timeline 3 --wal")
            .argument(archive)
            .run()
            .assert_error(1, &["00000003.history"]);
    });
}

#[test]
fn databases_that_are_copied_moved_and_dropped() {
    on_every_installation(|installation| {
        let (cluster, archive) = (Cluster::new(installation), temporary_folder());
        let server =
            bank::start_archiving(&cluster, archive.path(), &["allow_in_place_tablespaces=on"]);
        server
            .client()
            .execute("CREATE DATABASE first; CREATE DATABASE doomed");
        server.client_of("first").execute(workload::SCHEMA);
        let backup = server.base_backup(&[]);
        let mut random = random(installation.major);
        let mut change = |name| {
            server
                .client_of(name)
                .execute(&workload::statements(&mut random, 8))
        };
        let strategy = if installation.major > 14 {
            "STRATEGY file_copy"
        } else {
            ""
        };
        change("first");
        server.client().execute(&format!(
            "CREATE DATABASE second TEMPLATE first {strategy}; DROP DATABASE doomed"
        ));
        change("first");
        change("second");
        server.client().execute("CREATE TABLESPACE space LOCATION ''; ALTER DATABASE second SET TABLESPACE space; CREATE DATABASE third TEMPLATE second");
        change("second");
        bank::archive_all(&server);
        let expected = server
            .client_of("second")
            .execute("SELECT sum(id) FROM items");
        drop(server);

        let recovered = backup.copy();
        fs::write(recovered.file("recovery.signal"), "").unwrap();
        let restore = format!("restore_command='cp {}/%f %p'", archive.path().display());
        let server =
            recovered.start_with(&[&restore, "hot_standby=off", "allow_in_place_tablespaces=on"]);
        while recovered.file("recovery.signal").exists() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        server.stop();
        let mut options = RecoveryOptions::default();
        options.archives.push(archive.path().to_owned());
        assert_same_pages(&backup, &options, &recovered);
        let scan = backup
            .tools("scan items -d second --sum id --wal")
            .argument(archive.path());
        assert_eq!(scan.text(), expected);
        assert_sound(&backup, &["--wal", archive.path().to_str().unwrap()]);
    });
}

#[test]
fn times_in_the_second_of_a_backup_s_checkpoint() {
    let (cluster, folder) = (Cluster::new(newest()), temporary_folder());
    let server = bank::start_archiving(&cluster, folder.path(), &[]);
    let client = server.client();
    client.execute("CREATE TABLE events (id int); CHECKPOINT");
    let next_second = "DO $$ BEGIN PERFORM pg_sleep(1 - extract(epoch FROM now()) % 1); END $$;";
    let before = client.execute(&format!(
        "{next_second} SELECT now(); INSERT INTO events VALUES (1)"
    ));
    let backup = server.base_backup(&["--wal-method=none"]);
    let after = client.value("SELECT now()");
    // A later checkpoint says nothing about the moments before it.
    client.execute(&format!(
        "{next_second} CHECKPOINT; INSERT INTO events VALUES (2)"
    ));
    bank::archive_all(&server);

    let count = |time: &str| {
        (backup
            .tools("scan events --count --wal")
            .argument(folder.path()))
        .arguments(["--at", time.trim()])
    };
    count(&before).run().assert_error(1, &["earlier backup"]);
    assert_eq!(count(&after).text(), "1\n");
}

#[test]
fn compressed_archives_and_targets_out_of_reach() {
    let (cluster, folder) = (bank::new(newest()), temporary_folder());
    let archive = folder.path().to_str().unwrap();
    let server = bank::start_archiving(&cluster, folder.path(), &[]);
    let early = server.client().value("SELECT pg_current_wal_lsn()");
    let backup = server.base_backup(&["--wal-method=none"]);
    for _ in 0..4 {
        bank::let_run_once(&server);
        bank::archive_all(&server);
    }
    let mut segments: Vec<_> =
        (fs::read_dir(archive).unwrap().map(|it| it.unwrap().path())).collect();
    segments.retain(|path| path.extension().is_none());
    segments.sort();
    let tools = [
        &["gzip"][..],
        &["lz4", "--rm", "-qm"],
        &["zstd", "--rm", "-q"],
    ];
    for (segment, tool) in segments.iter().rev().zip(tools) {
        tests::run(
            Command::new(newest().path_of_tool(tool[0]))
                .args(&tool[1..])
                .arg(segment),
        );
    }
    assert_eq!(
        bank::ours(&backup, &["--wal", archive]),
        bank::theirs(&server)
    );

    let refused = |target: &str, words: &[&str]| {
        let outcome = backup
            .tools("scan pgbench_branches")
            .arguments(["--wal", archive, "--at", target])
            .run();
        assert_eq!(outcome.assert_error(1, words).stdout, "");
    };
    refused(
        &early,
        &[&early, "before", "consistent", "where the backup ended"],
    );
    refused("2001-01-01", &["2001-01-01", "before", "consistent"]);
    refused(
        "2999-01-01 10:00+02",
        &[
            "2999-01-01 08:00:00+00",
            "not reached",
            "next segment would be 0000",
        ],
    );
    refused("FF/0", &["FF/0", "not reached"]);
    refused("name:absent", &["name:absent", "not reached"]);
    refused("before:99999", &["before:99999", "not reached"]);
    backup.tools("list --at yesterday").run().assert_code(2);
    backup
        .tools("list --wal /nowhere")
        .run()
        .assert_error(1, &["/nowhere", "no such folder"]);
    cluster
        .tools("list --at")
        .argument(&early)
        .run()
        .assert_error(1, &["before", "consistent", "earlier backup"]);
}
