//! Data directories in every state: healthy, foreign, damaged and not cleanly stopped.

mod damage;
mod inconsistent;
mod layout;
mod read_only;
mod unusable;
