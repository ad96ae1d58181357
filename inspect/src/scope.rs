//! Which relations are looked at, and the families in which they are read.

use crate::definitions::Definitions;
use catalog::Oid;
use hashbrown::HashSet;
use query::{ReadTransaction, Relation};

/// Which relations to look at.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Scope<'a> {
    /// All of them, catalogs included.
    Database,
    /// All but the catalogs that a cluster's databases share, which need looking at only once.
    Unshared,
    /// These, with what belongs to each: a table's partitions, TOAST table and indexes.
    Relations(&'a [Relation<'a>]),
}

/// A table or sequence with all that points into it or that it points into. An index means nothing
/// without its heap, nor a TOAST table without its owner, so they are read together.
#[derive(Debug)]
pub(crate) struct Family<'db> {
    pub table: Relation<'db>,
    pub indexes: Vec<Relation<'db>>,
    pub toast: Option<Relation<'db>>,
    pub toast_indexes: Vec<Relation<'db>>,
    /// The members that are not in scope. They are read only as far as the others need.
    unwanted: Vec<Oid>,
}

impl<'db> Family<'db> {
    /// The table, its indexes, its TOAST table and that one's index.
    pub fn members(&self) -> impl Iterator<Item = Relation<'db>> {
        std::iter::once(self.table)
            .chain(self.indexes.iter().copied())
            .chain(self.toast)
            .chain(self.toast_indexes.iter().copied())
    }

    pub fn wants(&self, member: Relation<'_>) -> bool {
        !self.unwanted.contains(&member.entry().oid)
    }
}

impl Scope<'_> {
    /// A test of whether a relation is itself in scope, or a partition of one that is. Without
    /// `definitions`, a partitioned table does not stand for its partitions.
    pub(crate) fn cover(self, definitions: Option<&Definitions>) -> impl Fn(Relation<'_>) -> bool {
        let named: HashSet<Oid> = match self {
            Self::Relations(named) => named.iter().map(|named| named.entry().oid).collect(),
            _ => HashSet::new(),
        };
        move |relation: Relation<'_>| match self {
            Self::Database => true,
            Self::Unshared => !relation
                .path()
                .is_some_and(|path| path.starts_with("global")),
            Self::Relations(_) => (lineage(relation, definitions))
                .any(|ancestor: Relation<'_>| named.contains(&ancestor.entry().oid)),
        }
    }

    /// The families that have a member in scope, ordered by name. Relations without files are in none.
    pub(crate) fn families<'db>(
        self,
        snapshot: &'db ReadTransaction<'db>,
        definitions: Option<&Definitions>,
    ) -> Vec<Family<'db>> {
        let covers = self.cover(definitions);
        let owned: HashSet<Oid> = (snapshot.relations())
            .filter_map(|table: Relation<'_>| table.entry().toast)
            .collect();
        let is_head = |relation: &Relation<'_>| {
            relation.path().is_some()
                && relation.kind() != catalog::RelationKind::Index
                && !owned.contains(&relation.entry().oid)
        };
        (snapshot.relations().filter(is_head))
            .map(|table: Relation<'db>| gather(table, &covers))
            .filter(|family: &Family<'db>| family.members().any(|it| family.wants(it)))
            .collect()
    }
}

fn gather<'db>(table: Relation<'db>, covers: impl Fn(Relation<'db>) -> bool) -> Family<'db> {
    // A TOAST table that the catalog has lost shows when a row points into it.
    let toast: Option<Relation<'db>> = table.toast().ok().flatten();
    let mut family: Family<'db> = Family {
        table,
        indexes: table.indexes().collect(),
        toast,
        toast_indexes: toast.iter().flat_map(Relation::indexes).collect(),
        unwanted: Vec::new(),
    };
    let (has_table, has_toast): (bool, bool) = (covers(table), toast.is_some_and(&covers));
    let is_wanted = |member: &Relation<'db>| {
        has_table || covers(*member) || (has_toast && family.toast_indexes.contains(member))
    };
    let unwanted = family.members().filter(|it| !is_wanted(it));
    family.unwanted = unwanted.map(|member| member.entry().oid).collect();
    family
}

/// A relation, what it is a partition of, and so on upwards.
pub(crate) fn lineage<'db>(
    relation: Relation<'db>,
    definitions: Option<&Definitions>,
) -> impl Iterator<Item = Relation<'db>> {
    /// Only damaged catalogs could lead further.
    const DEPTH_MAX: usize = 1000;
    std::iter::successors(Some(relation), move |&child| definitions?.parent(child)).take(DEPTH_MAX)
}
