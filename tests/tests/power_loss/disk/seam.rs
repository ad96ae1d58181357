//! The disk as the engine sees it.

use std::ffi::OsString;
use std::io::{self, IoSliceMut};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_smgr::{Caching, ReadFile, ReadFiles, WriteFile, WriteFiles};

use super::hazards::{Barrier, Call, Phase, strikes};
use super::tree::{Inode, resolve};
use super::{Disk, FOLDER, State};

/// In the log's header.
const SALT: std::ops::Range<usize> = 16..20;

#[derive(Debug)]
struct OpenFile {
    disk: Disk,
    inode: Inode,
    path: PathBuf,
}

impl Disk {
    fn handle(&self, inode: Inode, path: PathBuf) -> Arc<dyn WriteFile> {
        let disk = self.clone();
        Arc::new(OpenFile { disk, inode, path })
    }
}

impl ReadFiles for Disk {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.open_writable(path, caching, false)?)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        let state = &mut *self.state();
        state.admit(Call::Look, path)?;
        let inode = state.tree.find(&resolve(path))?;
        Ok(state.contents(inode).bytes().len() as u64)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        let state = &mut *self.state();
        state.admit(Call::Look, directory)?;
        let mut names = state.tree.list(&resolve(directory))?;
        state.random.shuffle(&mut names);
        Ok(names)
    }

    fn writer(&self) -> &dyn WriteFiles {
        self
    }
}

impl WriteFiles for Disk {
    fn open_writable(
        &self,
        path: &Path,
        _: Caching,
        create: bool,
    ) -> io::Result<Arc<dyn WriteFile>> {
        let (state, path) = (&mut *self.state(), resolve(path));
        state.admit(Call::Look, &path)?;
        let inode = match state.tree.find(&path) {
            Err(_) if create => {
                state.admit(Call::Create, &path)?;
                state.tree.create_file(&path)?
            }
            found => found?,
        };
        Ok(self.handle(inode, path))
    }

    fn create_temporary(&self, directory: &Path) -> io::Result<Arc<dyn WriteFile>> {
        let state = &mut *self.state();
        state.admit(Call::Create, directory)?;
        state.tally.count("sorts that spilled");
        Ok(self.handle(state.tree.create_unnamed(), PathBuf::new()))
    }

    fn create_directory(&self, path: &Path) -> io::Result<()> {
        let state = &mut *self.state();
        state.admit(Call::Create, path)?;
        state.tree.create_directory(&resolve(path));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let state = &mut *self.state();
        state.admit(Call::Remove, path)?;
        state.tree.remove(&resolve(path))
    }

    fn sync_directory(&self, path: &Path) -> io::Result<()> {
        let (state, path) = (&mut *self.state(), resolve(path));
        let barrier = match Path::new(FOLDER)
            .ancestors()
            .position(|above| above == path)
        {
            None => Barrier::RelationNames,
            Some(0) => Barrier::Folder,
            Some(1) => Barrier::Parent,
            Some(_) => Barrier::Ancestor,
        };
        state.admit(Call::Sync(barrier), &path)?;
        state.tree.require_directory(&path)?;
        if state.ignored != Some(barrier) {
            state.tree.sync_directory(&path);
        }
        Ok(())
    }

    /// The work is done now, before a later read or write, or by its waiter.
    fn spawn(&self, work: Box<dyn FnOnce() + Send>) {
        self.state().jobs.0.push(work);
        self.perhaps_run_job(3);
    }

    fn random(&self) -> u64 {
        self.state().random.u64(..)
    }
}

impl OpenFile {
    fn barrier(&self, state: &mut State) -> Barrier {
        if self.path.ends_with("millrace") {
            return Barrier::Marker;
        }
        if self.path.ends_with("manifest") {
            return Barrier::Manifest;
        }
        if !self.path.ends_with("wal") {
            return Barrier::RelationFile;
        }
        match (state.has_written_log, state.phase) {
            (false, _) => Barrier::LogBeforeReplay,
            _ if state.has_just_written_header => Barrier::LogHeader,
            // A vacuum commits by itself.
            (_, Phase::Commit | Phase::Vacuum | Phase::VacuumFull) => Barrier::Commit,
            _ => Barrier::LogBeforeData,
        }
    }
}

impl ReadFile for OpenFile {
    fn is_remote(&self) -> bool {
        false
    }

    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        self.disk.perhaps_run_job(8);
        let state = &mut *self.disk.state();
        state.admit(Call::Read, (&self.path, offset))?;
        let mut wanted: usize = buffers.iter().map(|buffer| buffer.len()).sum();
        if wanted > 0 && strikes(state.hazards.short_read_odds, &mut state.random) {
            if strikes(4, &mut state.random) {
                return Err(io::ErrorKind::Interrupted.into());
            }
            state.tally.count("short reads");
            wanted = state.random.usize(1..=wanted);
        }
        let bytes = state.contents(self.inode).bytes();
        let rest = bytes.get(offset as usize..).unwrap_or_default();
        io::Read::read_vectored(&mut &rest[..wanted.min(rest.len())], buffers)
    }
}

impl WriteFile for OpenFile {
    fn write_fully(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        // The log's header is written within a sync's turn, for which a job on the same thread would wait for ever.
        if offset > 0 || !self.path.ends_with("wal") {
            self.disk.perhaps_run_job(8);
        }
        let state = &mut *self.disk.state();
        state.require_alive()?;
        if self.path.ends_with("wal") {
            // A flush writes the header too, but with the salt that it had.
            let is_restart =
                offset == 0 && state.contents(self.inode).bytes().get(SALT) != bytes.get(SALT);
            (state.has_written_log, state.has_just_written_header) = (true, is_restart);
            if bytes.len() > 500 << 10 {
                state.tally.count("full buffers of the log");
            }
            if offset > 0 {
                state.next_flush_offset.get_or_insert(offset as usize);
            }
        }
        let grows = offset as usize + bytes.len() > state.contents(self.inode).bytes().len();
        let call = if grows { Call::Grow } else { Call::Write };
        let result = state.admit(call, (&self.path, offset, crc32c::crc32c(bytes)));
        let mut length = bytes.len();
        if result.is_err() {
            length = state.random.usize(..=length);
            // The kernel overwrites a sector whole or not at all, but a file can end anywhere.
            if !grows && length < bytes.len() {
                length = length.saturating_sub((offset as usize + length) % 512);
            }
        }
        (state.contents(self.inode)).write(&bytes[..length], offset as usize);
        result
    }

    fn allocate(&self, start: u64, end: u64) -> io::Result<()> {
        let state = &mut *self.disk.state();
        state.require_alive()?;
        let result = state.admit(Call::Grow, (&self.path, start, end));
        let reached = match result {
            Ok(()) => end,
            Err(_) => state.random.u64(start..=end) / 4096 * 4096,
        };
        let contents = state.contents(self.inode);
        contents.resize(contents.bytes().len().max(reached as usize));
        result
    }

    fn resize(&self, length: u64) -> io::Result<()> {
        let state = &mut *self.disk.state();
        let grows = length as usize > state.contents(self.inode).bytes().len();
        let call = if grows { Call::Grow } else { Call::Shrink };
        state.admit(call, (&self.path, length))?;
        state.contents(self.inode).resize(length as usize);
        Ok(())
    }

    fn evict(&self, offset: u64, length: u64) {
        let state = &mut *self.disk.state();
        if state.require_alive().is_ok() {
            (state.contents(self.inode)).evict(offset as usize..(offset + length) as usize);
        }
    }

    fn sync(&self) -> io::Result<()> {
        // Other threads get to commit meanwhile.
        std::thread::yield_now();
        let state = &mut *self.disk.state();
        let barrier = self.barrier(state);
        let result = state.admit(Call::Sync(barrier), &self.path);
        match (barrier, &result) {
            (Barrier::LogHeader, Ok(())) => {
                (state.last_flush_offset, state.next_flush_offset) = (None, None)
            }
            (Barrier::Commit | Barrier::LogBeforeData, Ok(())) => {
                state.last_flush_offset =
                    state.next_flush_offset.take().or(state.last_flush_offset);
            }
            _ => {}
        }
        let contents = state.tree.files.get_mut(&self.inode).unwrap();
        match result {
            Ok(()) if state.ignored == Some(barrier) => {}
            Ok(()) => contents.sync(),
            Err(_) if state.death.is_some() => {}
            Err(_) => contents.fail_sync(&mut state.random),
        }
        result
    }
}
