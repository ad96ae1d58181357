//! Asynchronous reads behind one interface, over three back ends: `sync`, `worker` and `io_uring`.
//!
//! A [`Read`] owns its [`Destination`] until it ends, so dropping or forgetting a handle can never
//! leave the kernel writing into freed memory.
//!
//! **Any waiter can finish any read.** A read that no back end has begun is carried out by whoever
//! waits for it, and one that is in an io_uring is collected by whoever waits for it. So a thread
//! that stalls or ends with reads outstanding, even unsubmitted ones, blocks nobody.
//!
//! ```
//! use std::io::{self, IoSliceMut};
//! use std::sync::{Arc, mpsc};
//! use storage_aio::{Buffers, Destination, IoEngine, IoSettings, Read};
//!
//! struct Reply(Vec<u8>, mpsc::Sender<io::Result<Vec<u8>>>);
//!
//! impl Destination for Reply {
//!     fn buffers(&mut self) -> Buffers<'_> {
//!         [IoSliceMut::new(&mut self.0)].into_iter().collect()
//!     }
//!     fn finish(self: Box<Self>, _filled: usize, result: io::Result<()>) {
//!         let Reply(bytes, sender) = *self;
//!         let _ = sender.send(result.map(|()| bytes));
//!     }
//! }
//!
//! let mut file = tempfile::tempfile()?;
//! io::Write::write_all(&mut file, b"millrace")?;
//! let (sender, replies) = mpsc::channel();
//!
//! let mut queue = IoEngine::start(IoSettings::default())?.queue();
//! let read = Read::new(Arc::new(file), 4, Box::new(Reply(vec![0; 4], sender)));
//! queue.stage(&read);
//! queue.submit();
//! read.wait();
//! assert_eq!(replies.recv()??, b"race");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod backend;
mod engine;
mod read;
mod request;
mod throttle;

pub use engine::{IoEngine, IoMethod, IoQueue, IoSettings, StartError};
pub use read::Read;
pub use request::{Buffers, Destination};
