//! Hash indexes in PostgreSQL's format.
