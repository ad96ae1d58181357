//! Tables in PostgreSQL's heap format.
