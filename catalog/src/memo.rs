//! What queries remember of one version of a catalog, so as not to work it out for each call.

use std::any::Any;
use std::sync::Arc;

use hashbrown::HashMap;
use parking_lot::RwLock;

use crate::Oid;

/// It lasts as long as no relation is defined or dropped.
#[derive(Debug, Default)]
pub struct Memo {
    /// The relation that each name, as users write it, has meant.
    pub names: RwLock<HashMap<String, Oid>>,
    /// Whatever the layer above keeps of each table.
    pub tables: RwLock<HashMap<Oid, Arc<dyn Any + Send + Sync>>>,
}
