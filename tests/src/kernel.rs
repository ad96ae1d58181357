//! What the kernel allows. Containers often forbid io_uring, so it is tried and not assumed.

use std::sync::LazyLock;

use crate::process::announce;

/// The I/O methods that must work here, for us and for PostgreSQL alike.
pub fn io_methods() -> &'static [&'static str] {
    static METHODS: LazyLock<Vec<&str>> = LazyLock::new(|| {
        #[cfg(target_os = "linux")]
        if io_uring::IoUring::new(1).is_ok() {
            return vec!["sync", "worker", "io_uring"];
        }
        announce("io_uring is not available here, so it is not tested");
        vec!["sync", "worker"]
    });
    &METHODS
}
