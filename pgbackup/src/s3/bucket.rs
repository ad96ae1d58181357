//! The objects of buckets as files, and the prefixes of their keys as folders.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io::{self, IoSliceMut, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use object_store::ObjectMeta;
use parking_lot::Mutex;
use storage_smgr::{Caching, ReadFile, ReadFiles};

use super::client::Client;

/// What is in a folder. A folder in it has `None`.
type Listing = BTreeMap<OsString, Option<Arc<Object>>>;

#[derive(Debug, Default)]
pub(super) struct Buckets {
    clients: Mutex<HashMap<String, Client>>,
    /// A failure is kept too. It has been retried already, and would be met again for each file that is looked for.
    listings: Mutex<HashMap<PathBuf, Arc<LazyListing>>>,
}

type LazyListing = OnceLock<Result<Listing, String>>;

#[derive(Debug)]
struct Object {
    client: Client,
    listed: ObjectMeta,
}

impl Buckets {
    fn with_listing<T>(
        &self,
        folder: &Path,
        look: impl FnOnce(&Listing) -> io::Result<T>,
    ) -> io::Result<T> {
        let cell = self
            .listings
            .lock()
            .entry(folder.to_owned())
            .or_default()
            .clone();
        let listing = cell.get_or_init(|| {
            self.request_listing(folder)
                .map_err(|cause| cause.to_string())
        });
        look(
            listing
                .as_ref()
                .map_err(|cause| io::Error::other(cause.clone()))?,
        )
    }

    fn request_listing(&self, folder: &Path) -> io::Result<Listing> {
        let mut parts = folder.iter().skip(1).map(|part| part.to_string_lossy());
        let bucket = parts
            .next()
            .ok_or_else(|| io::Error::other("it names no bucket"))?;
        let client = {
            let mut clients = self.clients.lock();
            let client = clients
                .get(&*bucket)
                .cloned()
                .map_or_else(|| Client::new(&bucket), Ok)?;
            clients.entry(bucket.into_owned()).or_insert(client).clone()
        };
        let found = client.list(&parts.collect::<Vec<_>>().join("/"))?;
        let mut listing = Listing::new();
        for listed in found.objects {
            let name = listed.location.filename().map(OsString::from);
            let object = Arc::new(Object {
                client: client.clone(),
                listed,
            });
            listing.extend(name.map(|name| (name, Some(object))));
        }
        let folders = found
            .common_prefixes
            .iter()
            .filter_map(|prefix| prefix.filename());
        listing.extend(folders.map(|name| (name.into(), None)));
        Ok(listing)
    }

    fn object(&self, path: &Path) -> io::Result<Arc<Object>> {
        let (folder, name) =
            (path.parent().zip(path.file_name())).ok_or(io::ErrorKind::NotFound)?;
        self.with_listing(folder, |listing| {
            let entry = listing.get(name).ok_or(io::ErrorKind::NotFound)?;
            Ok(entry.clone().ok_or(io::ErrorKind::IsADirectory)?)
        })
    }
}

impl ReadFiles for Buckets {
    fn open(&self, path: &Path, _: Caching) -> io::Result<Arc<dyn ReadFile>> {
        Ok(self.object(path)?)
    }

    fn length(&self, path: &Path) -> io::Result<u64> {
        Ok(self.object(path)?.listed.size)
    }

    fn list(&self, directory: &Path) -> io::Result<Vec<OsString>> {
        self.with_listing(directory, |listing| match listing.is_empty() {
            true => Err(io::ErrorKind::NotFound.into()),
            false => Ok(listing.keys().cloned().collect()),
        })
    }
}

impl ReadFile for Object {
    fn read_at(&self, buffers: &mut [IoSliceMut<'_>], offset: u64) -> io::Result<usize> {
        let room = buffers.iter().map(|buffer| buffer.len() as u64).sum();
        let range = offset..offset.saturating_add(room).min(self.listed.size);
        if range.is_empty() {
            return Ok(0);
        }
        self.client
            .get(&self.listed, range)?
            .as_ref()
            .read_vectored(buffers)
    }
}
