//! The generated entries through which Java calls C, and the local frames that those calls run in.
//!
//! Invariant: JNI's local references are the thread's handles from the start of the innermost local frame on, and the
//! arguments in native frames.

use std::mem::offset_of;
use std::sync::atomic::Ordering;

use craton_layout::{Method, Ptr};
use craton_templates::{NativeCall, NativeRuntime};
use parking_lot::Mutex;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::frames::{Anchor, FrameKind};
use crate::roots::HandleStack;
use crate::{Handle, Thread, Vm};

/// Entries are shared, and last for good.
static ENTRIES: Mutex<FxHashMap<NativeCall, u32>> = Mutex::new(FxHashMap::with_hasher(FxBuildHasher));

#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct LocalFrame {
    /// The handle mark at which it starts.
    floor: u32,
    /// How many frames `PushLocalFrame` has added since the native method began.
    pushes: u32,
}

fn native_runtime() -> NativeRuntime {
    const _: () = assert!(size_of::<Anchor>() <= 32);
    NativeRuntime {
        safety: offset_of!(Thread, safety) as u32,
        stop_request: offset_of!(Thread, stop_request) as u32,
        pending: offset_of!(Thread, pending) as u32,
        handle_count: (offset_of!(Thread, handles) + offset_of!(HandleStack, length)) as u32,
        local_frame: offset_of!(Thread, local_frame) as u32,
        jni_env: offset_of!(Thread, jni_env) as u32,
        anchor: offset_of!(Thread, anchor) as u32,
        anchor_frame: offset_of!(Anchor, frame) as u32,
        anchor_call: offset_of!(Anchor, call) as u32,
        anchor_previous: offset_of!(Anchor, previous) as u32,
        finish: finish_native_call as *const () as usize,
        errno: libc::__errno_location as *const () as usize,
    }
}

extern "C" fn finish_native_call(thread: &Thread) {
    thread.poll();
    thread.pop_pushed_frames();
}

impl Vm {
    /// The address of code that makes `call`, unless the code cache is full.
    pub fn native_entry(&self, call: &NativeCall) -> Option<u32> {
        let mut entries = ENTRIES.lock();
        if !entries.contains_key(call) {
            let entry = self.code.add_stub(&craton_templates::native_entry(call, &native_runtime()), "native call")?;
            entries.insert(call.clone(), entry);
        }
        entries.get(call).copied()
    }

    /// Sends the calls of a native method to a C function. With `None` they go through `Natives::invoke` again.
    pub fn bind_native(&self, method: Ptr<Method>, binding: Option<(&NativeCall, usize)>) {
        let state = method.state();
        let ordinary = state.interpreted_entry.load(Ordering::Relaxed);
        // An intrinsic or a replaced method keeps its entry, and a class that is not linked has none yet.
        if self.code.is_shared(ordinary as usize) && state.replacement.get().is_none() {
            binding.inspect(|&(_, function)| state.native_function.store(function as u64, Ordering::Relaxed));
            let entry = binding.and_then(|(call, _)| self.native_entry(call)).unwrap_or(ordinary);
            state.entry.store(entry.into(), Ordering::Release);
        }
    }
}

impl Thread {
    /// Runs native code in a local frame of its own. The caller's scope releases the references.
    pub fn in_local_frame<T>(&self, body: impl FnOnce() -> T) -> T {
        let outer = self.local_frame.replace(LocalFrame { floor: self.handle_mark() as u32, pushes: 0 });
        let result = body();
        self.pop_pushed_frames();
        self.local_frame.set(outer);
        result
    }

    pub fn local_frame_floor(&self) -> usize {
        self.local_frame.get().floor as usize
    }

    pub fn push_local_frame(&self) {
        let pushed = LocalFrame { floor: self.handle_mark() as u32, pushes: self.local_frame.get().pushes + 1 };
        self.covered_frames.borrow_mut().push(self.local_frame.replace(pushed));
    }

    /// Gives the floor of the frame, if it is one that `push_local_frame` made.
    pub fn pop_local_frame(&self) -> Option<usize> {
        let popped = Some(self.local_frame.get()).filter(|frame| frame.pushes != 0)?;
        self.local_frame.set(self.covered_frames.borrow_mut().pop()?);
        Some(popped.floor as usize)
    }

    pub(crate) fn pop_pushed_frames(&self) {
        while self.pop_local_frame().is_some() {}
    }

    /// Whether a native method of this thread was given the handle.
    pub fn is_native_argument(&self, handle: Handle) -> bool {
        self.frames().any(|frame| match frame.kind {
            FrameKind::Standard { method, .. } if method.is_native() => {
                (frame.sp..frame.end()).contains(&(handle.slot() as usize))
                    || handle.slot() == Handle::mirror(method.class).slot()
            }
            _ => false,
        })
    }
}
