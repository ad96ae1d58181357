//! PostgreSQL's 8 KiB page: header, line pointers and checksum.
