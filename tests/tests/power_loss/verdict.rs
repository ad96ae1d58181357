//! Judging a database against its model.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use engine::{Query, ReadTransaction, RelationKind};
use fastrand::Rng;

use crate::disk::Disk;
use crate::model::{Index, Item, Model, PARTS, TAGS, Table, tag, those};

/// Why a step did not succeed.
#[derive(Debug)]
pub enum Trouble {
    /// The engine reported an error, which is right if the disk has failed.
    Refused(engine::Error),
    /// The engine did something wrong.
    Wrong(String),
}

impl From<engine::Error> for Trouble {
    fn from(error: engine::Error) -> Self {
        Self::Refused(error)
    }
}

impl std::fmt::Display for Trouble {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(formatter),
            Self::Wrong(what) => what.fmt(formatter),
        }
    }
}

pub fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Result<(), Trouble> {
    holds
        .then_some(())
        .ok_or_else(|| Trouble::Wrong(otherwise()))
}

pub const TABLES: [&str; 2] = ["first", "second"];

/// Everything that a snapshot holds.
fn read_model(snapshot: &ReadTransaction<'_>) -> Result<Model, Trouble> {
    let relations = snapshot
        .relations()
        .filter(|relation| !relation.is_system());
    let mut names: BTreeSet<String> = (relations
        .filter(|relation| relation.kind() != RelationKind::ToastTable))
    .map(|relation| relation.name())
    .collect();
    let mut model = Model::new();
    for name in TABLES {
        if !names.remove(&format!("public.{name}")) {
            continue;
        }
        let table: &mut Table = model.entry(name).or_default();
        let exists = |index: &Index| names.remove(&format!("public.{}", index.name(name)));
        table.indexes = Index::ALL.into_iter().filter(exists).collect();
        for item in snapshot.select::<Item>(name, &Query::new())? {
            let id = item.id;
            let is_new = table.rows.insert(id, Rc::new(item)).is_none();
            require(is_new, || format!("{name} has row {id} twice"))?;
        }
    }
    require(names.is_empty(), || format!("nobody made {names:?}"))?;
    Ok(model)
}

/// Says which of the `permitted` states the snapshot has.
pub fn identify(snapshot: &ReadTransaction<'_>, permitted: &[&Model]) -> Result<usize, Trouble> {
    let found = read_model(snapshot)?;
    let outline = |model: &Model| {
        let tables = (model.iter()).map(|(name, table)| (*name, table.rows.len(), &table.indexes));
        format!("{:?}", tables.collect::<Vec<_>>())
    };
    (permitted.iter().position(|model| **model == found)).ok_or_else(|| {
        let permitted: Vec<String> = permitted.iter().map(|model| outline(model)).collect();
        Trouble::Wrong(format!(
            "the rows are wrong: {} is none of {permitted:?}",
            outline(&found)
        ))
    })
}

/// Finds every row through every index. Only for a hash index of unique keys is it a sample.
pub fn verify_indexes(
    snapshot: &ReadTransaction<'_>,
    model: &Model,
    random: &mut Rng,
) -> Result<(), Trouble> {
    for (name, table) in model {
        for index in &table.indexes {
            let search = |condition: String, is_wanted: &dyn Fn(&Item) -> bool| {
                let query = those(&condition).columns(["id"]).index(index.name(name));
                let mut found: Vec<(i32,)> = snapshot.select(name, &query)?;
                found.sort_unstable();
                let wanted = table.rows.values().filter(|item| is_wanted(item));
                require(wanted.map(|item| (item.id,)).eq(found), || {
                    format!("{} finds the wrong rows for {condition}", index.name(name))
                })
            };
            match index {
                Index::UniqueId => search("id >= 0".to_owned(), &|_| true)?,
                Index::HashedId => {
                    for id in random.choose_multiple(table.rows.keys(), 12) {
                        search(format!("id = {id}"), &|item| item.id == *id)?;
                    }
                }
                Index::PartAndLabel | Index::HashedPart | Index::Bloom => {
                    for part in 0..PARTS {
                        search(format!("part = {part}"), &|item| item.part == part)?;
                    }
                }
                // Every row has the first tag.
                Index::Tags => {
                    for tag in [0, random.usize(1..TAGS), random.usize(1..TAGS)].map(tag) {
                        search(format!("tags @> {{{tag}}}"), &|item| {
                            item.tags.contains(&tag)
                        })?;
                    }
                }
            }
        }
    }
    Ok(())
}

pub fn verify_no_orphans(snapshot: &ReadTransaction<'_>, disk: &Disk) -> Result<(), Trouble> {
    let relations = snapshot.relations().filter_map(|relation| relation.path());
    let mut known: BTreeSet<PathBuf> = relations.map(PathBuf::from).collect();
    known.extend(["millrace", "wal", "manifest", "base/4"].map(PathBuf::from));
    for path in disk.paths() {
        let main_fork = path.to_str().unwrap().split(['.', '_']).next().unwrap();
        let is_known = known.contains(&PathBuf::from(main_fork));
        require(is_known, || format!("{path:?} belongs to no relation"))?;
    }
    Ok(())
}

pub fn verify_check_is_clean(snapshot: &ReadTransaction<'_>) -> Result<(), Trouble> {
    let check = inspect::check(snapshot, inspect::Scope::Database);
    let is_thorough = check.omissions.is_empty() && check.relations > 0;
    require(check.is_clean() && is_thorough, || format!("{check:?}"))
}
