//! The command line. Help, completions and the manual page all come from these definitions.

mod report;
mod rows;
mod writing;

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::PathBuf;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser, Subcommand, value_parser};
use engine::backup::is_in_object_store;
use engine::{
    COMBINE_LIMIT_MAX, Caching, IoMethod, Options, ReadModes, TablespaceMapping, Target, Timeline,
};

pub use report::ReportArguments;
pub use rows::{DumpArguments, ExportArguments, RowChoice, ScanArguments};
pub use writing::{
    Assignment, ChosenRows, CreateIndexArguments, Method, VacuumArguments, WritingCommand,
};

use crate::console::Failure;
use crate::output::Format;
use crate::values;

/// Exact reports from a PostgreSQL 14-18 data directory, with no server, and an embedded database
#[derive(Debug, Parser)]
#[command(
    name = "tools",
    version,
    after_help = "Exit codes: 0 done, 1 something could not be done, 2 wrong arguments, 3 damage found, 4 --fail-over or --fail-age passed."
)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    /// Parses the command line, or exits.
    pub fn of_process() -> Self {
        let matches: ArgMatches = Self::command().get_matches();
        let mut arguments: Self =
            Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        // Someone who tries the demo has not chosen to put it in their server's directory.
        if matches!(arguments.command, Command::Demo)
            && matches.value_source("directory") != Some(ValueSource::CommandLine)
        {
            arguments.common.directory = None;
        }
        // These read each page about once, so a larger pool would only fill up with pages that are done with.
        let common = &mut arguments.common;
        if matches!(
            arguments.command,
            Command::Report(_) | Command::Check(_) | Command::List { .. }
        ) && matches.value_source("buffers") == Some(ValueSource::DefaultValue)
            && !common.prewarm
            && common
                .directory
                .as_ref()
                .is_some_and(|it| std::path::Path::new(it).is_dir())
        {
            let shares = (common.engine_options().jobs.get() - 1).max(1);
            common.buffers = common.buffers.min(POOL_SHARE_PAGES.saturating_mul(shares));
        }
        arguments
    }
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Build, churn, vacuum and read a small database, in a temporary folder unless -D names one
    Demo,
    /// Rank tables by what a rebuild would give back, and say what to run
    Report(ReportArguments),
    /// Look for damage in pages, files, indexes and TOAST
    Check(CheckArguments),
    /// Say what a directory is, and which moment of it is being read
    Info,
    /// List from the WAL which transaction changed which table, and when
    Transactions(TransactionsArguments),
    /// List relations, with their kinds, sizes and files
    List(ListArguments),
    /// Live tuples, dead tuples and free space of tables, sequences and B-tree, hash or GiST indexes
    Pgstattuple(Selection),
    /// Estimate the same for tables, reading only pages changed since their last vacuum
    #[command(alias = "pgstattuple_approx")]
    PgstattupleApprox(Selection),
    /// Shape, density and fragmentation of B-tree indexes
    Pgstatindex(Selection),
    /// Pages and entries of hash indexes
    Pgstathashindex(Selection),
    /// Pending lists of GIN indexes
    Pgstatginindex(Selection),
    /// Pages, entries and saturation of bloom indexes
    Pgstatbloomindex(Selection),
    /// Print a table's rows, or count or sum them
    Scan(ScanArguments),
    /// Print SQL that restores tables, with their definitions and rows, into an empty database
    Dump(DumpArguments),
    /// Write tables as Parquet, each to a folder of its own
    Export(ExportArguments),
    /// Create an empty Millrace database
    Init,
    /// Copy a Millrace database into a new one, without its dead rows
    Backup {
        /// A folder that is absent or empty
        #[arg(long, value_name = "DIR")]
        to: PathBuf,
    },
    #[command(flatten)]
    Writing(WritingCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page, in roff
    Man,
}

#[derive(Debug, Args)]
pub struct CheckArguments {
    /// Relations, each with its partitions, indexes and TOAST table [default: every database, or the one named]
    #[arg(value_name = "REL")]
    pub relations: Vec<String>,
    /// Check every database, even if -d or PGDATABASE names one
    #[arg(long, conflicts_with = "relations")]
    pub all_databases: bool,
}

#[derive(Debug, Args)]
pub struct TransactionsArguments {
    /// Only this table, named as in SQL; it may have been dropped since
    pub table: Option<String>,
    /// Only the commits after this moment, written as for --at
    #[arg(long, value_name = "TARGET")]
    pub since: Option<Target>,
    /// Only the commits up to this moment
    #[arg(long, value_name = "TARGET")]
    pub until: Option<Target>,
}

#[derive(Debug, Args)]
pub struct ListArguments {
    /// List every database, even if -d or PGDATABASE names one
    #[arg(long)]
    pub all_databases: bool,
    /// Include catalogs and TOAST tables
    #[arg(long)]
    pub system: bool,
}

#[derive(Debug, Args)]
#[group(required = true, multiple = false)]
pub struct Selection {
    /// Relations, named as in SQL: orders, sales.orders, '"Mixed.Case"'
    #[arg(value_name = "REL")]
    pub relations: Vec<String>,
    /// Every relation of one database that the report accepts, catalogs and TOAST included
    #[arg(long)]
    pub all: bool,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Common {
    /// The PostgreSQL data directory, backup, pgBackRest repository or s3://BUCKET/PREFIX, or the Millrace database
    #[arg(
        short = 'D',
        long = "pgdata",
        value_name = "DIR",
        env = "PGDATA",
        global = true
    )]
    pub directory: Option<std::ffi::OsString>,
    /// The database [default: all for check, report and list, and for a named relation the one that has it]
    #[arg(
        short = 'd',
        long = "dbname",
        value_name = "NAME",
        env = "PGDATABASE",
        global = true
    )]
    pub database: Option<String>,
    /// Where a tablespace's files are in this copy; OLD is its OID or its original path
    #[arg(long = "tablespace", value_name = "OLD=NEW", global = true)]
    pub tablespaces: Vec<TablespaceMapping>,
    /// A backup that an incremental one builds on; give each, in any order
    #[arg(long = "prior", value_name = "DIR", global = true)]
    pub priors: Vec<PathBuf>,
    /// Which stanza of a pgBackRest repository, if it has several
    #[arg(long, value_name = "NAME", global = true)]
    pub stanza: Option<String>,
    /// Which backup of a pgBackRest repository [default: the newest that fits --at]
    #[arg(long, value_name = "LABEL", global = true)]
    pub set: Option<String>,
    /// An archive of WAL segments, plain or compressed
    #[arg(long = "wal", value_name = "DIR", global = true)]
    pub archives: Vec<PathBuf>,
    /// The moment to read: a timestamp, an LSN, name:RESTORE_POINT, before:XID or latest [default: a backup's end, else latest]
    #[arg(long, value_name = "TARGET", global = true)]
    pub at: Option<Target>,
    /// The timeline to follow [default: the latest]
    #[arg(long, value_name = "N", global = true)]
    pub timeline: Option<NonZeroU32>,
    /// Read a directory that needs WAL which it lacks, although the answers may be wrong
    #[arg(long, global = true)]
    pub allow_inconsistent: bool,
    /// How results are printed; prometheus and sql are for report, parquet and arrow for scan [default: table; csv for scan]
    #[arg(long, global = true)]
    pub format: Option<Format>,
    /// How reads are carried out; auto takes io_uring where it is allowed
    #[arg(long, value_name = "METHOD", default_value = "auto", value_parser = values::io_method(), global = true)]
    pub io_method: IoMethod,
    /// stream or block, for all access methods or for each: heap=stream,nbtree=block
    #[arg(long, value_name = "MODE", default_value = "stream", value_parser = values::read_modes, global = true)]
    pub read_mode: ReadModes,
    /// Threads of the worker method
    #[arg(long, value_name = "N", default_value = "3", value_parser = values::thread_count, global = true)]
    pub io_workers: NonZeroUsize,
    /// The most blocks in one read [default: 32, or 128 from an object store]
    #[arg(long, value_name = "BLOCKS", value_parser = value_parser!(u32).range(1..=i64::from(COMBINE_LIMIT_MAX)), global = true)]
    pub io_combine_limit: Option<u32>,
    /// The most reads in flight for each job; 0 reads synchronously
    #[arg(long, value_name = "N", default_value = "32", value_parser = value_parser!(u32).range(0..=1000), global = true)]
    pub io_concurrency: u32,
    /// Read around the kernel's page cache, leaving it undisturbed
    #[arg(long, global = true)]
    pub direct: bool,
    /// The size of the buffer pool; by default report, check and list take only 12MB, and as much again for each job after the second
    #[arg(long, value_name = "SIZE", default_value = "128MB", value_parser = values::pool_pages, global = true)]
    pub buffers: usize,
    /// Threads that scan [default: the cores available]
    #[arg(long, value_name = "N", value_parser = values::thread_count, global = true)]
    pub jobs: Option<NonZeroUsize>,
    /// The memory of one TID bitmap, sort or vacuum, and of the index of the WAL
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = values::size, global = true)]
    pub work_mem: NonZeroU64,
    /// The size of a Millrace database's log at which a checkpoint empties it
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = values::size, global = true)]
    pub max_wal_size: NonZeroU64,
    /// The most bytes read per second, such as 50MB
    #[arg(long, value_name = "SIZE", value_parser = values::size, global = true)]
    pub max_rate: Option<NonZeroU64>,
    /// First load the relations and their indexes into the pool, for measuring
    #[arg(long, global = true)]
    pub prewarm: bool,
    /// Do the work N times and print its result once, for measuring
    #[arg(long, value_name = "N", default_value = "1", global = true)]
    pub repeat: NonZeroU32,
    /// Print a line of JSON with time and I/O counters on stderr after each run
    #[arg(long, global = true)]
    pub stats: bool,
}

impl Common {
    /// The data directory. An empty variable counts as unset, as it does for PostgreSQL's programs.
    pub fn directory(&self) -> Result<PathBuf, Failure> {
        self.directory
            .as_ref()
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
            .ok_or_else(|| {
                Failure::Usage("no data directory given: pass -D DIR or set PGDATA".to_owned())
            })
    }

    pub fn database(&self) -> Option<&str> {
        self.database.as_deref().filter(|name| !name.is_empty())
    }

    pub fn engine_options(&self) -> Options {
        let mut options: Options = Options::default();
        // A command does only what it says, and its figures count the dead rows that it has left.
        options.autovacuum = false;
        options.tablespaces = self.tablespaces.clone();
        options.pool.pages = self.buffers;
        options.pool.io.method = self.io_method;
        options.pool.io.workers = self.io_workers;
        options.pool.io.rate_max = self.max_rate;
        if self.direct {
            options.pool.storage.caching = Caching::Direct;
        }
        let is_remote = self.directory().is_ok_and(|path| is_in_object_store(&path));
        options.stream.combine_limit = (self
            .io_combine_limit
            .or(is_remote.then_some(COMBINE_LIMIT_MAX)))
        .unwrap_or(options.stream.combine_limit);
        options.recovery.backup.priors = self.priors.clone();
        options.recovery.backup.stanza = self.stanza.clone();
        options.recovery.backup.set = self.set.clone();
        options.stream.concurrency = self.io_concurrency;
        options.work_memory = usize::try_from(self.work_mem.get()).unwrap_or(usize::MAX);
        options.recovery.archives = self.archives.clone();
        options.recovery.target = self.at.clone();
        options.recovery.timeline = self.timeline.map(|number| Timeline(number.get()));
        options.recovery.allow_inconsistent = self.allow_inconsistent;
        options.recovery.memory_bytes = options.work_memory;
        options.store.log_bytes_max = self.max_wal_size.get();
        options.read_modes = self.read_mode;
        options.jobs = self.jobs.unwrap_or(options.jobs);
        options
    }
}

/// 12 MB, whose ring holds as much as a scan reads ahead. The first two jobs fit in one.
const POOL_SHARE_PAGES: usize = 1536;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_arguments_of_a_command_clash() {
        Arguments::command().debug_assert();
    }
}
