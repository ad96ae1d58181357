//! Our side: whole processes, with default flags.

use std::path::{Path, PathBuf};
use std::process::Command;

use tests::{Index, Tools, run};

use super::input::Input;
use super::remove_folder;
use super::steps::{COLUMNS, DOOMED, Subject};
use super::turns::{Answer, Side};
use crate::ours::{Sample, time_process};

/// Two Millrace databases.
pub struct Ours<'input> {
    input: &'input Input,
    loaded: PathBuf,
    copy: PathBuf,
}

impl<'input> Ours<'input> {
    /// Will keep its databases in `folder`.
    pub fn new(folder: &Path, input: &'input Input) -> Self {
        Self {
            input,
            loaded: folder.join("loaded"),
            copy: folder.join("copy"),
        }
    }
}

fn tools(database: &Path, arguments: &str) -> Tools {
    Tools::new("-D")
        .argument(database)
        .arguments(arguments.split_whitespace())
}

impl Side for Ours<'_> {
    fn start_afresh(&self) {
        remove_folder(&self.loaded);
        tools(&self.loaded, "init").text();
        tools(&self.loaded, "create-table items")
            .argument(COLUMNS)
            .text();
    }

    fn load(&self) -> Sample {
        time_process(tools(&self.loaded, "load items").argument(&self.input.path))
    }

    fn copy_loaded(&self) {
        remove_folder(&self.copy);
        run(Command::new("cp")
            .arg("-a")
            .arg(&self.loaded)
            .arg(&self.copy));
    }

    fn build(&self, index: Index) -> Sample {
        time_process(tools(&self.copy, &index.command("items")))
    }

    fn delete(&self) {
        tools(&self.copy, "delete items --where")
            .argument(DOOMED)
            .text();
    }

    fn vacuum(&self) -> Sample {
        time_process(tools(&self.copy, "vacuum items"))
    }

    /// This also checks what it can by itself, since `scale` has no other side.
    fn answer(&self, subject: Option<Subject>) -> Answer {
        let database: &Path = if subject.is_some() {
            &self.copy
        } else {
            &self.loaded
        };
        let found: Option<String> = subject.map(|Subject { index, search }| {
            let scan = || tools(database, "scan items --sum id --where").argument(search);
            let found: String = scan().arguments(["--index", &index.name()]).text();
            assert_eq!(
                found,
                scan().text(),
                "{} against a sequential scan",
                index.name()
            );
            found
        });
        let answer: Answer = Answer::new(&tools(database, "pgstattuple items").json()[0], found);
        let [live, _, dead]: [u64; 3] = answer.tuples;
        assert!(
            dead == 0 && (subject.is_some() || live == u64::from(self.input.rows)),
            "{answer:?}"
        );
        answer
    }
}
