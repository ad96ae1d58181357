//! B-tree indexes in PostgreSQL's format.
