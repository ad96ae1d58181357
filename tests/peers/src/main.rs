//! The embedded engine against SQLite and redb, with equal caches and every commit durable.

mod compare;
mod growth;
mod millrace;
mod redb;
mod sqlite;

use std::ops::Range;
use std::path::Path;

use anyhow::Result;

const CACHE_BYTES: usize = 256 << 20;

/// A key, an amount and a note.
type Item = (i64, i64, String);

/// The same work for each engine. Reads return a sum over what they have read, so that answers can be compared.
trait Peer: Sync {
    /// In one transaction, with the key's index in place.
    fn load(&self, items: &[Item]) -> Result<()>;
    fn commit_each(&self, items: &[Item]) -> Result<()>;
    fn get_all(&self, keys: &[i64]) -> Result<i64>;
    /// With a transaction for each.
    fn get_each(&self, keys: &[i64]) -> Result<i64>;
    fn ranges(&self, ranges: &[Range<i64>]) -> Result<i64>;
    /// Gives each row its position in `keys` as its amount, in one transaction.
    fn update(&self, keys: &[i64]) -> Result<()>;
    fn delete(&self, keys: &[i64]) -> Result<()>;
    fn sum(&self) -> Result<i64>;
}

fn item(key: i64) -> Item {
    (
        key,
        key % 1000,
        format!("{key:>12} is a note of some sixty bytes, as rows may have"),
    )
}

fn shuffled(keys: Range<i64>, seed: u64) -> Vec<i64> {
    let mut keys = Vec::from_iter(keys);
    fastrand::Rng::with_seed(seed).shuffle(&mut keys);
    keys
}

/// A folder on a real disk, which `/tmp` may not be.
fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(
        std::env::var("TMPDIR").unwrap_or("/var/tmp".into()),
    )?)
}

fn size_bytes(path: &Path) -> Result<u64> {
    match path.is_dir() {
        true => path
            .read_dir()?
            .map(|entry| size_bytes(&entry?.path()))
            .sum(),
        false => Ok(path.metadata()?.len()),
    }
}

fn main() -> Result<()> {
    let wanted = std::env::args().nth(1);
    let groups = [
        ("peers", compare::run as fn() -> _),
        ("scale", growth::scale),
        ("queue", growth::queue),
    ];
    anyhow::ensure!(
        wanted
            .as_ref()
            .is_none_or(|it| groups.iter().any(|group| group.0 == it)),
        "the groups are peers, scale and queue"
    );
    groups
        .iter()
        .filter(|group| wanted.as_ref().is_none_or(|it| it == group.0))
        .try_for_each(|group| group.1())
}
