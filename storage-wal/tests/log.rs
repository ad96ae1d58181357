//! The log against a list of what was appended.

use std::path::Path;

use storage_smgr::OsFileSystem;
use storage_wal::{Error, Log};

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn read_all(path: &Path) -> Result<Vec<Vec<u8>>, Error> {
    let mut records = Log::open(&OsFileSystem, path)?.records()?;
    let mut found = Vec::new();
    while let Some((_, payload)) = records.next_record()? {
        found.push(payload.to_vec());
    }
    Ok(found)
}

fn append_all(log: &mut Log, payloads: &[Vec<u8>]) -> Result<(), Error> {
    for payload in payloads {
        log.append(|record| record.extend(payload))?;
    }
    log.flush(log.end())
}

#[test]
fn records_of_all_sizes_come_back() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("wal");
    let payloads: Vec<Vec<u8>> = (0..=20).map(|bits| vec![bits; 1 << bits]).collect();
    append_all(&mut Log::create(&OsFileSystem, &path)?, &payloads)?;
    assert!(read_all(&path)? == payloads);
    Ok(())
}

#[test]
fn a_last_flush_cut_or_changed_at_any_byte_gives_the_records_before_it() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("wal");
    let payloads: Vec<Vec<u8>> = (1..=5).map(|number| vec![number; 12]).collect();
    append_all(&mut Log::create(&OsFileSystem, &path)?, &payloads)?;
    let whole = std::fs::read(&path)?[..4096 + 5 * 20].to_vec();
    for at in 4096..whole.len() {
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        for bytes in [&whole[..at], &changed] {
            std::fs::write(&path, bytes)?;
            assert_eq!(read_all(&path)?, payloads[..(at - 4096) / 20], "at {at}");
        }
    }
    Ok(())
}

#[test]
fn an_earlier_flush_cut_or_changed_at_any_byte_is_damage() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("wal");
    let mut log = Log::create(&OsFileSystem, &path)?;
    append_all(&mut log, &[vec![1; 12], vec![2; 12]])?;
    append_all(&mut log, &[vec![3; 12]])?;
    let whole = std::fs::read(&path)?[..4096 + 3 * 20].to_vec();
    for at in 4096..4096 + 2 * 20 {
        let mut changed = whole.clone();
        changed[at] ^= 0x10;
        for bytes in [&whole[..at], &changed] {
            std::fs::write(&path, bytes)?;
            let result = read_all(&path);
            assert!(matches!(result, Err(Error::Damaged { .. })), "at {at}");
        }
    }
    Ok(())
}

#[test]
fn records_from_before_a_restart_do_not_come_back() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("wal");
    let mut log = Log::create(&OsFileSystem, &path)?;
    append_all(&mut log, &[vec![1; 9], vec![2; 9]])?;
    // The same position and the same first record: only the salt tells the second one to be stale.
    log.restart(log.start())?;
    append_all(&mut log, &[vec![1; 9]])?;
    assert_eq!(read_all(&path)?, [vec![1; 9]]);
    Ok(())
}

#[test]
fn closing_is_recorded_and_ends_the_writing() -> Outcome {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("wal");
    let mut log = Log::create(&OsFileSystem, &path)?;
    append_all(&mut log, &[vec![1; 900_000], vec![2; 900_000]])?;
    assert!(!Log::is_closed(&OsFileSystem, &path)?);
    log.close()?;
    assert!(Log::is_closed(&OsFileSystem, &path)?);
    assert_eq!(std::fs::metadata(&path)?.len(), 1 << 20);
    assert!(matches!(log.append(|_| ()), Err(Error::Stopped { .. })));

    std::fs::write(&path, [0; 100])?;
    assert!(matches!(read_all(&path), Err(Error::Damaged { .. })));
    Ok(())
}
