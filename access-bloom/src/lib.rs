//! Bloom indexes in PostgreSQL's format.
