//! User-defined enums.
//!
//! A datum is the four-byte OID of a `pg_enum` row. The OID says nothing about order, because
//! members can be added between others, so both label and rank have to be looked up.

use crate::MalformedValue;
use crate::bytes::fixed;

/// An enum's name and members.
#[derive(Debug, PartialEq, Eq)]
pub struct EnumType {
    name: String,
    /// Sorted by OID.
    members: Vec<Member>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Member {
    oid: u32,
    /// The member's position in the enum's order.
    pub(crate) rank: usize,
    pub(crate) label: Vec<u8>,
}

impl EnumType {
    /// Takes the `oid`, `enumsortorder` and `enumlabel` of each `pg_enum` row, in any order.
    pub fn new(name: String, members: impl IntoIterator<Item = (u32, f32, Vec<u8>)>) -> Self {
        let mut rows: Vec<_> = members.into_iter().collect();
        rows.sort_by(|(_, left, _), (_, right, _)| left.total_cmp(right));
        let mut members: Vec<_> = rows
            .into_iter()
            .enumerate()
            .map(|(rank, (oid, _, label))| Member { oid, rank, label })
            .collect();
        members.sort_by_key(|member| member.oid);
        Self { name, members }
    }

    /// The type's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The member that a datum refers to.
    pub(crate) fn member(&self, datum: &[u8]) -> Result<&Member, MalformedValue> {
        let oid = u32::from_le_bytes(fixed(datum)?);
        self.members
            .binary_search_by_key(&oid, |member| member.oid)
            .map(|index| &self.members[index])
            .map_err(|_| MalformedValue("enum value is not a member of its type"))
    }

    /// The datum of the member with exactly this label.
    pub(crate) fn parse(&self, label: &[u8]) -> Option<Vec<u8>> {
        let member = self.members.iter().find(|member| member.label == label)?;
        Some(member.oid.to_le_bytes().to_vec())
    }
}
