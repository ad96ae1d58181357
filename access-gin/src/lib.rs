//! GIN indexes in PostgreSQL's format.
