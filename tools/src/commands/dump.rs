//! `dump`.

use std::io::{self, BufWriter, Write};

use engine::OnLoss;
use formats::{Dump, DumpOptions};

use crate::arguments::DumpArguments;
use crate::console::Failure;
use crate::output::Format;
use crate::runner::{Runner, total_bytes};

pub fn run(runner: &Runner<'_>, arguments: &DumpArguments) -> Result<(), Failure> {
    if runner
        .flags
        .format
        .is_some_and(|format| format != Format::Sql)
    {
        return Err(Failure::Usage(
            "dump prints SQL, and takes no other --format".to_owned(),
        ));
    }
    let (database, console) = (runner.database_of(&arguments.tables)?, runner.console);
    let snapshot = database.begin_read();
    let named: Result<Vec<_>, _> = arguments
        .tables
        .iter()
        .map(|name| snapshot.relation(name))
        .collect();
    let mut options = DumpOptions::default();
    options.is_schema_only = arguments.schema_only;
    options.salvages = arguments.salvage;
    options.allows_inconsistent = runner.flags.allow_inconsistent;
    let dump = Dump::new(&snapshot, &named?, options)?;

    for omission in dump.omissions() {
        match omission.is_essential {
            true => console.fail(&Failure::Unchecked(omission.to_string())),
            false => console.warn(omission),
        }
    }
    let tables: Vec<_> = dump.tables().collect();
    let consistent = runner.warn_of_doubts(&tables, runner.confirm_consistent());
    runner.repeat(|is_last| {
        let out: Box<dyn Write> = if is_last {
            Box::new(io::stdout())
        } else {
            Box::new(io::sink())
        };
        let mut out = BufWriter::new(out);
        let write = || {
            dump.write(&mut out, OnLoss(&|loss| console.lose(loss)), &mut |error| {
                console.fail(&error.into())
            })
        };
        console.with_progress(|| total_bytes(&tables), write)?;
        Ok(out.flush()?)
    })?;
    runner.require_undisturbed(consistent)
}
