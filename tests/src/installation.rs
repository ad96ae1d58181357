//! Finds the PostgreSQL installations to test against, one per major version.

use std::ops::RangeInclusive;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fmt, fs, thread};

use crate::process::{announce, drop_privileges, isolated, run};

const SUPPORTED_MAJORS: RangeInclusive<u32> = 14..=18;
const PROGRAMS: [&str; 5] = ["postgres", "initdb", "pg_ctl", "pg_config", "psql"];
const EXTENSIONS: [&str; 4] = ["pgstattuple", "pageinspect", "bloom", "pg_prewarm"];

/// The programs of one PostgreSQL version.
#[derive(Debug)]
pub struct Installation {
    /// The major version, such as 18.
    pub major: u32,
    pub(crate) bin: PathBuf,
}

impl Installation {
    /// A general program such as `zstd`: the one that came with this installation, or else the system's.
    pub fn path_of_tool(&self, program: &str) -> PathBuf {
        Some(self.path_of(program))
            .filter(|path| path.exists())
            .unwrap_or_else(|| program.into())
    }

    /// Whether it was built with ICU, which is the default from 16 on.
    pub fn has_icu(&self) -> bool {
        let flags = run(isolated(self.path_of("pg_config")).arg("--configure"));
        flags.contains("--with-icu") || (self.major >= 16 && !flags.contains("--without-icu"))
    }

    /// Examines a `bin` folder, and says what it lacks if it is of no use.
    fn probe(bin: &Path) -> Result<Self, String> {
        if let Some(program) = PROGRAMS.iter().find(|program| !bin.join(program).is_file()) {
            return Err(format!("it has no {program}"));
        }
        let configuration = |flag| run(isolated(bin.join("pg_config")).arg(flag));

        let version = configuration("--version");
        let major = version
            .split(|character: char| !character.is_ascii_digit())
            .find_map(|digits| digits.parse().ok())
            .filter(|major| SUPPORTED_MAJORS.contains(major))
            .ok_or_else(|| format!("{} is not supported", version.trim()))?;

        let extensions = Path::new(configuration("--sharedir").trim()).join("extension");
        let is_missing = |name: &&str| !extensions.join(format!("{name}.control")).is_file();
        if let Some(extension) = EXTENSIONS.into_iter().find(is_missing) {
            return Err(format!("it lacks the {extension} extension"));
        }
        Ok(Self {
            major,
            bin: std::path::absolute(bin).unwrap(),
        })
    }

    /// Where one of this installation's programs is.
    pub fn path_of(&self, program: &str) -> PathBuf {
        self.bin.join(program)
    }

    /// A command for one of this installation's programs, run as the servers' user.
    pub fn program(&self, program: &str) -> Command {
        let mut command = isolated(self.path_of(program));
        drop_privileges(&mut command);
        command
    }
}

impl fmt::Display for Installation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "PostgreSQL {}", self.major)
    }
}

/// Where installations and the benchmark database are kept between runs. It is not under the home
/// folder, because the user who stands in for root must be able to enter it.
pub fn cache_folder() -> PathBuf {
    let user = rustix::process::geteuid().as_raw();
    let folder = PathBuf::from(format!("/var/tmp/millrace-{user}"));
    // Anyone can create that name, and we run the programs in it.
    if let Ok(metadata) = fs::symlink_metadata(&folder) {
        assert_eq!(
            metadata.uid(),
            user,
            "{} belongs to another user",
            folder.display()
        );
    }
    folder
}

/// The usable installations, oldest first. There may be none.
pub fn installations() -> &'static [Installation] {
    static INSTALLATIONS: LazyLock<Vec<Installation>> = LazyLock::new(|| {
        let mut found = named().unwrap_or_else(search);
        // The sort is stable, so the first one found of each version stays.
        found.sort_by_key(|installation| installation.major);
        found.dedup_by_key(|installation| installation.major);
        for installation in &found {
            announce(&format!(
                "using {installation} in {}",
                installation.bin.display()
            ));
        }
        found
    });
    &INSTALLATIONS
}

/// PostgreSQL 18 with pgvector and PostGIS.
pub fn with_extensions() -> &'static Installation {
    static FOUND: LazyLock<Installation> = LazyLock::new(|| {
        let folders = [
            cache_folder().join("extensions/bin"),
            "/usr/lib/postgresql/18/bin".into(),
        ];
        let found = folders.iter().find_map(|bin| Installation::probe(bin).ok());
        found.expect(
            "found no PostgreSQL with pgvector and PostGIS: run tests/run, which installs one",
        )
    });
    &FOUND
}

/// Runs SQL in DuckDB, and returns its rows with `|` between values.
pub fn duckdb(script: &str) -> String {
    let installed = Some(cache_folder().join("duckdb/bin/duckdb")).filter(|it| it.exists());
    let script = format!("SET autoinstall_known_extensions = false; {script}");
    run(Command::new(installed.unwrap_or("duckdb".into())).args([
        "-bail",
        "-list",
        "-noheader",
        "-c",
        &script,
    ]))
}

/// The installations that `MILLRACE_POSTGRES` names, all of which must be usable.
fn named() -> Option<Vec<Installation>> {
    let folders = env::var_os("MILLRACE_POSTGRES").filter(|folders| !folders.is_empty())?;
    let insist = |bin: PathBuf| {
        Installation::probe(&bin)
            .unwrap_or_else(|why| panic!("MILLRACE_POSTGRES names {}, but {why}", bin.display()))
    };
    Some(env::split_paths(&folders).map(insist).collect())
}

/// The usable installations in the cache, in Debian's folders and on the `PATH`, in that order.
fn search() -> Vec<Installation> {
    let parents = [
        cache_folder().join("postgres"),
        PathBuf::from("/usr/lib/postgresql"),
    ];
    let path = env::var_os("PATH").unwrap_or_default();
    parents
        .iter()
        .flat_map(|parent| SUPPORTED_MAJORS.map(move |major| parent.join(format!("{major}/bin"))))
        .chain(env::split_paths(&path))
        .filter_map(|bin| Installation::probe(&bin).ok())
        .collect()
}

/// The installations, for a test that cannot do without one.
fn required() -> &'static [Installation] {
    assert!(
        !installations().is_empty(),
        "found no PostgreSQL 14 to 18 with its contrib extensions: run tests/run, which installs \
         one, or set MILLRACE_POSTGRES to its bin folder"
    );
    installations()
}

/// The newest installation, for behaviour that does not depend on the version.
pub fn newest() -> &'static Installation {
    required().last().unwrap()
}

/// PostgreSQL 18, for what older versions lack.
pub fn postgres_18() -> &'static Installation {
    of_major(18)
}

/// PostgreSQL 15, the newest that Debian 12's pgBackRest knows.
pub fn postgres_15() -> &'static Installation {
    of_major(15)
}

fn of_major(major: u32) -> &'static Installation {
    (installations()
        .iter()
        .find(|installation| installation.major == major))
    .unwrap_or_else(|| panic!("this needs PostgreSQL {major}: run tests/run, which installs it"))
}

/// Runs `test` on every installation at once. Each thread bears its version's name, so a panic
/// says where it happened, and one version's failure does not hide another's.
pub fn on_every_installation(test: impl Fn(&'static Installation) + Sync) {
    thread::scope(|scope| {
        for installation in required() {
            let test = &test;
            let check = move || {
                test(installation);
                println!("passed on {installation}");
            };
            let builder = thread::Builder::new().name(installation.to_string());
            builder.spawn_scoped(scope, check).unwrap();
        }
    });
}
