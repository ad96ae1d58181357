//! Opens a PostgreSQL 14-18 data directory without a server.
