//! Sorting index entries in bounded memory.
//!
//! Entries are ordered by a 64-bit prefix, then by their payloads, then by their rows. Most keys fit
//! the prefix whole and need no payload, and are then sorted as plain numbers. When memory is full, what
//! it holds goes to a temporary file as one sorted *run*, and the runs are merged at the end.

mod entry;
mod runs;
mod tournament;

use std::cmp::Ordering;
use std::io;
use std::path::Path;

use storage_bufmgr::Store;
use storage_smgr::{Job, WriteFiles};

use super::WriteContext;
use crate::Error;
pub use entry::SortEntry;
use entry::{HAS_PAYLOAD, pack, unpack};
use runs::{RunWriter, Runs};

/// Collects entries, and hands them back in order.
#[derive(Debug)]
pub struct Sorter<'a, Compare> {
    compare_payloads: Compare,
    file_system: &'a dyn WriteFiles,
    folder: &'a Path,
    memory_bytes: usize,
    /// The prefix in the high half, and in the low the packed row or where to find it.
    slots: Vec<u128>,
    /// Each after its packed row.
    payloads: Vec<u8>,
    runs: Option<Runs>,
    /// The job that sorts and writes the latest run, and then returns its slots.
    spilling: Option<Job<io::Result<Vec<u128>>>>,
}

impl<'a, Compare: Fn(&[u8], &[u8]) -> Ordering> Sorter<'a, Compare> {
    /// An empty sorter. `compare_payloads` orders entries with equal prefixes, unless neither has one.
    pub fn new(context: WriteContext<'a>, compare_payloads: Compare) -> Self {
        let store: &'a Store = context.writer.store();
        Self::in_folder(
            store.pool().settings().storage.file_system.writer(),
            store.folder(),
            context.memory_bytes,
            compare_payloads,
        )
    }

    /// The same, outside any database.
    pub fn in_folder(
        file_system: &'a dyn WriteFiles,
        folder: &'a Path,
        memory_bytes: usize,
        compare_payloads: Compare,
    ) -> Self {
        Self {
            compare_payloads,
            file_system,
            folder,
            memory_bytes,
            slots: Vec::new(),
            payloads: Vec::new(),
            runs: None,
            spilling: None,
        }
    }

    /// Adds an entry.
    #[inline]
    pub fn push(&mut self, entry: SortEntry<'_>) -> Result<(), Error> {
        // A run that is being written has the other half.
        let room: usize = self.memory_bytes >> u8::from(self.spilling.is_some());
        if size_of_val(&*self.slots) + self.payloads.len() >= room.max(1) {
            self.spill()
                .map_err(|cause| spill_error(self.folder, cause))?;
        }
        let packed: u64 = pack(entry.row, entry.payload.len());
        let mut low: u64 = packed >> 16;
        if !entry.payload.is_empty() {
            low = HAS_PAYLOAD | self.payloads.len() as u64;
            self.payloads.extend(packed.to_le_bytes());
            self.payloads.extend(entry.payload);
        }
        self.slots
            .push(u128::from(entry.prefix) << 64 | u128::from(low));
        Ok(())
    }

    /// Shows all entries to `visit`, in order.
    pub fn finish(
        mut self,
        mut visit: impl FnMut(SortEntry<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if self.runs.is_none() {
            self.sort();
            return (self.slots.iter()).try_for_each(|&slot| visit(entry_of(slot, &self.payloads)));
        }
        let folder: &Path = self.folder;
        let failure = |cause: io::Error| spill_error(folder, cause);
        self.spill().and_then(|()| self.wait()).map_err(failure)?;
        drop((self.slots, self.payloads));
        let order = |left: SortEntry<'_>, right: SortEntry<'_>| {
            compare(left, right, &self.compare_payloads)
        };
        (self.runs.iter())
            .try_for_each(|runs| runs.merge(self.memory_bytes, order, &mut visit, failure))
    }

    fn sort(&mut self) {
        self.slots.sort_unstable();
        if self.payloads.is_empty() {
            return;
        }
        let entry = |slot: &u128| entry_of(*slot, &self.payloads);
        for tied in self
            .slots
            .chunk_by_mut(|left, right| left >> 64 == right >> 64)
        {
            tied.sort_unstable_by(|left, right| {
                compare(entry(left), entry(right), &self.compare_payloads)
            });
        }
    }

    /// Turns what is in memory into a run. Plain numbers are left to another thread.
    #[cold]
    fn spill(&mut self) -> io::Result<()> {
        let spare: Vec<u128> = self.wait()?;
        let runs: &mut Runs = match &mut self.runs {
            Some(runs) => runs,
            None => self
                .runs
                .insert(Runs::new(self.file_system.create_temporary(self.folder)?)),
        };
        let run: RunWriter = runs.add(
            self.slots
                .iter()
                .map(|&slot| entry_of(slot, &self.payloads)),
        );
        if !self.payloads.is_empty() {
            self.sort();
            run.store(
                self.slots
                    .drain(..)
                    .map(|slot| entry_of(slot, &self.payloads)),
            )?;
            self.payloads.clear();
            return Ok(());
        }
        let mut slots: Vec<u128> = std::mem::replace(&mut self.slots, spare);
        self.spilling = Some(Job::start(self.file_system, move || {
            slots.sort_unstable();
            run.store(slots.drain(..).map(|slot| entry_of(slot, &[])))?;
            Ok(slots)
        }));
        Ok(())
    }

    fn wait(&mut self) -> io::Result<Vec<u128>> {
        let Some(job) = self.spilling.take() else {
            return Ok(Vec::new());
        };
        let mut spare: Vec<u128> = job.wait()?;
        spare.shrink_to(self.memory_bytes / 2 / size_of::<u128>());
        Ok(spare)
    }
}

fn spill_error(folder: &Path, cause: io::Error) -> Error {
    let folder: std::path::PathBuf = folder.to_owned();
    Error::Spill { folder, cause }
}

#[inline]
fn entry_of(slot: u128, payloads: &[u8]) -> SortEntry<'_> {
    let (prefix, low) = ((slot >> 64) as u64, slot as u64);
    if low & HAS_PAYLOAD == 0 {
        let (row, _) = unpack(low << 16);
        return SortEntry {
            prefix,
            payload: &[],
            row,
        };
    }
    let (packed, rest) = (payloads[(low & !HAS_PAYLOAD) as usize..].split_first_chunk())
        .expect("a payload follows its row");
    let (row, length) = unpack(u64::from_le_bytes(*packed));
    SortEntry {
        prefix,
        payload: &rest[..length],
        row,
    }
}

#[inline]
fn compare(
    left: SortEntry<'_>,
    right: SortEntry<'_>,
    compare_payloads: impl Fn(&[u8], &[u8]) -> Ordering,
) -> Ordering {
    (left.prefix.cmp(&right.prefix))
        .then_with(|| match (left.payload, right.payload) {
            ([], []) => Ordering::Equal,
            (left, right) => compare_payloads(left, right),
        })
        .then_with(|| left.row.cmp(&right.row))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_memory_gives_the_order_of_a_plain_sort() -> Result<(), Box<dyn std::error::Error>> {
        let folder = tempfile::tempdir()?;
        let mut random = fastrand::Rng::with_seed(9);
        for (memory_bytes, payload_max) in
            [(1, 9), (3000, 0), (3000, 9), (50_000, 9000), (1 << 30, 9)]
        {
            let mut sorter = Sorter::in_folder(
                &storage_smgr::OsFileSystem,
                folder.path(),
                memory_bytes,
                <[u8]>::cmp,
            );
            let mut model = Vec::new();
            for _ in 0..2000 {
                let prefix = random.u64(..40).wrapping_mul(u64::MAX / 39);
                let payload = vec![random.u8(..3); random.usize(..=payload_max)];
                let (row, _) = unpack(random.u64(..));
                sorter.push(SortEntry {
                    prefix,
                    payload: &payload,
                    row,
                })?;
                model.push((prefix, payload, row));
            }
            let mut sorted = Vec::new();
            sorter.finish(|entry| {
                sorted.push((entry.prefix, entry.payload.to_vec(), entry.row));
                Ok(())
            })?;
            model.sort();
            assert!(sorted == model, "with {memory_bytes} bytes");
        }
        assert_eq!(folder.path().read_dir()?.count(), 0);
        Ok(())
    }
}
