//! The frames of a continuation that are off the stack, in two arrays, so that the collector needs to know nothing of
//! them. Both are stacks: freezing pushes the frames that have run, and thawing pops a few.
//!
//! The `long[]` holds a `Header`, then an `Entry` for each reference, and at its very end the frames, each after the
//! address at which it continues. The `Object[]` holds the references, then the lock stack and the monitor's object.
//!
//! Invariant: `StackChunk.sp` is zero exactly while no frames are frozen; only otherwise do the arrays mean anything.

use craton_abi::frame;
use craton_abi::registers::SavedRegisters;
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, ObjRef, root};

use super::{CHUNK, CLASS, Unfinished};
use crate::exec::{Frame, Place};
use crate::{Activation, Handle, JavaResult, Thread, offset};

#[derive(Clone, Copy, Default)]
#[repr(C, align(8))]
pub(super) struct Header {
    pub frame_bytes: u32,
    pub entries: u32,
    /// How many frames the next thaw takes.
    pub batch: u32,
    /// The rest describes the last freeze, and is reset by the first thaw after it.
    pub locks: u16,
    /// `SavedRegisters` precede the frames, and count as part of them.
    pub has_registers: bool,
    pub unfinished: Option<Unfinished>,
}

/// Where a reference belongs: its distance from the end of the frames, with flags in the low bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Entry(u32);

impl Entry {
    const WIDE: u32 = 1;
    const NOWHERE: u32 = 2;

    pub(super) fn of_place(place: Place, end: usize) -> Entry {
        Entry(end.wrapping_sub(place.address) as u32 | if place.is_wide { Self::WIDE } else { 0 })
    }

    /// For a mirror that the frame at `sp` keeps alive without holding it.
    pub(super) fn of_mirror(sp: usize, end: usize) -> Entry {
        Entry(end.wrapping_sub(sp) as u32 | Self::NOWHERE)
    }

    pub(super) fn farther(self, bytes: u32) -> Entry {
        Entry(self.0.wrapping_add(bytes))
    }

    pub(super) fn distance(self) -> u32 {
        self.0 & !(Self::WIDE | Self::NOWHERE)
    }

    pub(super) fn place(self, end: usize) -> Option<Place> {
        let place = Place { address: end - self.distance() as usize, is_wide: self.0 & Self::WIDE != 0 };
        (self.0 & Self::NOWHERE == 0).then_some(place)
    }
}

/// The addresses of a continuation's arrays. Stale after the next safepoint.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub header: *mut Header,
    pub entries: *mut Entry,
    /// The end of the frames.
    pub end: usize,
    pub references: *mut u32,
}

fn object_in(continuation: Handle, field: u32) -> Option<ObjRef> {
    ObjRef::from_compressed(continuation.get(field))
}

fn data<T>(array: ObjRef) -> *mut T {
    array.at(ARRAY_DATA_OFFSET as usize)
}

fn length(array: ObjRef) -> usize {
    // SAFETY: callers pass fresh references to arrays.
    unsafe { array.array_length() as usize }
}

/// `StackChunk.sp`, which also keeps `StackChunk.isEmpty` true to the state of the continuation.
fn frozen_mark(continuation: Handle) -> Option<*mut u32> {
    Some(object_in(continuation, offset!(CLASS, "tail"))?.at(offset!(CHUNK, "sp") as usize))
}

pub(super) fn set_frozen(continuation: Handle, is_frozen: bool) {
    // SAFETY: the reference is fresh.
    frozen_mark(continuation).inspect(|mark| unsafe { mark.write(is_frozen.into()) });
}

impl Arrays {
    /// The continuation has been given arrays by `Thread::reserve_arrays`.
    #[inline(always)]
    pub fn of(continuation: Handle) -> Arrays {
        let array = |field| object_in(continuation, field).expect("the continuation has arrays");
        let words = array(offset!(CLASS, "vmframes"));
        let header = data::<Header>(words);
        let (entries, end) = (header.wrapping_add(1).cast(), header as usize + 8 * length(words));
        Arrays { header, entries, end, references: data(array(offset!(CLASS, "vmreferences"))) }
    }
}

/// That of no frames, unless some are frozen.
#[inline]
pub(super) fn header_of(continuation: Handle) -> Header {
    // SAFETY: the reference is fresh, and by the module's invariant the header has been written.
    unsafe {
        let is_frozen = frozen_mark(continuation).is_some_and(|mark| *mark != 0);
        if is_frozen { *Arrays::of(continuation).header } else { Header::default() }
    }
}

/// The first argument of `enterSpecial`, whose frame this is.
pub(super) fn continuation_of(entry: &Frame) -> Handle {
    // SAFETY: the arguments of a native method are roots in its frame.
    unsafe { Handle::from_slot(entry.slot(frame::local(0))) }.expect("it is the receiver of `run`")
}

/// Innermost first.
pub(super) fn frozen_activations(continuation: Handle) -> Vec<Activation> {
    match header_of(continuation) {
        Header { frame_bytes: 0, .. } => Vec::new(),
        header => frames_before(Arrays::of(continuation).end, header).flat_map(Frame::activations).collect(),
    }
}

/// The frozen frames that end at `end`, innermost first. They are valid until the next safepoint.
pub(super) fn frames_before(end: usize, header: Header) -> impl Iterator<Item = Frame> {
    let frame_at = move |start: usize| {
        // SAFETY: a frozen frame follows its address.
        (start < end)
            .then(|| Frame::at(start + 8, unsafe { *(start as *const usize) }, None).expect("it is a Java frame"))
    };
    let first = end - header.frame_bytes as usize + usize::from(header.has_registers) * size_of::<SavedRegisters>();
    std::iter::successors(frame_at(first), move |frame| frame_at(frame.end()))
}

impl Thread {
    /// Gives the continuation arrays that hold what is frozen now, and have room for these totals.
    pub(super) fn reserve_arrays(&self, continuation: Handle, bytes: usize, references: usize) -> JavaResult<()> {
        if frozen_mark(continuation).is_none() {
            self.set_ref(continuation, offset!(CLASS, "tail"), Some(self.new_instance(crate::class!(self, CHUNK)?)?));
        }
        let Header { frame_bytes, entries, .. } = header_of(continuation);
        let (frame_bytes, entries) = (frame_bytes as usize, entries as usize);
        // Room to spare keeps a stack that grows between yields from being copied at each.
        let spare = |length: usize| if frame_bytes == 0 { length } else { length + length / 2 };
        let replacement = |field, element, needed: usize| {
            let fits = |array| (needed..=4 * needed + 64).contains(&length(array));
            let class = root().basic_array_class(element);
            let make = || self.new_array(class, i32::try_from(spare(needed)).unwrap_or(i32::MAX));
            (!object_in(continuation, field).is_some_and(fits)).then(make).transpose()
        };

        let field = offset!(CLASS, "vmframes");
        if let Some(words) = replacement(field, BasicType::Long, bytes.div_ceil(8))? {
            if frame_bytes != 0 {
                let (old, start) = (Arrays::of(continuation), data::<u8>(words.raw()));
                // SAFETY: the new array is large enough for both parts of the old one.
                unsafe {
                    start.copy_from_nonoverlapping(old.header.cast(), size_of::<Header>() + 4 * entries);
                    let frames = start.add(8 * length(words.raw()) - frame_bytes);
                    frames.copy_from_nonoverlapping((old.end - frame_bytes) as *const u8, frame_bytes);
                }
            }
            self.set_ref(continuation, field, Some(words));
        }
        let field = offset!(CLASS, "vmreferences");
        if let Some(array) = replacement(field, BasicType::Reference, references)? {
            if entries != 0 {
                let old = Arrays::of(continuation).references;
                // SAFETY: both arrays hold at least that many references.
                unsafe { craton_heap::copy_references(&self.block.heap, data(array.raw()), old, entries) };
            }
            self.set_ref(continuation, field, Some(array));
        }
        Ok(())
    }
}
