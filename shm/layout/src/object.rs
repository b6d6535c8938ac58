//! The layout of heap objects.
//!
//! Invariant: an object is 8-byte aligned and starts with the address of its class. A reference is the address
//! shifted right by 3, in the heap, in frames and in registers alike, with zero for `null`.

use std::num::NonZeroU32;
use std::sync::atomic::AtomicU32;

use crate::{Class, Ptr, Shape};

pub const REFERENCE_SHIFT: u32 = 3;
pub const CLASS_OFFSET: u32 = 0;
/// The lock, age and hash bits.
pub const STATUS_OFFSET: u32 = 4;
pub const HEADER_BYTES: u32 = 8;
pub const ARRAY_LENGTH_OFFSET: u32 = 8;
pub const ARRAY_DATA_OFFSET: u32 = 16;

pub const LOCK_MASK: u32 = 0b11;
pub const UNLOCKED: u32 = 0;
/// The owner is the thread whose lock stack holds the object.
pub const FAST_LOCKED: u32 = 1;
/// The runtime's side table says who owns the lock.
pub const INFLATED: u32 = 2;
pub const AGE_SHIFT: u32 = 2;
pub const AGE_MASK: u32 = 0b111 << AGE_SHIFT;
/// The identity hash is the status shifted right by this; zero until first asked for.
pub const HASH_SHIFT: u32 = 5;

/// In a mirror: the address of the class that it stands for. Primitive types have classes too.
pub const MIRROR_CLASS_OFFSET: u32 = 8;
/// In a mirror: its size in bytes.
pub const MIRROR_SIZE_OFFSET: u32 = 12;
/// In a mirror: how many references (statics, then resolved constants) follow the fields of `java.lang.Class`.
pub const MIRROR_REFERENCES_OFFSET: u32 = 16;

/// `java.lang.ref.Reference.referent`.
pub const REFERENT_OFFSET: u32 = 8;
/// `java.lang.ref.Reference.discovered`, which links the pending list. It is an ordinary, strong field.
pub const DISCOVERED_OFFSET: u32 = 20;

/// The bytes of an array, with its header.
#[inline]
pub const fn array_size(element_shift: u8, length: u32) -> usize {
    (ARRAY_DATA_OFFSET as usize + ((length as usize) << element_shift) + 7) & !7
}

/// An object, never null (Java's `null` is `None`). Stale after the next safepoint, unless pinned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct ObjRef(NonZeroU32);

impl ObjRef {
    #[inline]
    pub fn from_compressed(bits: u32) -> Option<ObjRef> {
        NonZeroU32::new(bits).map(ObjRef)
    }

    #[inline]
    pub fn from_address(address: usize) -> Option<ObjRef> {
        Self::from_compressed((address >> REFERENCE_SHIFT) as u32)
    }

    #[inline]
    pub fn compressed(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub fn address(self) -> usize {
        (self.0.get() as usize) << REFERENCE_SHIFT
    }

    /// The place `offset` bytes into the object.
    #[inline]
    pub fn at<T>(self, offset: usize) -> *mut T {
        (self.address() + offset) as *mut T
    }

    /// # Safety
    /// The reference is not stale, and the object has a 4-byte field at `offset`.
    #[inline]
    pub unsafe fn word(self, offset: u32) -> &'static AtomicU32 {
        // SAFETY: by the caller's promise; fields are aligned to their size.
        unsafe { AtomicU32::from_ptr(self.at(offset as usize)) }
    }

    /// # Safety
    /// The reference is not stale.
    #[inline]
    pub unsafe fn class(self) -> Ptr<Class> {
        // SAFETY: an object starts with the address of its class.
        unsafe { *self.at(CLASS_OFFSET as usize) }
    }

    /// # Safety
    /// The reference is not stale, and is to an array.
    #[inline]
    pub unsafe fn array_length(self) -> u32 {
        // SAFETY: by the caller's promise.
        unsafe { *self.at(ARRAY_LENGTH_OFFSET as usize) }
    }

    /// The bytes of the object.
    ///
    /// # Safety
    /// The reference is not stale, and `class` is the object's.
    #[inline]
    pub unsafe fn size(self, class: &Class) -> usize {
        // SAFETY: the shape says which fields the object has.
        unsafe {
            match class.shape {
                Shape::Instance | Shape::Reference => class.instance_size as usize,
                Shape::Mirror => *self.at::<u32>(MIRROR_SIZE_OFFSET as usize) as usize,
                Shape::ReferenceArray | Shape::PrimitiveArray => array_size(class.element_shift, self.array_length()),
            }
        }
    }

    /// Visits the place of each reference in the object, apart from the referent of a `Reference`.
    ///
    /// # Safety
    /// The reference is not stale, and `class` is the object's.
    #[inline]
    pub unsafe fn for_each_slot(self, class: &Class, mut visit: impl FnMut(*mut u32)) {
        class.for_each_reference_offset(|offset| visit(self.at(offset as usize)));
        // SAFETY: the shape says which fields the object has.
        let (start, count) = unsafe {
            match class.shape {
                Shape::Mirror => (class.instance_size, *self.at(MIRROR_REFERENCES_OFFSET as usize)),
                Shape::ReferenceArray => (ARRAY_DATA_OFFSET, self.array_length()),
                _ => return,
            }
        };
        (0..count as usize).for_each(|index| visit(self.at(start as usize + 4 * index)));
    }
}
