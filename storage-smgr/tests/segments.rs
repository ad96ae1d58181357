//! Forks spread over segment files, whole and broken.

#![allow(clippy::unwrap_used)]

use std::io::IoSliceMut;
use std::sync::Arc;

use storage_page::{BlockNumber, PAGE_SIZE};
use storage_smgr::{FileError, Fork, ForkFile, StorageManager, StorageSettings};
use tempfile::TempDir;

const FULL: Option<usize> = Some(4 * PAGE_SIZE);

/// A fork with four blocks to a segment, each segment filled with its own number.
fn fork_of(segment_lengths: &[Option<usize>]) -> (TempDir, ForkFile) {
    let folder = tempfile::tempdir().unwrap();
    for (segment, length) in segment_lengths.iter().enumerate() {
        let name = match segment {
            0 => "5_vm".to_owned(),
            _ => format!("5_vm.{segment}"),
        };
        if let Some(length) = length {
            std::fs::write(folder.path().join(name), vec![segment as u8; *length]).unwrap();
        }
    }
    let mut settings = StorageSettings::default();
    settings.segment_blocks = 4.try_into().unwrap();
    settings.open_files_max = 2;
    let fork = StorageManager::new(settings).fork(&folder.path().join("5"), Fork::Visibility);
    (folder, fork)
}

#[test]
fn blocks_are_counted_across_segments() {
    let count = |lengths: &[Option<usize>]| fork_of(lengths).1.block_count().unwrap();
    assert_eq!(count(&[Some(0)]), 0);
    assert_eq!(count(&[FULL]), 4);
    assert_eq!(count(&[FULL, FULL, Some(PAGE_SIZE)]), 9);
    assert_eq!(count(&[Some(PAGE_SIZE), Some(0), Some(0)]), 1);
}

#[test]
fn broken_forks_name_the_segment() {
    let cases: [(&[Option<usize>], &str); 6] = [
        (&[None], "5_vm\" is missing"),
        (&[FULL, None, None, FULL], "5_vm.1\" is missing"),
        (&[FULL, Some(100)], "5_vm.1\" is 100 bytes long"),
        (&[Some(5 * PAGE_SIZE)], "more than a segment"),
        (&[Some(PAGE_SIZE), FULL], "a later segment"),
        (&[FULL, Some(0), Some(0), FULL], "5_vm.1\" is 0 bytes long"),
    ];
    for (lengths, expected) in cases {
        let message = fork_of(lengths).1.block_count().unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn blocks_map_to_their_segment() {
    let (_folder, fork) = fork_of(&[FULL, FULL]);
    let (file, offset) = fork.locate(BlockNumber(6)).unwrap();
    let mut byte = [0];
    file.read_at(&mut [IoSliceMut::new(&mut byte)], offset)
        .unwrap();
    assert_eq!((byte, offset), ([1], 2 * PAGE_SIZE as u64));
    assert_eq!(fork.blocks_left_in_segment(BlockNumber(6)), 2);
    assert!(matches!(
        fork.locate(BlockNumber(8)),
        Err(FileError::Missing { .. })
    ));
}

#[test]
fn only_the_most_recent_segments_stay_open() {
    let (_folder, fork) = fork_of(&[FULL; 3]);
    let opened =
        [0, 4, 0, 8].map(|block| Arc::downgrade(&fork.locate(BlockNumber(block)).unwrap().0));
    let still_open = || opened.each_ref().map(|file| file.strong_count() > 0);
    assert_eq!(still_open(), [true, false, true, true]);
    drop(fork);
    assert_eq!(still_open(), [false; 4]);
}

#[cfg(target_os = "linux")]
#[test]
fn the_kernel_says_how_much_of_a_range_it_has_cached() {
    use storage_smgr::{Caching, OsFileSystem, WriteFiles};

    const MB: u64 = 1 << 20;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("16384");
    let file = (OsFileSystem.open_writable(&path, Caching::Buffered, true)).unwrap();
    file.resize(16 * MB).unwrap();
    file.write_fully(&vec![1; 2 * MB as usize], 4 * MB).unwrap();

    let cached = |offset, length| {
        (file.cached_bytes(offset, length)).expect("this test needs Linux 6.5 or later")
    };
    assert_eq!(cached(0, 16 * MB), 2 * MB);
    assert_eq!(cached(5 * MB, 8 * MB), MB);
    assert_eq!([cached(0, 1), cached(4 * MB, 0), cached(6 * MB, 1)], [0; 3]);
}
