//! Finds the databases that hold some named relations, when the caller has not said which.

use crate::names::{self, RelationName, Suggestions};
use crate::{Cluster, Database, Error};

/// Where some names of relations lead. See [`Cluster::look_up`].
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Lookup {
    /// The databases that hold any of them.
    pub databases: Vec<Database>,
    /// Each name that leads to one relation, in the order given, after its position in `databases`.
    pub found: Vec<(usize, String)>,
    /// What is wrong with each of the other names.
    pub errors: Vec<Error>,
}

impl Lookup {
    /// The names that were found in the database at this position.
    pub fn names_in(&self, database: usize) -> impl Iterator<Item = &str> {
        let here = self.found.iter().filter(move |found| found.0 == database);
        here.map(|(_, name)| name.as_str())
    }
}

/// The search for one name.
struct Search<'a> {
    name: RelationName<'a>,
    /// Each database that has it, by its position, and whether it has just one.
    matches: Vec<(usize, Result<(), Error>)>,
    suggestions: Suggestions,
}

impl Cluster {
    /// Finds the database of each name, which [`ReadTransaction::relation`](crate::ReadTransaction::relation)
    /// then resolves.
    ///
    /// Without a `database`, a name is looked for in the [default one](Self::database), then in all others
    /// but the templates, then in those. It is ambiguous if one of these steps finds it twice. A name of
    /// three parts says its database itself.
    ///
    /// This fails if a database that could hold one of the names cannot be read.
    pub fn look_up(&self, database: Option<&str>, names: &[String]) -> Result<Lookup, Error> {
        if database.is_some() || !self.is_postgres() {
            return Ok(self.look_up_in(self.database(database)?, names));
        }
        let start = |text| {
            Ok(Search {
                name: RelationName::parse(text)?,
                matches: Vec::new(),
                suggestions: Suggestions::default(),
            })
        };
        let mut searches: Vec<Result<Search<'_>, Error>> =
            names.iter().map(|text| start(text.as_str())).collect();
        let mut lookup = Lookup::default();
        for step in self.search_order() {
            let mut open: Vec<_> = searches.iter_mut().flatten().collect();
            open.retain(|search| search.matches.is_empty());
            for database in step {
                self.search(database, &mut open, &mut lookup.databases)?;
            }
        }
        for search in searches {
            match search.and_then(|search| self.conclude(search, &lookup.databases)) {
                Ok(found) => lookup.found.push(found),
                Err(error) => lookup.errors.push(error),
            }
        }
        Ok(lookup)
    }

    /// A template comes last, since what it holds is also in each database that was made from it.
    fn search_order(&self) -> [Vec<&str>; 3] {
        let mut steps: [Vec<&str>; 3] = Default::default();
        let default = self.default_database_name();
        for database in self.databases() {
            let step = match database.name == default {
                true => 0,
                false => 1 + usize::from(database.is_template),
            };
            steps[step].push(&database.name);
        }
        steps
    }

    /// Looks in one database, and adds it to `holders` if it has any of the names.
    fn search(
        &self,
        name: &str,
        searches: &mut [&mut Search<'_>],
        holders: &mut Vec<Database>,
    ) -> Result<(), Error> {
        if !searches.iter().any(|search| search.name.may_be_in(name)) {
            return Ok(());
        }
        let database = self.database(Some(name)).map_err(|cause| Error::Lookup {
            database: name.to_owned(),
            cause: Box::new(cause),
        })?;
        let snapshot = database.begin_read();
        let mut holds_any = false;
        for search in searches.iter_mut().filter(|it| it.name.may_be_in(name)) {
            match search.name.find(&snapshot).transpose() {
                Some(found) => {
                    search.matches.push((holders.len(), found.map(drop)));
                    holds_any = true;
                }
                None => {
                    let is_default = name == self.default_database_name();
                    search.suggestions.add(&search.name, &snapshot, is_default);
                }
            }
        }
        drop(snapshot);
        holders.extend(holds_any.then_some(database));
        Ok(())
    }

    fn conclude(
        &self,
        mut search: Search<'_>,
        holders: &[Database],
    ) -> Result<(usize, String), Error> {
        if search.matches.len() > 1 {
            let databases = search.matches.iter().map(|(at, _)| holders[*at].name());
            return Err(search.name.in_several(databases));
        }
        if let Some((position, found)) = search.matches.pop() {
            return found.map(|()| (position, search.name.text.to_owned()));
        }
        Err(match &search.name.database {
            Some(name) if !self.database_names().any(|known| known == name) => {
                names::unknown_database(name, self.database_names(), self.state())
            }
            database => {
                (search.name).absent(database.as_deref(), search.suggestions, &[], self.state())
            }
        })
    }

    fn look_up_in(&self, database: Database, names: &[String]) -> Lookup {
        let mut lookup = Lookup::default();
        let snapshot = database.begin_read();
        let others: Vec<_> = (self.user_database_names())
            .filter(|&other| other != database.name())
            .collect();
        let find = |text: &str| {
            let name = RelationName::parse(text)?;
            if name.may_be_in(database.name()) && name.find(&snapshot)?.is_some() {
                return Ok(());
            }
            let mut close = Suggestions::default();
            close.add(&name, &snapshot, true);
            Err(name.absent(Some(database.name()), close, &others, self.state()))
        };
        for name in names {
            match find(name) {
                Ok(()) => lookup.found.push((0, name.clone())),
                Err(error) => lookup.errors.push(error),
            }
        }
        drop(snapshot);
        lookup.databases.push(database);
        lookup
    }
}
