//! What a report does not cover, and so what its verdict may claim.

use std::fmt;

use super::{Survey, human, quote, sort_of};
use crate::output::counted;

/// Some relations that the figures leave out for one reason.
pub struct Omission {
    pub heading: &'static str,
    pub relations: Vec<String>,
}

impl fmt::Display for Omission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.heading, self.relations.join(", "))
    }
}

impl Survey {
    /// Every relation that was not predicted or not measured, whatever `--top` says.
    pub fn omissions(&self) -> Vec<Omission> {
        let names_database = self.spans_databases(&[]);
        let unpredicted = self.entries.iter().flat_map(|entry| {
            entry.unpredicted().map(move |relation| {
                let name = self.place(
                    &relation.name,
                    &entry.database,
                    names_database || entry.table.is_system,
                );
                format!(
                    "{name} ({}, {})",
                    sort_of(relation),
                    human(relation.size_bytes)
                )
            })
        });
        let temporary =
            (self.unmeasured.iter()).map(|(database, name)| self.place(name, database, true));
        let omissions = [
            Omission {
                heading: "Not predicted, and counted at present size",
                relations: unpredicted.collect(),
            },
            Omission {
                heading: "Not measured, being temporary",
                relations: temporary.collect(),
            },
        ];
        omissions
            .into_iter()
            .filter(|one| !one.relations.is_empty())
            .collect()
    }

    fn place(&self, name: &str, database: &str, is_unclear: bool) -> String {
        match is_unclear && self.request.has_several_databases {
            true => format!("{name} in {}", quote(database)),
            false => name.to_owned(),
        }
    }

    /// What has to happen before a rebuild can remove all the dead rows.
    pub(super) fn first_steps(&self) -> impl Iterator<Item = String> {
        (self.holders.iter()).map(|(holder, &bytes)| {
            format!(
                "First deal with {holder}: it makes any rebuild keep {} of dead rows.",
                human(bytes)
            )
        })
    }

    /// What to say of the advice that is not there.
    pub(super) fn verdict(&self) -> Option<String> {
        let hindered = self
            .entries
            .iter()
            .filter(|entry| entry.has_obstacle())
            .count();
        if hindered > 0 {
            return Some(format!(
                "Advice is withheld for {}; the warnings say why.",
                counted(hindered, "table")
            ));
        }
        if self.advice().next().is_some() {
            return None;
        }
        if !self.failures.is_empty() {
            return Some("Of what could be read, nothing needs a rebuild.".to_owned());
        }
        if !self.holders.is_empty() {
            return Some("Until then, no command would free enough.".to_owned());
        }
        let mut text = "Nothing is worth rebuilding".to_owned();
        match (self.databases.first_key_value(), self.databases.len()) {
            _ if self.request.names_relations => text += " among these relations",
            _ if !self.request.is_postgres => {}
            (Some((only, _)), 1) => text += &format!(" in database {}", quote(only)),
            (_, count) => text += &format!(" in the {count} databases"),
        }
        if !self.omissions().is_empty() {
            text += ", of what was predicted";
        }
        if self.caveat.is_some() {
            text += ", as far as the files show";
        }
        Some(format!(
            "{text} (--min-gain {}).",
            human(self.request.options.min_gain_bytes)
        ))
    }
}
