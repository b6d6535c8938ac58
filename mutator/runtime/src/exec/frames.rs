//! Walks a thread's Java frames.
//!
//! Invariant: the thread is in a runtime call or has no frames, so each run of frames starts at an anchor and ends at
//! `Stub::CallJavaReturn`.

use craton_abi::calls::{RuntimeCall, RuntimeFrame, Stub};
use craton_abi::code::{Scope, Site};
use craton_abi::frame;
use craton_abi::registers::SavedRegisters;
use craton_bytecode::{Instruction, decode};
use craton_layout::address_map::CODE;
use craton_layout::{Bci, Method, Ptr, Resolved};
use craton_maps::{OptimizedOutline, Tables};

use crate::code::table_entry;
use crate::{Code, Thread, vm};

/// A runtime call in progress.
pub(crate) struct Anchor {
    pub frame: *mut RuntimeFrame,
    pub call: RuntimeCall,
    pub previous: *const Anchor,
}

/// A method that is running, inlined or not.
#[derive(Clone, Copy, Debug)]
pub struct Activation {
    pub method: Ptr<Method>,
    /// Zero in a native method.
    pub bci: Bci,
}

#[derive(Clone, Copy)]
pub(crate) struct Frame {
    pub sp: usize,
    /// Present if the frame is in a runtime call, and absent in a Java call.
    pub registers: Option<*mut SavedRegisters>,
    pub kind: FrameKind,
}

/// The tag is a whole word, as copies at odd offsets stall a walk on store forwarding.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(crate) enum FrameKind {
    Standard { method: Ptr<Method>, bci: Bci, baseline: Option<&'static Code> },
    Optimized(Optimized),
}

#[derive(Clone, Copy)]
pub(crate) struct Optimized {
    pub code: &'static Code,
    pub maps: &'static OptimizedOutline,
    pub tables: &'static Tables,
    pub site: &'static Site,
}

impl Optimized {
    /// Innermost first.
    pub fn scopes(self) -> impl Iterator<Item = &'static Scope> + Clone {
        let scope = move |index: Option<u32>| index.map(|index| &self.tables.scopes[index as usize]);
        std::iter::successors(scope(self.site.scope), move |inner| scope(inner.caller))
    }
}

impl Frame {
    /// The frame that will continue at `pc`; `None` if that is where Rust called Java.
    #[inline(always)]
    pub fn at(sp: usize, pc: usize, registers: Option<*mut SavedRegisters>) -> Option<Frame> {
        let kind = match vm().code.find(pc) {
            Some(code) => compiled_kind(code, pc as u32 - code.start),
            None if pc == table_entry(Stub::CallJavaReturn.slot()) => return None,
            None => {
                assert!(CODE.contains(&pc), "a Java frame returns to {pc:#x}");
                // SAFETY: other return addresses in generated code belong to standard frames, which start so.
                let (method, position): (Ptr<Method>, u32) = unsafe {
                    (*((sp + frame::METHOD as usize) as *const _), *((sp + frame::POSITION as usize) as *const _))
                };
                let bci = if method.code.is_empty() { 0 } else { position.wrapping_sub(method.code.address()) };
                FrameKind::Standard { method, bci, baseline: None }
            }
        };
        Some(Frame { sp, registers, kind })
    }

    /// The frame that has made the anchor's call.
    #[inline(always)]
    pub fn of_anchor(anchor: &Anchor) -> Option<Frame> {
        // SAFETY: the stub's frame stays on the stack during the call.
        let (registers, pc) = unsafe { (&raw mut (*anchor.frame).registers, (*anchor.frame).return_address) };
        Frame::at(anchor.calling_sp(), pc, (anchor.call != RuntimeCall::StackOverflow).then_some(registers))
    }

    #[inline]
    fn code(&self) -> Option<&'static Code> {
        match self.kind {
            FrameKind::Standard { baseline, .. } => baseline,
            FrameKind::Optimized(optimized) => Some(optimized.code),
        }
    }

    /// The frame is about to leave the stack, and may come back.
    #[inline]
    pub fn pin_code(&self) {
        self.code().into_iter().for_each(Code::pin);
    }

    /// Where its return address is.
    #[inline]
    pub fn end(&self) -> usize {
        let size = match self.kind {
            FrameKind::Standard { method, .. } => method.frame_size,
            FrameKind::Optimized(optimized) => optimized.maps.frame_size,
        };
        self.sp + size as usize
    }

    /// The same of the Java frame that will continue at `pc`, without the search for its site.
    #[inline]
    pub fn end_of(sp: usize, pc: usize) -> usize {
        // SAFETY: any other frame is a standard one, which starts so.
        let standard = || unsafe { *((sp + frame::METHOD as usize) as *const Ptr<Method>) }.frame_size;
        sp + vm().code.find(pc).and_then(Code::optimized).map_or_else(standard, |maps| maps.frame_size) as usize
    }

    #[inline(always)]
    pub fn caller(&self) -> Option<Frame> {
        // SAFETY: a frame ends with its return address.
        Frame::at(self.end() + 8, unsafe { *(self.end() as *const usize) }, None)
    }

    /// The place `offset` bytes into the frame.
    #[inline]
    pub fn slot<T>(&self, offset: u32) -> *mut T {
        (self.sp + offset as usize) as *mut T
    }

    pub fn activations(self) -> impl Iterator<Item = Activation> {
        let (own, inlined) = match self.kind {
            FrameKind::Standard { method, bci, .. } => (Some(Activation { method, bci }), None),
            FrameKind::Optimized(optimized) => (None, Some(optimized.scopes())),
        };
        let of_scope = |scope: &Scope| Activation { method: scope.method, bci: scope.bci.into() };
        own.into_iter().chain(inlined.into_iter().flatten().map(of_scope))
    }
}

#[inline(always)]
fn compiled_kind(code: &'static Code, offset: u32) -> FrameKind {
    let no_site = |_| panic!("{} has no site at {offset:#x}", code.method);
    let tables = code.tables();
    match code.optimized() {
        None => {
            let index = tables.calls.binary_search_by_key(&offset, |call| call.0).unwrap_or_else(no_site);
            FrameKind::Standard { method: code.method, bci: tables.calls[index].1.into(), baseline: Some(code) }
        }
        Some(maps) => {
            let index = tables.sites.binary_search_by_key(&offset, |site| site.offset).unwrap_or_else(no_site);
            FrameKind::Optimized(Optimized { code, maps, tables, site: &tables.sites[index] })
        }
    }
}

/// The pool entry of the instruction at `bci`, if that is an invoke.
#[inline]
pub(super) fn invoked_entry(method: &Method, bci: Bci) -> Option<&'static Resolved> {
    match decode(&method.code, bci).ok()?.instruction {
        Instruction::Invoke(_, index) => Some(method.version.pool.resolved(index)),
        _ => None,
    }
}

impl Anchor {
    pub fn calling_sp(&self) -> usize {
        self.frame as usize + size_of::<RuntimeFrame>()
    }
}

impl Thread {
    /// Innermost first. The thread is this one, or is stopped.
    pub(super) fn frames(&self) -> impl Iterator<Item = Frame> {
        // SAFETY: an anchor is linked exactly while its call is on the stack.
        let anchor = |pointer: *const Anchor| unsafe { pointer.as_ref() };
        let anchors = std::iter::successors(anchor(self.anchor.get()), move |inner| anchor(inner.previous));
        anchors.flat_map(|anchor| std::iter::successors(Frame::of_anchor(anchor), Frame::caller))
    }

    /// The compiled code of each frame. The thread is this one, or is stopped.
    pub(crate) fn running_code(&self) -> impl Iterator<Item = &'static Code> {
        self.frames().filter_map(|frame| frame.code())
    }

    /// The code of the innermost frame, if that may be relying on an earlier check of an arena.
    pub fn running_scoped_code(&self) -> Option<&'static Code> {
        match self.frames().next()?.kind {
            FrameKind::Optimized(Optimized { code, .. }) if code.is_scoped && !code.is_invalid() => Some(code),
            _ => None,
        }
    }
}
