//! Asynchronous reads over sync, worker and io_uring back ends.
