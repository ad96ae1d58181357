//! What the WAL does to the status of transactions.

use access_common::TransactionId;
use pgwal::{Event, MultiXact, Record};

use super::status_files::PAGE_BYTES;
use super::{ABORTED, COMMITTED, Transactions, group_of, prepared};
use crate::Error;

const TRANSACTIONS_PER_PAGE: u32 = 4 * PAGE_BYTES as u32;

impl Transactions {
    /// Reads now the outcomes that a running server may yet write, so that they are no later than the WAL that is read
    /// next.
    pub fn hold_recent_outcomes(&mut self) -> Result<(), Error> {
        let (first, last) = (self.oldest_running.0, self.next_transaction.0);
        let steps = (0..last.wrapping_sub(first)).step_by(TRANSACTIONS_PER_PAGE as usize);
        for transaction in steps.map(|step| first.wrapping_add(step)).chain([last]) {
            self.outcomes.edit((transaction / 4).into())?;
        }
        Ok(())
    }

    #[inline]
    pub fn replay(&mut self, record: &Record<'_>, event: Option<&Event<'_>>) -> Result<(), Error> {
        self.note_begun(record.transaction);
        event.map_or(Ok(()), |event| self.replay_event(record, event))
    }

    fn replay_event(&mut self, record: &Record<'_>, event: &Event<'_>) -> Result<(), Error> {
        match event {
            Event::TransactionEnd(end) => {
                let outcome = if end.is_commit { COMMITTED } else { ABORTED };
                for &id in [end.transaction].iter().chain(&end.subtransactions) {
                    self.note_begun(id);
                    if let Some([byte, ..]) = self.outcomes.edit((id.0 / 4).into())? {
                        let shift = 2 * (id.0 % 4);
                        *byte = *byte & !(0b11 << shift) | outcome << shift;
                    }
                }
                self.prepared.remove(&end.transaction);
            }
            Event::Prepare(bytes) => {
                let position = record.start;
                let prepared = prepared::parse(bytes, self.version)
                    .ok_or(pgwal::Error::Malformed { position })?;
                prepared.ids.iter().for_each(|&id| self.note_begun(id));
                self.prepared.insert(prepared.ids[0], prepared);
            }
            Event::Checkpoint {
                checkpoint,
                is_shutdown,
            } => {
                self.note_begun(TransactionId(checkpoint.next_transaction.0.wrapping_sub(1)));
                self.note_multixacts(checkpoint.next_multixact.0, checkpoint.next_member);
                if *is_shutdown {
                    self.oldest_running = self.next_transaction;
                }
            }
            Event::EndOfRecovery => self.oldest_running = self.next_transaction,
            Event::Running { oldest, next } => {
                self.note_begun(TransactionId(next.0.wrapping_sub(1)));
                self.oldest_running = *oldest;
            }
            Event::NewOutcomePage(page) => self.outcomes.clear(*page),
            Event::NewOffsetPage(page) => self.multixact_offsets.clear(*page),
            Event::NewMemberPage(page) => self.multixact_members.clear(*page),
            Event::MultiXact(multixact) => self.add_multixact(multixact)?,
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn note_begun(&mut self, transaction: TransactionId) {
        if transaction.reserved_outcome().is_none() && !transaction.precedes(self.next_transaction)
        {
            self.next_transaction = TransactionId(transaction.0.wrapping_add(1).max(3));
        }
    }

    fn note_multixacts(&mut self, next: u32, next_member: u32) {
        if next.wrapping_sub(self.next_multixact).cast_signed() > 0 {
            (self.next_multixact, self.next_multixact_offset) = (next, next_member);
        }
    }

    /// The next one's offset is written too, since multixacts can be logged out of order, and it ends the members.
    fn add_multixact(&mut self, multixact: &MultiXact) -> Result<(), Error> {
        let (first, next) = (
            multixact.first_member,
            multixact.id.0.wrapping_add(1).max(1),
        );
        let end = first.wrapping_add(multixact.members.len() as u32);
        for (id, offset) in [(multixact.id.0, first), (next, end.max(1))] {
            if let Some(slot) = self.multixact_offsets.edit(4 * u64::from(id))? {
                slot[..4].copy_from_slice(&offset.to_le_bytes());
            }
        }
        for (position, &(transaction, status)) in (0..).zip(&multixact.members) {
            let member = first.wrapping_add(position);
            if let Some(group) = self.multixact_members.edit(group_of(member))? {
                let slot = member as usize % 4;
                group[slot] = status as u8;
                group[4 + 4 * slot..][..4].copy_from_slice(&transaction.0.to_le_bytes());
            }
            self.note_begun(transaction);
        }
        self.note_multixacts(next, end);
        Ok(())
    }
}
