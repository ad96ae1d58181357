//! Control over the page cache, which needs no root.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rustix::fs::{Advice, fadvise};

/// Takes a file out of the page cache.
pub fn evict(path: &Path) {
    let file: File = File::open(path).unwrap();
    // The kernel keeps dirty pages, whatever it is advised.
    file.sync_all().unwrap();
    fadvise(&file, 0, None, Advice::DontNeed).unwrap();
}

/// How fast a cached file reads depends on how it got there: read-ahead makes large units, which copy
/// faster. This puts a file into the page cache in small ones, whatever ran before.
pub fn reload(path: &Path) {
    evict(path);
    let mut file: File = File::open(path).unwrap();
    fadvise(&file, 0, None, Advice::Random).unwrap();
    let mut buffer: Vec<u8> = vec![0; 1 << 20];
    while file.read(&mut buffer).unwrap() > 0 {}
}
