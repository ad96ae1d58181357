//! Comparing pages, apart from what may rightly differ between a server's and a redone one: the differences that
//! `wal_consistency_checking` allows.

use storage_page::{ItemState, Page};
use storage_smgr::Fork;

fn word(page: &Page, offset: usize) -> u16 {
    u16::from_le_bytes(*page.bytes()[offset..].first_chunk().unwrap())
}

fn clear_bits(page: &mut Page, offset: usize, bits: u16) {
    let kept = word(page, offset) & !bits;
    page.bytes_mut()[offset..offset + 2].copy_from_slice(&kept.to_le_bytes());
}

fn clear_dead_marks(page: &mut Page) {
    for pointer in page.line_pointers_mut() {
        *pointer = pointer.with_state(ItemState::Normal);
    }
}

fn masked(page: &Page, fork: Fork) -> Page {
    let mut page = *page;
    let header = *page.header();
    page.bytes_mut()[..12].fill(0);
    page.header_mut().pd_prune_xid = 0;
    if matches!(fork, Fork::Visibility | Fork::FreeSpace) {
        // A map's page that was never needed is zeros, or formatted. Only the bottom of the free-space map counts.
        page.bytes_mut()[..if fork == Fork::FreeSpace { 4123 } else { 24 }].fill(0);
        return page;
    }
    let special = 8192 - usize::from(header.pd_special);
    let is_range_map = special == 8 && word(&page, 8190) == 0xF092;
    if !page.is_new() && !is_range_map {
        page.bytes_mut()[header.pd_lower.into()..header.pd_upper.into()].fill(0);
    }
    match (special, word(&page, 8190)) {
        (0, _) => mask_tuples(&mut page),
        (8, 0) if word(&page, 8184) == 0x1717 => mask_tuples(&mut page),
        (16, 0xFF80) if word(&page, 8188) & 0xF == 0 => page = Page::zeroed(),
        (16, 0xFF80) if word(&page, 8188) & 3 != 0 => {
            clear_bits(&mut page, 8188, 1 << 7);
            clear_dead_marks(&mut page);
        }
        (16, 0xFF81) => {
            page.bytes_mut()[8176..8184].fill(0);
            // Recovery also marks a page from which killed entries were removed, and the primary does not.
            clear_bits(&mut page, 8188, 0b11100);
            clear_dead_marks(&mut page);
        }
        (16, ..0xFF80) => {
            if word(&page, 8188) & 0b1101 == 1 {
                clear_dead_marks(&mut page);
            }
            clear_bits(&mut page, 8188, 0b110_0000);
            clear_bits(&mut page, 8190, u16::MAX);
        }
        (8, 0xF093) => clear_bits(&mut page, 8188, 1),
        // A deleted GIN page keeps whatever it had.
        (8, flags @ ..0x100) if flags & 4 != 0 => page = Page::zeroed(),
        _ => {}
    }
    page
}

fn mask_tuples(page: &mut Page) {
    for (index, pointer) in page.line_pointers().to_vec().into_iter().enumerate() {
        if pointer.state() != ItemState::Normal {
            continue;
        }
        let (start, end) = (pointer.offset(), pointer.offset() + pointer.length());
        let is_frozen = word(page, start + 20) & 0x300 == 0x300;
        clear_bits(page, start + 20, if is_frozen { 0x0C20 } else { 0xFFF0 });
        page.bytes_mut()[start + 8..start + 12].fill(0);
        page.bytes_mut()[end..end.next_multiple_of(8)].fill(0);
        // A speculative insert has a token in place of its own address.
        if [0xFFFE, index as u16 + 1].contains(&word(page, start + 16)) {
            page.bytes_mut()[start + 12..start + 18].fill(0);
        }
    }
}

/// Where two pages first differ, if they do.
pub fn difference(ours: &Page, theirs: &Page, fork: Fork) -> Option<String> {
    let (ours, theirs) = (masked(ours, fork), masked(theirs, fork));
    let at = (ours.bytes().iter().zip(theirs.bytes())).position(|(one, other)| one != other)?;
    let around = at.saturating_sub(8)..(at + 16).min(8192);
    let [one, other] = [&ours, &theirs].map(|page| &page.bytes()[around.clone()]);
    Some(format!(
        "byte {at}: ours {one:02x?}, theirs {other:02x?}; {ours:?}, {theirs:?}"
    ))
}
