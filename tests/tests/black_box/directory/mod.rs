//! Data directories in every state: healthy, foreign, damaged and not cleanly stopped.

mod damage;
mod databases;
mod inconsistent;
mod layout;
mod read_only;
mod tablespaces;
mod unlogged;
mod unseen_server;
mod unusable;
