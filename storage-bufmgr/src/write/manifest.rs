//! What a manifest says: the forks that a checkpoint left, and the hash of each of their pages.
//!
//! ```text
//! manifest:  | blocks in a segment (u32) | fork | fork | ...
//! fork:      | file (u32) | fork (u32) | blocks (u32) | last block written (u32) | its LSN (u64) | hashes (u32) |
//! ```

use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use storage_page::{BlockNumber, LogPosition, PageHash};
use storage_smgr::Fork;

use super::record::take;
use crate::FileNumber;
use crate::file::{ForkName, StoredFork};
use crate::hashes::{ForkHashes, LastWrite};

/// For the last block written, if that is not known.
const NO_BLOCK: u32 = u32::MAX;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    file: u32,
    fork: u32,
    blocks: u32,
    last_block: u32,
    last_position: u64,
}

/// How much longer a manifest gets with so many more forks and blocks.
pub(super) fn bytes_for(forks: u32, blocks: u32) -> u64 {
    u64::from(forks) * size_of::<Header>() as u64 + u64::from(blocks) * size_of::<PageHash>() as u64
}

pub(super) fn encode(forks: &[Arc<StoredFork>], segment_blocks: u32) -> Vec<u8> {
    let mut bytes = segment_blocks.to_le_bytes().to_vec();
    for stored in forks {
        let ((number, fork), hashes) = (stored.name, stored.hashes.lock());
        bytes.extend(bytemuck::bytes_of(&Header {
            file: number.0,
            fork: fork as u32,
            blocks: hashes.block_count(),
            last_block: hashes.last_write.map_or(NO_BLOCK, |last| last.block.0),
            last_position: hashes.last_write.map_or(0, |last| last.position.0),
        }));
        bytes.extend_from_slice(bytemuck::cast_slice(&hashes.hashes));
    }
    bytes
}

pub(super) fn decode(
    mut bytes: &[u8],
    segment_blocks: u32,
) -> Result<Vec<(ForkName, ForkHashes)>, &'static str> {
    if take(&mut bytes) != Some(segment_blocks) {
        return Err("it is for segments of another size");
    }
    let mut forks = Vec::new();
    while !bytes.is_empty() {
        forks.push(take_fork(&mut bytes).ok_or("it is malformed")?);
    }
    Ok(forks)
}

fn take_fork(bytes: &mut &[u8]) -> Option<(ForkName, ForkHashes)> {
    let header: Header = take(bytes)?;
    let fork = *Fork::ALL.get(header.fork as usize)?;
    let hashes = bytes.split_off(..header.blocks as usize * size_of::<PageHash>())?;
    let hashes = ForkHashes {
        is_created: fork == Fork::Main,
        hashes: bytemuck::pod_collect_to_vec(hashes),
        last_write: (header.last_block < header.blocks).then_some(LastWrite {
            block: BlockNumber(header.last_block),
            position: LogPosition(header.last_position),
        }),
    };
    Some(((FileNumber(header.file), fork), hashes))
}
