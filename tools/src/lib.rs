//! Exact reports from a PostgreSQL data directory, with no server.
