//! Chooses rows by the words on the command line.

use crate::rows::Group;
use crate::{backups, replay, rows_out, streams, whole, writing};

/// Names of groups, and parts of titles.
#[derive(Debug)]
pub struct Filter {
    groups: Vec<String>,
    title_parts: Vec<String>,
}

impl Filter {
    /// Sorts the words into the two kinds.
    pub fn new(words: Vec<String>) -> Self {
        let names_group = |word: &String| {
            Group::ALL.iter().any(|group| group.name() == word)
                || writing::GROUPS.contains(&word.as_str())
                || [
                    streams::GROUP,
                    whole::GROUP,
                    replay::GROUP,
                    backups::GROUP,
                    rows_out::GROUP,
                ]
                .contains(&word.as_str())
        };
        let (groups, title_parts): (Vec<String>, Vec<String>) =
            words.into_iter().partition(names_group);
        Self {
            groups,
            title_parts,
        }
    }

    /// Whether a row is in one of the groups and has one of the parts. A kind that was not given
    /// at all excludes nothing.
    pub fn selects(&self, group: &str, title: &str) -> bool {
        (self.groups.is_empty() || self.groups.iter().any(|name| name == group))
            && (self.title_parts.is_empty()
                || self.title_parts.iter().any(|part| title.contains(part)))
    }
}
