//! A cluster that is held in memory, at a path that the operating system does not have.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use engine::{Database, MemoryFiles, Options, Query};
use inspect::Scope;

fn load(from: &Path, to: &Path, files: &mut MemoryFiles) {
    files.add_directory(to);
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let to = to.join(entry.file_name());
        match entry.path().is_dir() {
            true => load(&entry.path(), &to, files),
            false => files.add_file(&to, fs::read(entry.path()).unwrap()),
        }
    }
}

#[test]
fn it_is_scanned_reported_on_and_checked_as_on_disk() {
    let (mut files, root) = (MemoryFiles::default(), Path::new("/nowhere/cluster"));
    load(crate::cluster().path(), root, &mut files);
    let mut options = Options::default();
    options.pool.storage.file_system = Arc::new(files);
    let in_memory = Database::open(root, options).unwrap();
    let on_disk = Database::open(crate::cluster().path(), Options::default()).unwrap();

    let reclaimable = |database: &Database| -> Vec<(String, u64)> {
        let report = inspect::report(&database.begin_read(), Scope::Database);
        (report.tables.iter())
            .map(|table| (table.name.clone(), table.reclaimable_bytes() as u64))
            .collect()
    };
    let found = reclaimable(&in_memory);
    assert_eq!(found, reclaimable(&on_disk));
    assert!(found[0].0 == "public.numbers" && found[0].1 > 0);

    let snapshot = in_memory.begin_read();
    let scan = snapshot.scan("parts", &Query::new()).unwrap();
    assert_eq!(scan.count().unwrap(), 119);
    let check = inspect::check(&snapshot, Scope::Database);
    assert!(check.findings.is_empty(), "{:?}", check.findings);
}
