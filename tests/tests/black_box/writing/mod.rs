//! The writing commands: what they report, what they refuse, and what they leave when cut short.

mod alter;
mod commands;
mod crashes;
mod damage;
mod demo;
mod directories;
mod full_disk;
mod items;
mod keys;
mod locks;
mod modes;
mod scenario;
mod space;
mod vacuum;
