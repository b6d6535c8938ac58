//! `-XX:MaxMetaspaceSize`, which limits the bytes of the class files that the program's own loaders keep alive.
//!
//! HotSpot needs more than that for a class, so a limit that suffices there suffices here.

use std::sync::atomic::{AtomicU64, Ordering};

use craton_layout::{Loader, LoaderKind, Ptr, root};

use crate::{JavaResult, Thread, vm};

/// At least the bytes that count. Classes are counted anew only when this passes the limit.
static UPPER_BOUND: AtomicU64 = AtomicU64::new(0);

fn is_limited(loader: Ptr<Loader>) -> bool {
    matches!(loader.kind, LoaderKind::Application | LoaderKind::Other)
}

impl Thread {
    pub(super) fn check_class_limit(&self, loader: Ptr<Loader>, file_bytes: usize) -> JavaResult<()> {
        let Some(limit) = vm().options.max_class_bytes.filter(|_| is_limited(loader)) else { return Ok(()) };
        let added = file_bytes as u64;
        let has_room = || {
            let live = root().classes().filter(|class| is_limited(class.loader));
            let total = live.map(|class| class.bytes.len() as u64).sum::<u64>() + added;
            UPPER_BOUND.store(total, Ordering::Relaxed);
            total <= limit
        };
        let fits = UPPER_BOUND.fetch_add(added, Ordering::Relaxed) + added <= limit;
        if fits || self.make_metadata_room(has_room) { Ok(()) } else { Err(self.out_of_memory("Metaspace")) }
    }
}
