//! Local, global and weak references, and the JNI functions on any object.
//!
//! Invariant: local references are the thread's handles from the start of the innermost local frame on.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use craton_layout::{Class, Ptr};
use craton_native::{IntoC, JniObject, entries};
use craton_runtime::{Global, Handle, JavaResult, Thread, Weak};
use jni_sys::{JNI_ERR, JNI_OK, jobjectRefType};
use smallvec::SmallVec;

/// HotSpot's limit on what `EnsureLocalCapacity` and `PushLocalFrame` promise.
const MAX_LOCAL_CAPACITY: i32 = 65536;

/// The handle mark at which each local frame starts, and whether `PushLocalFrame` made it.
type Frames = SmallVec<[(usize, bool); 8]>;

thread_local! {
    /// It has no destructor, as libraries detach their threads, which runs Java code, after those have run.
    static FRAMES: RefCell<ManuallyDrop<Frames>> = const { RefCell::new(ManuallyDrop::new(SmallVec::new_const())) };
}

/// Runs native code in a local frame of its own. The caller's scope releases the references.
#[inline]
pub fn in_native_frame<T>(thread: &'static Thread, body: impl FnOnce() -> T) -> T {
    let depth = FRAMES.with_borrow_mut(|frames| {
        frames.push((thread.handle_mark(), false));
        frames.len() - 1
    });
    let result = body();
    FRAMES.with_borrow_mut(|frames| {
        frames.truncate(depth);
        if depth == 0 {
            frames.shrink_to_fit();
        }
    });
    result
}

/// An operation's success as `JNI_OK`, and its failure as `JNI_ERR`.
pub fn status<T>(result: JavaResult<T>) -> i32 {
    if result.is_ok() { JNI_OK } else { JNI_ERR }
}

fn capacity_status(capacity: i32) -> i32 {
    if (0..=MAX_LOCAL_CAPACITY).contains(&capacity) { JNI_OK } else { JNI_ERR }
}

/// A result that is to live in the local frame that starts at a mark or in the one before it.
pub struct Survivor(Option<Handle>, Option<usize>);

impl IntoC for Survivor {
    type C = JniObject;
    const FAILED: JniObject = std::ptr::null_mut();

    fn into_c(self, thread: &'static Thread, mark: usize) -> JniObject {
        self.0.into_c(thread, self.1.unwrap_or(mark))
    }
}

entries!(
    pub fn PushLocalFrame(thread: &'static Thread, capacity: i32) -> i32 {
        let status = capacity_status(capacity);
        if status == JNI_OK {
            FRAMES.with_borrow_mut(|frames| frames.push((thread.handle_mark(), true)));
        }
        status
    }

    pub fn PopLocalFrame(_: &Thread, result: Option<Handle>) -> Survivor {
        Survivor(result, FRAMES.with_borrow_mut(|frames| frames.last()?.1.then(|| frames.pop())?).map(|frame| frame.0))
    }

    pub fn EnsureLocalCapacity(_: &Thread, capacity: i32) -> i32 {
        capacity_status(capacity)
    }

    pub fn NewLocalRef(_: &Thread, object: Option<Handle>) -> Option<Handle> {
        object
    }

    pub fn DeleteLocalRef(thread: &'static Thread, slot: JniObject) {
        // SAFETY: a reference is the address of a slot.
        if let Some(local) = unsafe { Handle::from_slot(slot) }.filter(|&handle| thread.owns_handle(handle)) {
            thread.delete_local(local, FRAMES.with_borrow(|frames| frames.last().map_or(0, |frame| frame.0)));
        }
    }

    pub fn NewGlobalRef(_: &Thread, object: Option<Handle>) -> JniObject {
        object.map_or(std::ptr::null_mut(), |object| Global::new(object).handle().slot())
    }

    pub fn DeleteGlobalRef(_: &Thread, slot: JniObject) {
        if let Some(global) = Global::from_slot(slot) {
            global.release();
        }
    }

    pub fn NewWeakGlobalRef(_: &Thread, object: Option<Handle>) -> JniObject {
        object.map_or(std::ptr::null_mut(), |object| Weak::new(object).slot())
    }

    pub fn DeleteWeakGlobalRef(_: &Thread, slot: JniObject) {
        if let Some(weak) = Weak::from_slot(slot) {
            weak.release();
        }
    }

    pub fn GetObjectRefType(thread: &'static Thread, slot: JniObject) -> u32 {
        // SAFETY: the handle is only compared with the thread's own.
        let is_local = unsafe { Handle::from_slot(slot) }.is_some_and(|handle| thread.owns_handle(handle));
        (match () {
            () if is_local => jobjectRefType::JNILocalRefType,
            () if Global::from_slot(slot).is_some() => jobjectRefType::JNIGlobalRefType,
            () if Weak::from_slot(slot).is_some() => jobjectRefType::JNIWeakGlobalRefType,
            () => jobjectRefType::JNIInvalidRefType,
        }) as u32
    }

    pub fn IsSameObject(_: &Thread, first: JniObject, second: JniObject) -> bool {
        // Reading the slots keeps no weak referent alive.
        // SAFETY: a reference is null or the address of a slot.
        unsafe { first.as_ref().unwrap_or(&0) == second.as_ref().unwrap_or(&0) }
    }

    pub fn GetObjectClass(_: &Thread, object: Handle) -> Ptr<Class> {
        object.class()
    }

    pub fn IsInstanceOf(_: &Thread, object: Option<Handle>, class: Ptr<Class>) -> bool {
        object.is_none_or(|object| object.is_instance_of(class))
    }

    pub fn IsVirtualThread(_: &Thread, object: Option<Handle>) -> bool {
        object.is_some_and(|object| object.class().lineage().any(|class| class.name == "java/lang/BaseVirtualThread"))
    }

    pub fn MonitorEnter(thread: &'static Thread, object: Option<Handle>) -> i32 {
        status(thread.non_null(object).map(|object| thread.monitor_enter(object)))
    }

    pub fn MonitorExit(thread: &'static Thread, object: Option<Handle>) -> i32 {
        status(thread.non_null(object).and_then(|object| thread.monitor_exit(object)))
    }
);
