//! Installs compiled methods, and takes them back when what they assumed ceases to hold.
//!
//! Invariant: a fact is checked, and changes, only under the registry's lock. Whoever changes one then calls
//! `finish_invalidations` before the program can observe the change.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use craton_abi::calls::Stub;
use craton_abi::code::{Constant, Fact, ObjectId, Target};
use craton_layout::{Class, Method, MethodFlags, Ptr};
use craton_linker::Change;
use craton_maps::PackedMethod;
use craton_options::LogTopics;
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Code, lifetime, table_entry};
use crate::{Handle, Thread, Vm, exec, offset, reclamation, to_stderr, vm};

/// `push es`, which 64-bit mode lacks.
const ILLEGAL_INSTRUCTION: u8 = 0x06;

/// Whether `pc`, at which a frame continues, is in invalidated code that the frame has to leave.
#[inline]
pub(crate) fn is_made_to_fault(pc: usize) -> bool {
    // SAFETY: code is readable, and stays while a frame is in it.
    unsafe { *(pc as *const u8) == ILLEGAL_INSTRUCTION }
}

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    /// The world has moved on; compiling again may succeed.
    #[error("{0:?} no longer holds")]
    Outdated(Fact),
    #[error("{0:?} is gone")]
    Missing(Target),
    #[error("the code cache is full")]
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Event {
    Hierarchy(Change),
    Retargeted(ObjectId),
    Replaced(Ptr<Method>),
}

struct Registry {
    dependents: FxHashMap<Event, Vec<&'static Code>>,
    /// Calls no longer enter these, but frames may still be running in them.
    retired: Vec<&'static Code>,
    /// Those of `retired` whose frames have yet to be invalidated.
    doomed: Vec<&'static Code>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { dependents: FxHashMap::with_hasher(FxBuildHasher), retired: Vec::new(), doomed: Vec::new() });

impl Registry {
    fn report(&mut self, event: Event) {
        for code in self.dependents.remove(&event).unwrap_or_default() {
            if vm().log(LogTopics::DEOPT) && code.is_current() {
                to_stderr!("[deopt] invalidated {} by {event:?}", code.method);
            }
            self.retire(code);
            self.doomed.extend((!code.is_invalid()).then_some(code));
        }
    }

    fn retire(&mut self, code: &'static Code) {
        if !code.is_retired.swap(true, Ordering::AcqRel) {
            let state = code.method.state();
            for current in [&state.optimized, &state.baseline] {
                let _ = current.compare_exchange(code.start, 0, Ordering::AcqRel, Ordering::Relaxed);
            }
            refresh_entry(code.method);
            self.retired.push(code);
            vm().layers.tiering.retired(code);
        }
    }
}

fn refresh_entry(method: Ptr<Method>) {
    let state = method.state();
    // The entry of an intrinsic does what its bytecode cannot, so it stays, as does that of a replaced method.
    let is_intrinsic = !vm().code.is_shared(state.interpreted_entry.load(Ordering::Relaxed) as usize);
    if is_intrinsic || state.replacement.get().is_some() {
        return;
    }
    let entries =
        [&state.optimized, &state.baseline, &state.interpreted_entry].map(|entry| entry.load(Ordering::Acquire));
    state.entry.store(entries.into_iter().find(|&entry| entry != 0).unwrap_or(0).into(), Ordering::Release);
}

pub(crate) fn add_to_hierarchy(class: Ptr<Class>) {
    let mut registry = REGISTRY.lock();
    craton_linker::add_to_hierarchy(class, |change| registry.report(Event::Hierarchy(change)));
}

/// Sends calls of `old` to `new`, and invalidates the code that has inlined it. The world is stopped.
pub(crate) fn replace(old: Ptr<Method>, new: Ptr<Method>) {
    let mut registry = REGISTRY.lock();
    old.state().replacement.set(new);
    old.state().entry.store(table_entry(Stub::Forward.slot()) as u64, Ordering::Release);
    registry.report(Event::Replaced(old));
    registry.doomed.drain(..).for_each(invalidate);
}

impl Code {
    /// Sends new calls to a lower tier. Frames that run the code go on.
    pub fn retire(&'static self) {
        REGISTRY.lock().retire(self);
    }
}

impl Vm {
    /// The compiled method that contains an address.
    pub fn code_at(&self, address: u32) -> Option<&'static Code> {
        self.code.find(address as usize)
    }

    pub fn code_bytes(&self) -> usize {
        self.code.used_bytes()
    }
}

impl Thread {
    /// Installs code whose offsets and pointers are known to be sound. Unless it is for on-stack replacement, calls
    /// enter it from now on. This reaches no safepoint.
    pub fn install(&self, compiled: PackedMethod) -> Result<&'static Code, InstallError> {
        let code = self.scope(|| self.install_in_scope(compiled))?;
        code.optimized().iter().flat_map(|maps| &maps.kernels).for_each(|it| vm().layers.gpu.installed(it));
        if has_retired_code() {
            reclamation::note_growth();
        }
        Ok(code)
    }

    fn install_in_scope(&self, compiled: PackedMethod) -> Result<&'static Code, InstallError> {
        let unloadable_classes = lifetime::unloadable_classes(&compiled);
        if let Some(&class) = unloadable_classes.iter().find(|class| class.is_unloaded()) {
            return Err(InstallError::Missing(Target::Class(class)));
        }
        let constant_slots = self.constant_slots_of(&compiled)?;
        let PackedMethod { method, code: mut bytes, relocations, facts, outline, maps } = compiled;
        let mut registry = REGISTRY.lock();
        if let Some(&fact) = facts.iter().find(|&&fact| !self.holds(fact)) {
            return Err(InstallError::Outdated(fact));
        }

        let cache = &vm().code;
        let start = cache.allocate(bytes.len()).ok_or(InstallError::Full)? as u32;
        for relocation in relocations {
            let value = self.value_of(relocation.target, start).ok_or(InstallError::Missing(relocation.target))?;
            let place =
                bytes[relocation.offset as usize..].first_chunk_mut().expect("the relocation is inside the code");
            *place = u32::from_le_bytes(*place).wrapping_add(value).to_le_bytes();
        }
        cache.write(start as usize, &bytes);
        let (is_retired, is_invalid, size) = (AtomicBool::new(false), AtomicBool::new(false), bytes.len() as u32);
        let inlines_scoped =
            |fact: &Fact| matches!(fact, Fact::Inlined(inlined) if inlined.flags.contains(MethodFlags::SCOPED));
        let is_scoped = facts.iter().any(inlines_scoped);
        let code: &Code = Box::leak(Box::new(Code {
            method,
            start,
            size,
            outline,
            maps,
            tables: OnceLock::new(),
            exits: AtomicU32::new(0),
            unloadable_classes,
            constant_slots,
            is_scoped,
            is_retired,
            is_invalid,
            is_pinned: AtomicBool::new(false),
        }));
        cache.publish(code);
        lifetime::watch(code);
        for event in facts.into_iter().filter_map(ending_event) {
            registry.dependents.entry(event).or_default().push(code);
        }
        let state = method.state();
        match code.optimized() {
            None => state.baseline.store(start, Ordering::Release),
            Some(maps) if maps.osr_bci.is_none() => {
                state.optimized_bytes.store(size, Ordering::Relaxed);
                state.optimized.store(start, Ordering::Release);
            }
            Some(_) => {}
        }
        refresh_entry(method);
        Ok(code)
    }

    fn constant_slots_of(&self, compiled: &PackedMethod) -> Result<Box<[u32]>, InstallError> {
        let recorded = compiled.outline.optimized().map_or(&[][..], |outline| &outline.constants);
        let recorded =
            recorded.iter().filter_map(|constant| if let Constant::Object(id) = *constant { Some(id) } else { None });
        let loaded = compiled
            .relocations
            .iter()
            .filter_map(|it| if let Target::ObjectSlot(id) = it.target { Some(id) } else { None });
        let mut ids: Vec<ObjectId> = recorded.chain(loaded).collect();
        ids.sort_unstable();
        ids.dedup();
        ids.into_iter().map(|id| self.constant_slot(id).ok_or(InstallError::Missing(Target::ObjectSlot(id)))).collect()
    }

    fn value_of(&self, target: Target, start: u32) -> Option<u32> {
        match target {
            Target::Class(class) => Some(class.address()),
            Target::Method(method) => Some(method.address()),
            Target::Mirror(class) => Some(class.mirror().compressed()),
            Target::Profile(method) => method.state().profile.get().map(Ptr::address),
            Target::Resolved(class) => Some(class.pool.resolved.address()),
            Target::ObjectSlot(id) => self.constant_slot(id),
            Target::Code => Some(start),
        }
    }

    fn holds(&self, fact: Fact) -> bool {
        match fact {
            Fact::NotOverridden(method) => !method.state().overridden.load(Ordering::Acquire),
            Fact::NoSubclass(class) => class.first_subclass.get().is_none(),
            Fact::OnlyImplementor { supertype, implementor } => supertype.implementor.get() == Some(implementor),
            Fact::CallSiteTarget { call_site, target } => {
                let actual =
                    self.object_with_id(call_site).and_then(|site| self.get_ref(site, call_site_target_offset()));
                actual.zip(self.object_with_id(target)).is_some_and(|(actual, assumed)| actual.is(assumed))
            }
            Fact::Initialized(class) => class.is_initialized(),
            Fact::Inlined(method) => method.state().replacement.get().is_none(),
        }
    }

    pub fn set_call_site_target(&self, call_site: Handle, target: Handle) {
        {
            let mut registry = REGISTRY.lock();
            self.set_ref(call_site, call_site_target_offset(), Some(target));
            if let Some(id) = self.existing_object_id(call_site) {
                registry.report(Event::Retargeted(id));
            }
        }
        self.finish_invalidations();
    }

    /// Retires the code, and deoptimizes its frames.
    pub fn invalidate(&self, code: &'static Code) {
        {
            let mut registry = REGISTRY.lock();
            registry.retire(code);
            registry.doomed.push(code);
        }
        self.finish_invalidations();
    }

    /// Makes every frame of doomed code deoptimize as soon as control returns to it.
    pub(crate) fn finish_invalidations(&self) {
        let is_needed = || !REGISTRY.lock().doomed.is_empty();
        if is_needed() {
            self.stop_the_world_if(is_needed, |_| REGISTRY.lock().doomed.drain(..).for_each(invalidate));
        }
    }
}

pub(super) fn has_retired_code() -> bool {
    !REGISTRY.lock().retired.is_empty()
}

/// Forgets the retired code that `is_unused` picks, and gives it. The world is stopped.
pub(super) fn take_retired(is_unused: impl Fn(&Code) -> bool) -> Vec<&'static Code> {
    let registry = &mut *REGISTRY.lock();
    let unused: Vec<_> = registry.retired.extract_if(.., |code| is_unused(code)).collect();
    if !unused.is_empty() {
        let stays = |code: &&'static Code| code.is_current() || !is_unused(code);
        registry.doomed.retain(stays);
        registry.dependents.retain(|_, dependents| {
            dependents.retain(stays);
            !dependents.is_empty()
        });
    }
    unused
}

/// The world is stopped, so every frame of the code is at one of its sites.
fn invalidate(code: &Code) {
    code.is_invalid.store(true, Ordering::Release);
    for site in &code.tables().sites {
        vm().code.write((code.start + site.offset) as usize, &[ILLEGAL_INSTRUCTION]);
    }
    exec::baseline_exits(code).into_iter().for_each(|site| vm().code.write(site, &[ILLEGAL_INSTRUCTION]));
}

fn call_site_target_offset() -> u32 {
    offset!("java/lang/invoke/CallSite", "target")
}

fn ending_event(fact: Fact) -> Option<Event> {
    match fact {
        Fact::NotOverridden(method) => Some(Event::Hierarchy(Change::Overridden(method))),
        Fact::NoSubclass(class) => Some(Event::Hierarchy(Change::Subclassed(class))),
        Fact::OnlyImplementor { supertype, .. } => Some(Event::Hierarchy(Change::SecondImplementor(supertype))),
        Fact::CallSiteTarget { call_site, .. } => Some(Event::Retargeted(call_site)),
        Fact::Inlined(method) => Some(Event::Replaced(method)),
        Fact::Initialized(_) => None,
    }
}
