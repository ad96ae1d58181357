//! Millrace's entry point: opens a database and hands out its relations.
