//! Where io_uring is forbidden, as it is in most containers.

use std::collections::BTreeMap;
use std::thread;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
use tests::{Outcome, Tools, assert_same_rows};

use crate::support::{shop, shop_report};

/// Runs the binary under a seccomp filter that fails `io_uring_setup` with `errno`.
fn without_io_uring(tools: Tools, errno: i32) -> Outcome {
    let filter = SeccompFilter::new(
        BTreeMap::from([(libc::SYS_io_uring_setup, Vec::new())]),
        SeccompAction::Allow,
        SeccompAction::Errno(errno.cast_unsigned()),
        std::env::consts::ARCH.try_into().unwrap(),
    );
    let program: BpfProgram = filter.unwrap().try_into().unwrap();

    // A filter binds one thread and whatever that thread starts, so the other tests stay free.
    let filtered = thread::spawn(move || {
        seccompiler::apply_filter(&program).unwrap();
        tools.run()
    });
    filtered.join().unwrap()
}

#[test]
fn auto_falls_back_without_a_word() {
    for errno in [libc::EPERM, libc::ENOSYS] {
        let tools = shop()
            .cluster
            .tools("pgstattuple orders --format json --stats");
        let outcome = without_io_uring(tools, errno);

        assert_same_rows(
            &outcome.assert_code(0).rows(),
            &[shop_report("orders")],
            "auto",
        );
        assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
        assert_ne!(outcome.statistics()[0]["io_method"], "io_uring");
    }
}

#[test]
fn asking_for_io_uring_is_an_error() {
    let tools = shop()
        .cluster
        .tools("pgstattuple orders --io-method io_uring");
    without_io_uring(tools, libc::EPERM).assert_error(1, &["io_uring"]);
}
