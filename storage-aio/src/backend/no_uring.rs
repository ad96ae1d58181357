//! Systems without io_uring: the types exist, but no value of them can.

use std::io;
use std::sync::Arc;

use crate::Read;

#[derive(Debug)]
pub(crate) enum UringPool {}

impl UringPool {
    pub fn start() -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "it needs Linux"))
    }

    pub fn lend(&self) -> Option<Arc<Uring>> {
        match *self {}
    }

    pub fn take_back(&self, _ring: Arc<Uring>) {
        match *self {}
    }
}

#[derive(Debug)]
pub(crate) enum Uring {}

impl Uring {
    pub fn submit(&self, _reads: &[Read]) {
        match *self {}
    }

    pub fn collect_ready(&self) {
        match *self {}
    }

    pub fn collect_until_done(&self, _read: &Read) {
        match *self {}
    }
}
