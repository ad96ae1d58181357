//! Relation files: forks, segments and a bounded descriptor cache.
