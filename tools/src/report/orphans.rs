//! The files that no relation owns, in words.

use std::cmp::Reverse;

use super::{Survey, human};
use crate::output::counted;

const PRECAUTION: &str = "To be sure, stop the server and report on its own directory. Then move the files elsewhere, and delete \
     them only after a check and a backup have passed.";

impl Survey {
    /// A summary, the largest `count` files, and what to do. Empty if there are none.
    pub(super) fn orphan_lines(&self, count: usize) -> Vec<String> {
        if self.orphans.is_empty() {
            return Vec::new();
        }
        let mut files: Vec<_> = self.orphans.iter().map(|(_, file)| file).collect();
        files.sort_by_key(|file| Reverse(file.size_bytes));
        let size = human(files.iter().map(|file| file.size_bytes).sum());
        let mut lines = vec![format!(
            "{size} are in {} that no relation owns:",
            counted(files.len(), "orphan file")
        )];
        lines.extend(
            files
                .iter()
                .take(count)
                .map(|file| format!("  {} ({})", file.path.display(), human(file.size_bytes))),
        );
        lines.extend((files.len() > count).then(|| {
            format!(
                "  and {} more, which --format csv lists",
                files.len() - count
            )
        }));
        lines.push(PRECAUTION.to_owned());
        lines
    }
}
