//! The steps of a major cycle that need the program stopped: its start, and its end with reference processing.
//!
//! Invariant: a cycle starts right after a minor collection, so the roots and the survivors hold every reference to the
//! old space from outside it. Its result is used only once the pool is drained with the service still alive.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use craton_layout::{ObjRef, ReferenceKind, root};
use craton_mark::pool::{Locked, SoftPolicy, pool};
use craton_mark::tables::{WHITE, is_old};
use craton_mark::{Marker, Outcome};

use super::log::drain_log;
use super::marking::Marking;
use super::service::Service;
use crate::references::{Reference, for_each_slot_and_referent};
use crate::workers::{Backoff, Workers};
use crate::world::World;
use crate::young::nursery::Survivors;

/// How long a pause waits for the service to finish a slice before it counts as lost.
const PATIENCE: Duration = Duration::from_millis(200);
/// Markings longer than this are worth waking the workers for.
const SOLO_TIME: Duration = Duration::from_micros(500);
const LEAST_SLICES: usize = 4;

/// The service has died or hung with work in its hands, so the marking cannot end.
pub struct Lost;

pub struct Cycle<'a> {
    pub marking: &'a Marking,
    pub service: &'a Service,
    pub workers: &'a Workers,
}

impl Cycle<'_> {
    /// Starts to mark the old space below `limit`.
    pub fn begin(
        &self,
        limit: usize,
        soft: SoftPolicy,
        survivors: &Survivors,
        world: &mut dyn World,
    ) -> Result<(), Lost> {
        let mut roots = Vec::new();
        let mut add = |reference: u32| roots.extend(ObjRef::from_compressed(reference).filter(|_| is_old(reference)));
        root().classes().filter(|class| !class.is_unloadable()).for_each(|class| add(class.mirror.load(Relaxed)));
        world.visit_unconditional_roots(&mut |root| add(*root));
        for object in survivors.objects() {
            // SAFETY: the object is in place, and the program is stopped.
            unsafe {
                add(object.class().mirror.load(Relaxed));
                for_each_slot_and_referent(object, |slot| add(*slot));
            }
        }
        let pool = self.lock_pool()?;
        pool.begin(limit, soft);
        pool.offer(&roots);
        self.set_marking(true, world);
        Ok(())
    }

    /// Marks for about `time`. Returns whether that completed the marking.
    pub fn advance(&self, time: Duration, world: &mut dyn World) -> bool {
        world.for_each_local(&mut |local| self.marking.flush(local));
        let deadline = Instant::now() + time;
        let mut marker = self.marking.marker.lock();
        if !self.marking.publish() {
            return false;
        }
        let mut slices = 0;
        loop {
            match self.slice(&mut marker) {
                Outcome::Drained => return !self.service.is_lost(),
                // Left unfinished, the slice would keep the service waiting until the next pause.
                _ if marker.is_active() && Instant::now() < deadline + PATIENCE => {}
                // A few slices come before the deadline counts, so that a little revived work needs no further pause.
                Outcome::Worked if slices < LEAST_SLICES || Instant::now() < deadline => slices += 1,
                _ => return false,
            }
        }
    }

    /// Marks all that is left.
    pub fn complete(&self, world: &mut dyn World) -> Result<(), Lost> {
        if self.advance(SOLO_TIME, world) {
            return Ok(());
        }
        self.patiently(|| self.marking.publish().then_some(()))?;
        let failed = AtomicBool::new(false);
        let drain = |marker: &mut Marker| loop {
            let unblocked =
                || Some(self.slice(marker)).filter(|&outcome| outcome != Outcome::Busy || failed.load(Relaxed));
            match self.patiently(unblocked) {
                Ok(Outcome::Worked) => {}
                Ok(Outcome::Drained) => return,
                Ok(Outcome::Busy) | Err(Lost) => return failed.store(true, Relaxed),
            }
        };
        self.workers.run(usize::MAX, &|| drain(&mut Marker::default()), || drain(&mut self.marking.marker.lock()));
        if failed.into_inner() || self.service.is_lost() { Err(Lost) } else { Ok(()) }
    }

    /// Ends a complete marking: clears the references to what is still white, and revives what awaits finalization.
    /// Returns false if the marking has to go on, as it has not followed all that was revived by the `deadline`.
    pub fn end(&self, world: &mut dyn World, deadline: Option<Instant>) -> Result<bool, Lost> {
        let is_dead = |reference: u32| is_old(reference) && WHITE.get(reference as usize * 8);
        let dead_referent = |reference: Reference| reference.referent().filter(|object| is_dead(object.compressed()));
        let mut phantoms = self.marking.phantoms.lock();
        loop {
            let mut revived = Vec::new();
            world.visit_conditional_roots(&is_dead, &mut |root| {
                revived.extend(ObjRef::from_compressed(root).filter(|_| is_dead(root)))
            });
            // References are judged only once all that is strongly reachable has been marked.
            let discovered = if revived.is_empty() { self.lock_pool()?.take_references() } else { Vec::new() };
            for object in discovered {
                // SAFETY: the marker lists only `Reference`s, and old objects stay in place until the cycle has ended.
                let reference = unsafe { Reference::new(object) };
                let Some(referent) = dead_referent(reference) else { continue };
                match reference.kind() {
                    ReferenceKind::Phantom => phantoms.push(object),
                    kind => {
                        revived.extend((kind == ReferenceKind::Final).then_some(referent));
                        reference.notify(world.pending_references());
                    }
                }
            }
            if revived.is_empty() {
                break;
            }
            self.marking.add(revived);
            match deadline {
                None => self.complete(world)?,
                Some(deadline) if self.advance(deadline.saturating_duration_since(Instant::now()), world) => {}
                Some(_) => return Ok(false),
            }
        }
        // SAFETY: as above.
        let phantoms = phantoms.drain(..).map(|object| unsafe { Reference::new(object) });
        for reference in phantoms.filter(|&reference| dead_referent(reference).is_some()) {
            reference.notify(world.pending_references());
        }
        world.visit_weak_roots(false, &mut |root| *root = if is_dead(*root) { 0 } else { *root });
        world.unload(&is_dead);
        self.set_marking(false, world);
        Ok(true)
    }

    /// Gives up the marking in progress. The caller replaces the mark tables.
    pub fn abandon(&self, world: &mut dyn World) {
        world.for_each_local(&mut |local| drain_log(local, &mut Vec::new()));
        self.marking.abandon();
        self.set_marking(false, world);
    }

    fn slice(&self, marker: &mut Marker) -> Outcome {
        let outcome = marker.slice();
        if outcome == Outcome::Worked {
            self.marking.pause_slices.fetch_add(1, Relaxed);
        }
        outcome
    }

    fn set_marking(&self, active: bool, world: &mut dyn World) {
        self.marking.active.store(active, Relaxed);
        self.marking.set_budget(0);
        world.for_each_local(&mut |local| local.marking.set(active.into()));
    }

    fn lock_pool(&self) -> Result<Locked, Lost> {
        self.patiently(|| pool().try_lock())
    }

    /// Repeats `attempt` until it succeeds, for as long as some marker is making progress.
    fn patiently<T>(&self, mut attempt: impl FnMut() -> Option<T>) -> Result<T, Lost> {
        let mut backoff = Backoff::default();
        let mut stalled: Option<(usize, Instant)> = None;
        loop {
            if let Some(result) = attempt() {
                return Ok(result);
            }
            let progress = pool().cost();
            match stalled.filter(|&(marked, _)| marked == progress) {
                _ if self.service.is_lost() => return Err(Lost),
                Some((_, since)) if since.elapsed() > PATIENCE && self.service.is_connected() => return Err(Lost),
                Some(_) => backoff.wait(),
                None => stalled = Some((progress, Instant::now())),
            }
        }
    }
}
