//! Continuations: frames that leave the stack and come back, perhaps on another thread.
//!
//! A continuation's frames lie directly on the native frame of `Continuation.enterSpecial`. Frozen, they are a `long[]`
//! and an `Object[]` in the `Continuation`, so the collector needs to know nothing of them.
//!
//! Invariant: from the moment that frames are thawed until the runtime call resumes in them, no safepoint is reached.

pub(crate) mod virtual_thread;

use std::mem::offset_of;

use craton_abi::calls::{RuntimeCall, RuntimeFrame};
use craton_abi::frame;
use craton_abi::registers::{ARGUMENTS, CALLEE};
use craton_abi::thread::Resume;
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, LoaderKind, Method, ObjRef, root};
use smallvec::SmallVec;

use crate::code::table_entry;
use crate::exec::{Anchor, Frame, FrameKind, Place};
use crate::{Activation, Handle, JavaResult, Thread, offset};

const CLASS: &str = "jdk/internal/vm/Continuation";
const CHUNK: &str = "jdk/internal/vm/StackChunk";

/// Why frames cannot leave the stack; the values are those of `Continuation.pinnedReason`.
#[derive(Clone, Copy, Debug)]
pub enum Pinned {
    CriticalSection = 2,
    Native = 3,
    Monitor = 4,
}

/// A monitor operation that has to complete before the frames thaw.
#[derive(Clone, Copy)]
pub(crate) enum Unfinished {
    /// With `is_interrupted` it ends a wait, which then throws.
    Enter {
        depth: u32,
        is_interrupted: bool,
    },
    Wait {
        depth: u32,
    },
}

/// Starts the `long[]`. A `RuntimeFrame` and the frames follow, then an entry for each reference in them: its byte
/// offset, plus one if it is wide. The `Object[]` holds those references, the lock stack, the monitor's object,
/// and the mirrors that the frames keep alive.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Header {
    frame_bytes: u32,
    places: u32,
    locks: u32,
    mirrors: u32,
    unfinished: Option<Unfinished>,
}

/// The frames to freeze, and arrays that are large enough for them.
pub(crate) struct Plan {
    entry: Frame,
    is_virtual_thread: bool,
    places: SmallVec<[Place; 64]>,
    mirrors: SmallVec<[u32; 8]>,
    words: Handle,
    references: Handle,
}

pub(crate) fn is_entry(method: &Method) -> bool {
    method.is_native()
        && method.name == "enterSpecial"
        && method.class.name == CLASS
        && method.class.loader.kind == LoaderKind::Boot
}

fn is_entry_frame(frame: &Frame) -> bool {
    matches!(frame.kind, FrameKind::Standard { method, .. } if is_entry(&method))
}

fn data<T>(array: Handle) -> *mut T {
    array.raw().at(ARRAY_DATA_OFFSET as usize)
}

impl Thread {
    fn current_anchor(&self) -> &Anchor {
        // SAFETY: the anchor is linked while its call, in which we are, is on the stack.
        unsafe { self.anchor.get().as_ref() }.expect("the thread is in a runtime call")
    }

    fn resume_with(&self, resume: Resume) {
        self.block.resume.set(resume);
        self.is_switching_frames.set(true);
    }

    /// The native `Continuation.enterSpecial`, which does nothing more: the call resumes in the continuation.
    pub fn enter_continuation(&self, continuation: Handle, is_started: bool) -> JavaResult<()> {
        // SAFETY: the stub's frame stays on the stack during the call.
        let (entry_sp, return_address) =
            (self.current_anchor().calling_sp(), unsafe { (*self.current_anchor().frame).return_address });
        if is_started {
            return self.thaw(continuation, entry_sp);
        }
        let enter =
            self.boot_class(CLASS)?.methods.pointers().find(|method| method.name == "enter").expect("the JDK has it");
        let mut image = self.frame_image.borrow_mut();
        image.clear();
        image.push(return_address as u64);
        let pc = enter.state().entry.load(std::sync::atomic::Ordering::Acquire) as usize;
        let mut resume =
            Resume { sp: entry_sp - 8, pc, image: image.as_ptr() as usize, image_bytes: 8, ..Resume::default() };
        resume.registers.general[usize::from(CALLEE)] = enter.address().into();
        resume.registers.general[usize::from(ARGUMENTS[0])] = continuation.raw().compressed().into();
        self.resume_with(resume);
        Ok(())
    }

    /// The native `Continuation.doYield`, which does nothing more. Unless pinned, it returns 0 when it is continued.
    pub fn yield_continuation(&self) -> JavaResult<Option<Pinned>> {
        Ok(self.plan_freeze()?.map(|plan| self.freeze(plan, None)).err())
    }

    /// Counts critical sections, in which the continuation does not yield. False if the count would be negative.
    pub fn pin_continuation(&self, change: i32) -> bool {
        self.pin_count.get().checked_add_signed(change).map(|count| self.pin_count.set(count)).is_some()
    }

    /// The frames of the current run, up to the continuation's entry, or why they cannot leave the stack.
    fn walk_to_entry(&self, mut visit: impl FnMut(&Frame)) -> Result<(Frame, bool), Pinned> {
        if self.pin_count.get() != 0 {
            return Err(Pinned::CriticalSection);
        }
        let mut entry = Frame::of_anchor(self.current_anchor()).ok_or(Pinned::Native)?;
        while !is_entry_frame(&entry) {
            visit(&entry);
            entry = entry.caller().ok_or(Pinned::Native)?;
        }
        // SAFETY: the third argument of `enterSpecial` is in its frame.
        let is_virtual_thread = unsafe { *entry.slot::<u32>(frame::local(2)) } != 0;
        // Only a virtual thread's locks can move to another carrier.
        if !is_virtual_thread && self.block.lock_top.get() != 0 {
            Err(Pinned::Monitor)
        } else {
            Ok((entry, is_virtual_thread))
        }
    }

    pub fn continuation_pinned(&self) -> Option<Pinned> {
        self.walk_to_entry(|_| ()).err()
    }

    fn plan_freeze(&self) -> JavaResult<Result<Plan, Pinned>> {
        let (mut places, mut mirrors) = (SmallVec::new(), SmallVec::new());
        let gather = |frame: &Frame| {
            frame.for_each_reference(&mut |place| places.push(place));
            frame.for_each_unloadable_mirror(|mirror| mirrors.push(mirror));
            frame.pin_code();
        };
        let (entry, is_virtual_thread) = match self.walk_to_entry(gather) {
            Ok(found) => found,
            Err(pinned) => return Ok(Err(pinned)),
        };
        let continuation = self.continuation_of(&entry);
        if self.get_ref(continuation, offset!(CLASS, "tail")).is_none() {
            self.set_ref(continuation, offset!(CLASS, "tail"), Some(self.new_instance(crate::class!(self, CHUNK)?)?));
        }
        let word_count =
            (size_of::<Header>() + entry.sp - self.current_anchor().frame as usize) / 8 + places.len().div_ceil(2);
        let words = self.array_in(continuation, offset!(CLASS, "vmframes"), BasicType::Long, word_count)?;
        let reference_count = places.len() + self.fast_locked().len() + 1 + mirrors.len();
        let references =
            self.array_in(continuation, offset!(CLASS, "vmreferences"), BasicType::Reference, reference_count)?;
        Ok(Ok(Plan { entry, is_virtual_thread, places, mirrors, words, references }))
    }

    fn continuation_of(&self, entry: &Frame) -> Handle {
        // SAFETY: the first argument of `enterSpecial` is a root in its frame.
        unsafe { Handle::from_slot(entry.slot(frame::local(0))) }.expect("it is the receiver of `run`")
    }

    /// The array in a field, replaced first if it is shorter than `length`, or far longer.
    fn array_in(&self, continuation: Handle, field: u32, element: BasicType, length: usize) -> JavaResult<Handle> {
        let fits = |array: &Handle| (length..=4 * length + 64).contains(&(array.length() as usize));
        if let Some(array) = self.get_ref(continuation, field).filter(fits) {
            return Ok(array);
        }
        let array = self.new_array(root().basic_array_class(element), i32::try_from(length).unwrap_or(i32::MAX))?;
        self.set_ref(continuation, field, Some(array));
        Ok(array)
    }

    /// Moves the planned frames and the lock stack into the continuation, and makes `enterSpecial` return.
    pub(crate) fn freeze(&self, plan: Plan, unfinished: Option<(Unfinished, Handle)>) {
        let start = self.current_anchor().frame as usize;
        let monitor_object = unfinished.map_or(0, |(_, object)| object.raw().compressed());
        let in_frames = plan.places.iter().map(|place| place.get());
        let references: SmallVec<[u32; 96]> =
            in_frames.chain(self.fast_locked()).chain([monitor_object]).chain(plan.mirrors.iter().copied()).collect();
        let header = Header {
            frame_bytes: (plan.entry.sp - start) as u32,
            places: plan.places.len() as u32,
            locks: self.block.lock_top.replace(0),
            mirrors: plan.mirrors.len() as u32,
            unfinished: unfinished.map(|(operation, _)| operation),
        };
        // SAFETY: the plan has made the arrays large enough, and the lock stack has not grown since.
        let pc = unsafe {
            craton_heap::copy_references(
                &self.block.heap,
                data(plan.references),
                references.as_ptr(),
                references.len(),
            );
            data::<Header>(plan.words).write(header);
            let frames = data::<Header>(plan.words).add(1).cast::<u8>();
            frames.copy_from_nonoverlapping(start as *const u8, header.frame_bytes as usize);
            let offsets = frames.add(header.frame_bytes as usize).cast::<u32>();
            for (index, place) in plan.places.iter().enumerate() {
                offsets.add(index).write((place.address - start) as u32 | u32::from(place.is_wide));
            }
            *((plan.entry.sp - 8) as *const usize)
        };
        self.mark_frozen(self.continuation_of(&plan.entry), true);
        self.resume_with(Resume { sp: plan.entry.sp, pc, ..Resume::default() });
    }

    /// Keeps `StackChunk.isEmpty` true to the state of the continuation.
    fn mark_frozen(&self, continuation: Handle, is_frozen: bool) {
        self.get_ref(continuation, offset!(CLASS, "tail"))
            .inspect(|chunk| chunk.set(offset!(CHUNK, "sp"), u32::from(is_frozen)));
    }

    fn frozen_words(&self, continuation: Handle) -> Option<Handle> {
        let is_frozen = self.get_ref(continuation, offset!(CLASS, "tail"))?.get::<u32>(offset!(CHUNK, "sp")) != 0;
        self.get_ref(continuation, offset!(CLASS, "vmframes")).filter(|_| is_frozen)
    }

    fn thaw(&self, continuation: Handle, entry_sp: usize) -> JavaResult<()> {
        let words = self.frozen_words(continuation).expect("a started continuation that is not running is frozen");
        let references = self.get_ref(continuation, offset!(CLASS, "vmreferences")).expect("it is frozen");
        // SAFETY: `freeze` has written the header, and no safepoint is reached while this is in use.
        let header = unsafe { &mut *data::<Header>(words) };
        let (frame_bytes, places, locks) = (header.frame_bytes as usize, header.places as usize, header.locks as usize);
        if entry_sp.saturating_sub(frame_bytes) < self.block.stack_floor.get() {
            return Err(self.stack_overflow());
        }
        // SAFETY: `freeze` has stored that many references.
        let saved = unsafe {
            std::slice::from_raw_parts(data::<u32>(references), places + locks + 1 + header.mirrors as usize)
        };
        let mut is_interrupted = false;
        if let (Some(operation), Some(object)) =
            (header.unfinished, self.handle(ObjRef::from_compressed(saved[places + locks])))
        {
            let thread = self.mounted_thread().expect("only virtual threads unmount on monitors");
            match self.finish_monitor_operation(thread, operation, object) {
                Ok(interrupted) => is_interrupted = interrupted,
                Err(unfinished) => {
                    header.unfinished = Some(unfinished);
                    return Ok(());
                }
            }
        }
        if locks > 0 {
            self.inflate_fast_locks();
            self.set_fast_locked(saved[places..places + locks].iter().copied());
        }
        // `RuntimeCall::MonitorEnter` gives its object, and `doYield` zero.
        self.block.result.set(saved[places + locks].into());

        let mut image = self.frame_image.borrow_mut();
        image.clear();
        // SAFETY: the frames and their places follow the header, and each place lies inside the frames. Clearing the
        // array lets go of what the frames drop later.
        let top = unsafe {
            let frames = std::ptr::from_mut(header).add(1).cast::<u64>();
            image.extend_from_slice(std::slice::from_raw_parts(frames, frame_bytes / 8));
            let offsets = std::slice::from_raw_parts(frames.byte_add(frame_bytes).cast::<u32>(), places);
            for (&offset, &reference) in offsets.iter().zip(saved) {
                Place { address: image.as_mut_ptr() as usize + (offset & !1) as usize, is_wide: offset & 1 != 0 }
                    .set(reference);
            }
            let nulls: SmallVec<[u32; 96]> = smallvec::smallvec![0; saved.len()];
            craton_heap::copy_references(&self.block.heap, data(references), nulls.as_ptr(), nulls.len());
            &*image.as_ptr().cast::<RuntimeFrame>()
        };
        self.mark_frozen(continuation, false);
        // An interrupted wait calls its native again, which throws.
        let (skipped, pc) = match is_interrupted {
            true => (offset_of!(RuntimeFrame, return_address), table_entry(RuntimeCall::InvokeNative.slot())),
            false => (size_of::<RuntimeFrame>(), top.return_address),
        };
        let (image, image_bytes) = (image.as_ptr() as usize + skipped, frame_bytes - skipped);
        self.resume_with(Resume { sp: entry_sp - image_bytes, pc, image, image_bytes, registers: top.registers });
        Ok(())
    }

    /// What a continuation that is not running was doing, innermost first.
    pub fn frozen_activations(&self, continuation: Handle) -> Vec<Activation> {
        let Some(words) = self.frozen_words(continuation) else { return Vec::new() };
        // SAFETY: `freeze` has written the header and the frames, which do not move before the next safepoint.
        let (header, top) = unsafe { (*data::<Header>(words), &*data::<Header>(words).add(1).cast::<RuntimeFrame>()) };
        let start = std::ptr::from_ref(top) as usize;
        let caller = |frame: &Frame| (frame.end() + 8 < start + header.frame_bytes as usize).then(|| frame.caller())?;
        let frames =
            std::iter::successors(Frame::at(start + size_of::<RuntimeFrame>(), top.return_address, None), caller);
        // The yield itself is no part of what the continuation was doing.
        let is_yield = |activation: &Activation| activation.method.class.name == CLASS && activation.method.is_native();
        frames.flat_map(Frame::activations).skip_while(is_yield).collect()
    }
}
