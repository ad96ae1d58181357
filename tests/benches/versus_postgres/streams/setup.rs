//! The two axes of the matrix: where the pages are, and how we read them.

use std::num::NonZeroUsize;

use engine::{Caching, IoMethod, Options, ReadMode, ReadModes};

/// The label of the baseline.
pub const PER_BLOCK: &str = "per-block";
/// The label of streams under the default I/O method.
pub const AUTO: &str = "auto";
/// The label of streams under `sync`.
pub const SYNC: &str = "sync";
/// The labels of [`Setup::standard`].
pub const STANDARD: [&str; 6] = [PER_BLOCK, SYNC, "3 workers", "12 workers", "io_uring", AUTO];

/// Where the pages are when a run starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// On the disk, and read through the page cache.
    Cold,
    /// On the disk, and read with direct I/O.
    Direct,
    /// In the page cache.
    PageCached,
    /// In the pool.
    InPool,
}

impl State {
    /// Every state, coldest first.
    pub const ALL: [Self; 4] = [Self::Cold, Self::Direct, Self::PageCached, Self::InPool];

    /// Its name in the report.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Direct => "direct",
            Self::PageCached => "page-cached",
            Self::InPool => "in the pool",
        }
    }

    /// Whether the device does the reading.
    pub fn is_cold(self) -> bool {
        matches!(self, Self::Cold | Self::Direct)
    }
}

/// One way of running our side.
pub struct Setup {
    /// Its name in the report, and in rules.
    pub label: String,
    /// The pins that the pinning experiment holds.
    pub pins_held: usize,
    /// The size of the pool, if not the experiment's own.
    pub pool_pages: Option<usize>,
    options: Options,
}

impl Setup {
    /// Streams on one job, with the defaults as `adjust` leaves them.
    pub fn new(label: impl Into<String>, adjust: impl FnOnce(&mut Options)) -> Self {
        let mut options: Options = Options::default();
        options.jobs = NonZeroUsize::MIN;
        adjust(&mut options);
        Self {
            label: label.into(),
            pins_held: 0,
            pool_pages: None,
            options,
        }
    }

    /// The setup that has one of the [`STANDARD`] labels.
    pub fn named(label: &str) -> Self {
        Self::new(label, |options: &mut Options| match label {
            PER_BLOCK => options.read_modes = ReadModes::all(ReadMode::Block),
            AUTO => options.pool.io.method = IoMethod::Auto,
            SYNC => options.pool.io.method = IoMethod::Sync,
            "io_uring" => options.pool.io.method = IoMethod::IoUring,
            _ => {
                options.pool.io.method = IoMethod::Worker;
                options.pool.io.workers = label.trim_end_matches(" workers").parse().unwrap();
            }
        })
    }

    /// Per-block, which does not depend on the I/O method, and streams under each method.
    pub fn standard() -> Vec<Self> {
        let is_allowed = |label: &&str| *label != "io_uring" || tests::io_methods().contains(label);
        let labels = STANDARD.into_iter().filter(is_allowed);
        labels.map(Self::named).collect()
    }

    /// The options with which to open a database in `state`.
    pub fn options(&self, state: State) -> Options {
        let mut options: Options = self.options.clone();
        options.pool.pages = self.pool_pages.unwrap_or(options.pool.pages);
        if state == State::Direct {
            options.pool.storage.caching = Caching::Direct;
        }
        options
    }
}
