//! The pages' memory: one anonymous mapping, aligned as direct I/O needs.

use std::io;

use memmap2::{MmapMut, MmapRaw};
use storage_page::{PAGE_SIZE, Page};

pub(super) struct PageMemory {
    mapping: MmapRaw,
    pages: usize,
}

impl PageMemory {
    pub fn new(pages: usize) -> io::Result<Self> {
        let bytes: usize = pages
            .checked_mul(PAGE_SIZE)
            .ok_or(io::ErrorKind::OutOfMemory)?;
        let mapping: MmapRaw = MmapMut::map_anon(bytes)?.into();
        // Huge pages spare TLB misses and page faults, but the pool works without them.
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(memmap2::Advice::HugePage);
        Ok(Self { mapping, pages })
    }

    #[inline]
    pub fn page(&self, index: usize) -> *mut Page {
        assert!(index < self.pages);
        self.mapping.as_mut_ptr().cast::<Page>().wrapping_add(index)
    }
}
