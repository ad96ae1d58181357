//! Each record by itself: under `wal_consistency_checking` a server logs every page as the record leaves it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use pgdata::{DataDirectory, INDEX_METHODS};
use pgwal::{Archive, GENERIC, History, Layout, Manager, OsFileSystem, Reader, Timeline};
use storage_page::Page;
use storage_smgr::Fork;
use tests::{Cluster, on_every_installation};

use crate::{masks, random, workload};

/// The kinds of record in the headers of each manager that changes pages, by their high four bits. `-` is no kind,
/// and one that starts with `!` is not redone and compared, for the reason after it.
#[rustfmt::skip]
const KINDS: [(Manager, &str); 9] = [
    (Manager::HEAP, "INSERT DELETE UPDATE !TRUNCATE:only_for_logical_decoding HOT_UPDATE CONFIRM LOCK INPLACE"),
    (Manager::HEAP2, "!REWRITE:only_for_logical_decoding PRUNE VACUUM FREEZE VISIBLE MULTI_INSERT LOCK_UPDATED \
                      !NEW_CID:only_for_logical_decoding"),
    (Manager::BTREE, "INSERT_LEAF INSERT_UPPER INSERT_META SPLIT_L SPLIT_R INSERT_POST DEDUP DELETE UNLINK_PAGE \
                      UNLINK_PAGE_META NEWROOT MARK_PAGE_HALFDEAD VACUUM !REUSE_PAGE:names_no_page META_CLEANUP"),
    (Manager::HASH, "INIT_META_PAGE INIT_BITMAP_PAGE INSERT ADD_OVFL_PAGE SPLIT_ALLOCATE_PAGE !SPLIT_PAGE:an_image \
                     SPLIT_COMPLETE MOVE_PAGE_CONTENTS SQUEEZE_PAGE DELETE SPLIT_CLEANUP UPDATE_META_PAGE VACUUM_ONE_PAGE"),
    (Manager::GIN, "- CREATE_PTREE INSERT !SPLIT:an_image !VACUUM_PAGE:an_image DELETE_PAGE UPDATE_META_PAGE INSERT_LISTPAGE \
                    DELETE_LISTPAGE VACUUM_DATA_LEAF_PAGE"),
    (Manager::GIST, "PAGE_UPDATE DELETE !PAGE_REUSE:names_no_page PAGE_SPLIT - - PAGE_DELETE !ASSIGN_LSN:names_no_page"),
    (Manager::SPGIST, "- ADD_LEAF MOVE_LEAFS ADD_NODE SPLIT_TUPLE PICKSPLIT VACUUM_LEAF VACUUM_ROOT VACUUM_REDIRECT"),
    (Manager::BRIN, "CREATE_INDEX INSERT UPDATE SAMEPAGE_UPDATE REVMAP_EXTEND DESUMMARIZE"),
    (Manager::SEQUENCE, "LOG"),
];

/// The same for the others, whose records need only be met. `crashes` compares what they lead to.
#[rustfmt::skip]
const OTHER_KINDS: [(Manager, &str); 9] = [
    (Manager::GENERIC, "GENERIC"),
    (Manager::XLOG, "CHECKPOINT_SHUTDOWN CHECKPOINT_ONLINE !NOOP:never_written NEXTOID SWITCH !BACKUP_END:met_in_targets \
                     PARAMETER_CHANGE RESTORE_POINT !FPW_CHANGE:changes_nothing !END_OF_RECOVERY:met_in_targets FPI_FOR_HINT FPI - \
                     !OVERWRITE_CONTRECORD:met_in_bad_wal !CHECKPOINT_REDO:changes_nothing"),
    (Manager::TRANSACTION, "COMMIT PREPARE ABORT COMMIT_PREPARED ABORT_PREPARED !ASSIGNMENT:changes_nothing \
                            !INVALIDATIONS:only_for_logical_decoding"),
    (Manager::STORAGE, "- CREATE TRUNCATE"),
    (Manager::CLOG, "!ZEROPAGE:met_in_crashes !TRUNCATE:removes_only_what_no_row_needs"),
    (Manager::MULTIXACT, "ZERO_OFF_PAGE ZERO_MEM_PAGE CREATE_ID !TRUNCATE_ID:removes_only_what_no_row_needs"),
    (Manager::DATABASE, "!CREATE_FILE_COPY:met_in_targets CREATE_WAL_LOG_OR_DROP"),
    (Manager::TABLESPACE, "CREATE DROP"),
    (Manager::RELMAP, "UPDATE"),
];

pub fn reader_of(cluster: &Cluster, start: pgwal::LogPosition) -> Reader {
    let control = std::fs::read(cluster.file("global/pg_control")).unwrap();
    let layout = Layout {
        major: cluster.installation().major,
        system_identifier: u64::from_le_bytes(*control.first_chunk().unwrap()),
        page_bytes: 8192,
        segment_bytes: 1 << 20,
    };
    let archive = Archive::list(Arc::new(OsFileSystem), &[cluster.file("pg_wal")], layout).unwrap();
    let history = History::read(&archive, Timeline(1)).unwrap();
    Reader::new(Arc::new(archive), history, start)
}

#[test]
fn each_leaves_its_pages_as_the_server_did() {
    on_every_installation(|installation| {
        let cluster = Cluster::new(installation);
        // Builds differ in the methods that they have.
        let methods = cluster.execute("SELECT unnest(enumvals) FROM pg_settings WHERE name = 'wal_compression' INTERSECT VALUES ('lz4'), ('zstd')");
        let has = |method| methods.contains(method);
        let compression = format!(
            "wal_compression={}",
            if has("zstd") { "zstd" } else { "on" }
        );
        let start = DataDirectory::open(cluster.path()).unwrap().moment().redo;
        let server = cluster.start_with(&[
            "wal_keep_size=10GB",
            // After a checkpoint that came by itself, a kind's only record might have nothing but images.
            "max_wal_size=100GB",
            "checkpoint_timeout=1d",
            "wal_log_hints=on",
            crate::IMAGES,
            &compression,
        ]);
        // Checking every insert takes gigabytes, so the bulk of them is logged with images that compress fast.
        let fast = if has("lz4") { "lz4" } else { "off" };
        server.client().execute(&format!(
            "{} CHECKPOINT; UPDATE items SET n = 1; ALTER DATABASE postgres SET wal_compression = {fast};
             ALTER DATABASE postgres SET wal_consistency_checking = 'all';\n\\connect\n{} VACUUM FULL pg_class; {}",
            workload::SCHEMA,
            workload::statements(&mut random(installation.major), 40),
            workload::RARE_RECORDS,
        ));
        server.stop();

        let of_indexes = INDEX_METHODS.iter().filter_map(|method| method.redo());
        let routines: Vec<_> = of_indexes
            .chain(access_heap::redo::REDO)
            .chain([GENERIC])
            .collect();
        let (mut pages, mut failures) = (HashMap::new(), BTreeMap::new());
        let (mut met, mut compared) = (BTreeSet::new(), BTreeSet::new());
        let mut reader = reader_of(&cluster, start);
        while let Some(record) = reader.next_record().unwrap() {
            let has_flag = [
                Manager::HEAP,
                Manager::HEAP2,
                Manager::BRIN,
                Manager::TRANSACTION,
            ]
            .contains(&record.manager);
            let kind = (
                record.manager,
                if has_flag {
                    record.kind & 0x70
                } else {
                    record.kind
                },
            );
            met.insert(kind);
            for block in &record.blocks {
                let name = (block.locator, block.fork, block.number);
                let before = pages
                    .remove(&name)
                    .or(block.is_initialized.then(Page::zeroed));
                let mut theirs = Page::zeroed();
                if !block.copy_image(&mut theirs).unwrap() {
                    continue;
                }
                // The visibility map also changes without being named, and `crashes` compares it.
                if let Some(mut ours) =
                    before.filter(|_| !block.is_restored() && block.fork != Fork::Visibility)
                {
                    let redo = routines
                        .iter()
                        .find(|it| it.manager == record.manager)
                        .unwrap();
                    let problem = match redo.apply(&record, block, &mut ours) {
                        Ok(true) => masks::difference(&ours, &theirs, block.fork),
                        other => Some(format!("{other:?}")),
                    };
                    compared.insert(kind);
                    failures.extend(
                        problem.map(|it| ((kind, block.id), format!("at {}: {it}", record.start))),
                    );
                }
                pages.insert(name, theirs);
            }
        }
        let end = DataDirectory::open(cluster.path()).unwrap().moment().redo;
        assert!(reader.position() > end, "{:?}", reader.ending(0));
        assert!(failures.is_empty(), "{failures:#?}");

        let unmet = |kinds: &[(Manager, &'static str)], met: &BTreeSet<_>| {
            let all = kinds.iter().flat_map(|&(manager, names)| {
                (names.split_whitespace().zip(0..))
                    .map(move |(name, number): (_, u8)| (manager, number << 4, name))
            });
            (all.filter(|(manager, kind, name)| {
                !name.starts_with(['-', '!']) && !met.contains(&(*manager, *kind))
            }))
            .collect::<Vec<_>>()
        };
        assert_eq!(
            [unmet(&KINDS, &compared), unmet(&OTHER_KINDS, &met)].concat(),
            []
        );
    });
}
