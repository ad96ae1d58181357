//! Paths that start with `s3://`.

#[cfg(feature = "s3")]
mod bucket;
#[cfg(feature = "s3")]
mod client;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use storage_smgr::{Caching, ReadFile, ReadFiles};

/// Whether `path` starts with `s3://`.
pub fn is_in_object_store(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().starts_with(b"s3://")
}

/// `files`, and beside them the objects of S3 at `s3://BUCKET/KEY`. The `AWS_*` variables say where that is, and who
/// asks.
///
/// A folder is listed once, and its objects are then read as they were at that moment or not at all.
pub fn with_object_stores(files: Arc<dyn ReadFiles>) -> Arc<dyn ReadFiles> {
    Arc::new(Routed {
        files,
        #[cfg(feature = "s3")]
        buckets: bucket::Buckets::default(),
    })
}

#[derive(Debug)]
struct Routed {
    files: Arc<dyn ReadFiles>,
    #[cfg(feature = "s3")]
    buckets: bucket::Buckets,
}

impl Routed {
    fn route(&self, path: &Path) -> io::Result<&dyn ReadFiles> {
        match is_in_object_store(path) {
            false => Ok(&*self.files),
            #[cfg(feature = "s3")]
            true => Ok(&self.buckets),
            #[cfg(not(feature = "s3"))]
            true => Err(io::Error::other(
                "this program was built without the feature `s3`",
            )),
        }
    }
}

impl ReadFiles for Routed {
    fn open(&self, path: &Path, caching: Caching) -> io::Result<Arc<dyn ReadFile>> {
        self.route(path)?.open(path, caching)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        self.route(path)?.length(path)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.route(directory)?.list(directory)
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        self.route(path).ok()?.read_link(path)
    }

    fn real_path(&self, path: &Path) -> Option<PathBuf> {
        self.route(path).ok()?.real_path(path)
    }
}
