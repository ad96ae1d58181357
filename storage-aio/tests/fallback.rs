//! Choosing a method where io_uring cannot start. It changes a limit of the whole process, so it
//! has a binary to itself.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use storage_aio::{IoEngine, IoMethod, IoSettings};

#[test]
fn auto_falls_back_to_workers_and_io_uring_by_name_fails() {
    let start = |method| {
        let mut settings = IoSettings::default();
        settings.method = method;
        IoEngine::start(settings)
    };
    // A ring needs a descriptor.
    let limit = getrlimit(Resource::Nofile);
    let current = Some(0);
    setrlimit(Resource::Nofile, Rlimit { current, ..limit }).unwrap();
    let (auto, by_name) = (start(IoMethod::Auto), start(IoMethod::IoUring));
    setrlimit(Resource::Nofile, limit).unwrap();

    assert_eq!(auto.unwrap().method(), IoMethod::Worker);
    let message = by_name.unwrap_err().to_string();
    assert!(message.contains("io_uring cannot start"), "{message}");
}
