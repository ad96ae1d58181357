//! A thread-safe buffer pool with multi-block asynchronous reads.
