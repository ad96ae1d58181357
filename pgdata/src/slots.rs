//! The replication slots of a cluster, from `pg_replslot`.
