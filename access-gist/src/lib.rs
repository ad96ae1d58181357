//! Statistics of PostgreSQL's GiST indexes.
