//! One writing command, with what the database should hold before and after it.

use tempfile::NamedTempFile;
use tests::{Index, Millrace, Tools, Twin, temporary_file};

use super::items::{INDEXES, Items, STOCK, stocked, table};

/// So small that pages are evicted, sorts spill and checkpoints happen in the middle of a command.
const CRAMPED: &str = "--buffers 256kB --max-wal-size 256kB --work-mem 64kB";
/// The same for inserts. They change pages all over the indexes, and an eviction may sync the log.
pub const SNUG: &str = "--buffers 1MB --max-wal-size 1MB --work-mem 64kB";

#[derive(Clone)]
struct State {
    items: Items,
    indexes: Vec<Index>,
}

pub struct Scenario {
    /// The database before the command.
    original: Millrace,
    arguments: String,
    input: Option<NamedTempFile>,
    before: State,
    after: State,
}

impl Scenario {
    /// A command on the stocked database that changes nothing a scan can see.
    fn new(arguments: &str, flags: &str) -> Self {
        let state = State {
            items: Items::new(STOCK),
            indexes: INDEXES.to_vec(),
        };
        Self {
            original: stocked().with_flags(flags),
            arguments: arguments.to_owned(),
            input: None,
            before: state.clone(),
            after: state,
        }
    }

    pub fn load() -> Self {
        let mut scenario = Self::new("load items", SNUG);
        let added = Items::new(STOCK.end..STOCK.end + 4000);
        scenario.input = Some(temporary_file(&added.csv()));
        scenario.after.items = scenario.before.items.plus(&added);
        scenario
    }

    pub fn build(index: Index) -> Self {
        let mut scenario = Self::new(&index.command("items"), CRAMPED);
        // The other indexes would only add to the time that checking takes.
        scenario.original = Millrace::with_table(&table(&[])).with_flags(CRAMPED);
        scenario.before.items = Items::new(0..20_000);
        scenario.before.indexes.clear();
        scenario
            .original
            .load("items", &scenario.before.items.csv());
        scenario.after = State {
            items: scenario.before.items.clone(),
            indexes: vec![index],
        };
        scenario
    }

    pub fn update() -> Self {
        let mut scenario = Self::new(
            "update items --set a=2 --set tags={1,107,9} --where id<3000",
            SNUG,
        );
        scenario.after.items = scenario.before.items.changed(|id, item| {
            if id < 3000 {
                (item.a, item.tags) = (2, [1, 107, 9]);
            }
        });
        scenario
    }

    pub fn delete() -> Self {
        let mut scenario = Self::new("delete items --where a<2", CRAMPED);
        scenario.after.items = scenario.before.items.without(|_, item| item.a < 2);
        scenario
    }

    /// A change so small that nothing but the log is written before its commit.
    pub fn small_delete() -> Self {
        let mut scenario = Self::new("delete items --where id=5999", "");
        scenario.after.items = scenario.before.items.without(|id, _| id == 5999);
        scenario
    }

    /// Vacuum with dead rows throughout, whole pages of them, and a tail to truncate.
    pub fn vacuum(flags: &str) -> Self {
        let mut scenario = Self::new(&format!("vacuum items {flags}"), CRAMPED);
        for conditions in ["a=1", "id>=1000 --where id<2500", "id>=4500"] {
            scenario
                .original
                .tools(&format!("delete items --where {conditions}"))
                .text();
        }
        scenario.before.items = (scenario.before.items)
            .without(|id, item| item.a == 1 || (1000..2500).contains(&id) || id >= 4500);
        scenario.after = scenario.before.clone();
        scenario
    }

    /// A copy of the database before the command.
    pub fn database(&self) -> Millrace {
        self.original.copy()
    }

    pub fn command(&self, database: &Millrace) -> Tools {
        database
            .tools(&self.arguments)
            .arguments(self.input.as_ref().map(NamedTempFile::path))
    }

    /// Asserts that the command happened wholly or not at all, and that the database goes on
    /// working. `has_happened` says which, where that is known. This leaves it frozen.
    #[track_caller]
    pub fn assert_whole(&self, database: &Millrace, has_happened: Option<bool>) {
        // If a lost transaction's ID were used again, this commit would bring its changes back.
        let later = Items::new(50_000..50_020);
        database.load("items", &later.csv());

        let has_happened = has_happened.unwrap_or_else(|| {
            self.has_new_index(database) && self.after.items.plus(&later).are_in(database)
        });
        let state = if has_happened {
            &self.after
        } else {
            &self.before
        };
        let items = state.items.plus(&later);
        items.assert_in(database, &state.indexes);
        let relations = database.tools("list").json();
        assert_eq!(relations.len(), 1 + state.indexes.len(), "{relations:?}");
        database.assert_no_orphans();

        database.tools("vacuum --freeze").text();
        items.assert_nothing_else_in(database);
    }

    /// Asserts that PostgreSQL accepts a database that passed [`Self::assert_whole`].
    #[track_caller]
    pub fn assert_postgres_accepts(&self, database: &Millrace) {
        let state = if self.has_new_index(database) {
            &self.after
        } else {
            &self.before
        };
        Twin::of(database, &table(&state.indexes)).assert_accepted();
    }

    /// True also for a command that adds no index.
    fn has_new_index(&self, database: &Millrace) -> bool {
        database.tools("list").json().len() == 1 + self.after.indexes.len()
    }
}
