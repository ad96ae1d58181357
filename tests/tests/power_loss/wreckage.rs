//! What a crash has left in the files, read without the engine.

use std::path::Path;

use storage_page::{BlockNumber, PAGE_SIZE, Page};
use storage_smgr::Fork;
use storage_wal::Log;

use crate::disk::{Disk, FOLDER};
use crate::tally::Tally;

/// Of `pd_special`.
const SPECIAL_OFFSET: usize = 16;

/// The last two bytes of a hash page. Its flags come just before.
const HASH_PAGE_ID: u16 = 0xFF80;
/// Being split, or waiting to be swept after that.
const HASH_SPLIT_UNFINISHED: u16 = 0b11 << 5;
const HASH_OVERFLOW: u16 = 1;

/// The last two bytes of a compressed leaf of a posting tree.
const GIN_POSTING_LEAF: u16 = 0x83;

fn word(page: &[u8], from_end: usize) -> u16 {
    u16::from_le_bytes([0, 1].map(|at| page[PAGE_SIZE - from_end + at]))
}

/// The segment size that the marker names.
fn segment_blocks(disk: &Disk) -> u32 {
    let mut blocks = 131_072;
    disk.visit_files(|path, bytes| {
        if path == Path::new("millrace")
            && let Some((_, number)) = String::from_utf8_lossy(bytes).split_once('=')
        {
            blocks = number.trim().parse().unwrap_or(blocks);
        }
    });
    blocks
}

/// Shows `visit` each relation file's fork, its first block and its bytes.
fn visit_segments(disk: &Disk, mut visit: impl FnMut(Fork, u32, &[u8])) {
    let segment_blocks = segment_blocks(disk);
    disk.visit_files(|path, bytes| {
        if let Some((_, fork, segment)) = Fork::parse_name(path.file_name().unwrap()) {
            visit(fork, segment * segment_blocks, bytes);
        }
    });
}

/// Counts what recovery will have to mend.
pub fn count_harm(disk: &Disk, tally: &mut Tally) {
    let mut page = Page::zeroed();
    visit_segments(disk, |_, first, bytes| {
        tally.count_if(bytes.len() % PAGE_SIZE != 0, "files that end within a page");
        for (block, bytes) in (first..).zip(bytes.chunks_exact(PAGE_SIZE)) {
            page.bytes_mut().copy_from_slice(bytes);
            let is_torn = !page.is_new() && page.verify_checksum(BlockNumber(block)).is_err();
            tally.count_if(is_torn, "torn pages");
        }
    });
}

/// Counts the structures in a database that has been recovered and closed.
pub fn count_structures(disk: &Disk, tally: &mut Tally) {
    visit_segments(disk, |fork, first, bytes| {
        tally.count_if(first > 0, "later segments");
        for page in bytes.chunks_exact(PAGE_SIZE).filter(|_| fork == Fork::Main) {
            let special_bytes = PAGE_SIZE - usize::from(word(page, PAGE_SIZE - SPECIAL_OFFSET));
            match (special_bytes, word(page, 2)) {
                (16, HASH_PAGE_ID) => {
                    let flags = word(page, 4);
                    tally.count_if(flags & HASH_SPLIT_UNFINISHED != 0, "hash splits cut short");
                    tally.count_if(flags & HASH_OVERFLOW != 0, "hash overflow pages");
                }
                // A B-tree page has its level eight bytes from the end.
                (16, 0) => tally.count_if(word(page, 8) == 2, "B-trees of three levels"),
                (8, GIN_POSTING_LEAF) => tally.count("GIN posting tree leaves"),
                (8, 0) => tally.count("GIN key tree inner pages"),
                _ => {}
            }
        }
    });
}

/// Something in the files that was written after the log ends, if there is any. This looks at every page.
pub fn trace_past_log(disk: &Disk) -> Option<String> {
    let mut log = Log::open(disk, &Path::new(FOLDER).join("wal")).unwrap();
    let mut records = log.records().unwrap();
    while records.next_record().unwrap().is_some() {}
    let (end, mut trace, mut page) = (records.position(), None, Page::zeroed());
    visit_segments(disk, |fork, first, bytes| {
        for (block, bytes) in (first..).zip(bytes.chunks_exact(PAGE_SIZE)) {
            page.bytes_mut().copy_from_slice(bytes);
            if page.log_position() > end && page.verify_checksum(BlockNumber(block)).is_ok() {
                trace = Some(format!("block {block} of a {fork:?} fork"));
            }
        }
    });
    let manifest = &disk.files()[Path::new("manifest")];
    let [start, flushed]: [u64; 2] = bytemuck::pod_read_unaligned(&manifest[..16]);
    trace.or((start > log.start().0 || flushed > end.0).then(|| "the manifest".to_owned()))
}
