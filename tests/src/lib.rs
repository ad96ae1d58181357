//! Workspace-wide tests and benchmarks against real PostgreSQL servers.
