//! The `craton-gc` process: marks the old space while the program runs.
//!
//! Invariant: it writes only the mark tables, and keeps nothing between requests.

use std::os::fd::AsFd;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Context;
use craton_gc_protocol::{Collector, Files, Reply, Request};
use craton_layout::address_map::OLD_SPACE;
use craton_layout::mapping::{Protection, READ_WRITE, attach_metadata, map_shared};
use craton_link::{LinkError, Rendezvous, Sender, accept};
use craton_mark::tables::{HEAP_TABLES, MARK_TABLES};
use craton_mark::{Marker, Outcome};

const REPORT_INTERVAL: Duration = Duration::from_millis(20);
/// How long a marker stands back while others hold all the work.
const BUSY_PAUSE: Duration = Duration::from_micros(100);

pub fn serve(rendezvous: Rendezvous) -> anyhow::Result<()> {
    let (files, requests, replies) = accept::<Collector>(rendezvous)?;
    let files = Files::from_vec(files).context("the link lacks the heap's files")?;
    attach_metadata(files.metadata.as_fd()).context("cannot map the metadata")?;
    map_shared(OLD_SPACE, files.old_space.as_fd(), Protection::READ).context("cannot map the old space")?;
    map_shared(HEAP_TABLES, files.heap_tables.as_fd(), Protection::READ).context("cannot map the heap tables")?;
    map_shared(MARK_TABLES, files.mark_tables.as_fd(), READ_WRITE).context("cannot map the mark tables")?;
    loop {
        match requests.recv().and_then(|Request::Mark { threads }| mark(threads, &replies)) {
            Ok(()) => {}
            Err(LinkError::Disconnected) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

fn mark(threads: u32, replies: &Sender<Reply>) -> Result<(), LinkError> {
    let slices = AtomicU32::new(0);
    let report = |drained| replies.send(Reply { slices: slices.swap(0, Relaxed), drained });
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that cannot start only costs speed.
            let _ = thread::Builder::new().spawn_scoped(scope, || drain(&slices, || Ok(())));
        }
        let mut reported = Instant::now();
        drain(&slices, || {
            if reported.elapsed() < REPORT_INTERVAL {
                return Ok(());
            }
            reported = Instant::now();
            report(false)
        })
    })?;
    report(true)
}

fn drain(slices: &AtomicU32, mut between_slices: impl FnMut() -> Result<(), LinkError>) -> Result<(), LinkError> {
    let mut marker = Marker::default();
    loop {
        match marker.slice() {
            Outcome::Worked => _ = slices.fetch_add(1, Relaxed),
            Outcome::Busy => thread::sleep(BUSY_PAUSE),
            Outcome::Drained => return Ok(()),
        }
        craton_faults::point("slice");
        between_slices()?;
    }
}
