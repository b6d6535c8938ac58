//! 32-bit pointers into metadata.
//!
//! Invariant: a `Ptr` or `Slice` denotes initialized values in the metadata mapping. One that arrives from a service
//! is checked before it is followed.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::num::NonZeroU32;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::{Deserialize, Serialize};

/// Compares and hashes by address. `Option<Ptr<T>>` is also 32 bits, with zero for `None`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
#[repr(transparent)]
pub struct Ptr<T>(NonZeroU32, #[serde(skip)] PhantomData<fn() -> T>);

impl<T: 'static> Ptr<T> {
    /// # Safety
    /// `address` is zero, or that of a `T` in metadata.
    #[inline]
    pub unsafe fn from_address(address: u32) -> Option<Self> {
        NonZeroU32::new(address).map(|address| Self(address, PhantomData))
    }

    /// The pointer to a value that lies in metadata.
    #[inline]
    pub fn to(value: &T) -> Self {
        let address = u32::try_from(std::ptr::from_ref(value) as usize).ok().and_then(NonZeroU32::new);
        Self(address.expect("the value lies in metadata"), PhantomData)
    }

    #[inline]
    pub fn address(self) -> u32 {
        self.0.get()
    }

    #[inline]
    pub fn get(self) -> &'static T {
        // SAFETY: by the module's invariant there is a `T` at the address, and metadata stays mapped.
        unsafe { &*(self.0.get() as usize as *const T) }
    }

    /// # Safety
    /// No other thread or process can reach the value yet, and no other reference to it is in use.
    pub unsafe fn unpublished(self) -> &'static mut T {
        // SAFETY: the caller has exclusive access.
        unsafe { &mut *(self.0.get() as usize as *mut T) }
    }
}

impl<T: 'static> Deref for Ptr<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        self.get()
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> PartialEq for Ptr<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Eq for Ptr<T> {}

impl<T> Hash for Ptr<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl<T: fmt::Display + 'static> fmt::Display for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// An address, then a length. All zeros is the empty slice.
#[repr(C)]
pub struct Slice<T> {
    address: u32,
    length: u32,
    element: PhantomData<fn() -> T>,
}

impl<T: 'static> Slice<T> {
    pub const EMPTY: Self = Self { address: 0, length: 0, element: PhantomData };

    /// The slice of values that lie in metadata.
    #[inline]
    pub fn of(values: &[T]) -> Self {
        let slice = |first: &T| Self { address: Ptr::to(first).address(), length: values.len() as u32, ..Self::EMPTY };
        values.first().map_or(Self::EMPTY, slice)
    }

    /// The address of the first element, or zero.
    pub fn address(self) -> u32 {
        self.address
    }

    #[inline]
    pub fn as_slice(self) -> &'static [T] {
        if self.length == 0 {
            return &[];
        }
        // SAFETY: by the module's invariant there are `length` values at the address, and metadata stays mapped.
        unsafe { std::slice::from_raw_parts(self.address as usize as *const T, self.length as usize) }
    }

    pub fn pointers(self) -> impl DoubleEndedIterator<Item = Ptr<T>> + ExactSizeIterator + Clone {
        self.as_slice().iter().map(Ptr::to)
    }
}

impl<T: 'static> Deref for Slice<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.as_slice()
    }
}

impl<T> Clone for Slice<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Slice<T> {}

impl<T: 'static> Default for Slice<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

/// An optional pointer that may change while others read it. Setting it publishes what it points to.
#[repr(transparent)]
pub struct Link<T>(AtomicU32, PhantomData<fn() -> T>);

impl<T: 'static> Link<T> {
    pub fn new(target: Option<Ptr<T>>) -> Self {
        Self(AtomicU32::new(target.map_or(0, Ptr::address)), PhantomData)
    }

    #[inline]
    pub fn get(&self) -> Option<Ptr<T>> {
        // SAFETY: only the address of a `Ptr<T>`, or zero, is ever stored.
        unsafe { Ptr::from_address(self.0.load(Ordering::Acquire)) }
    }

    #[inline]
    pub fn set(&self, target: Ptr<T>) {
        self.0.store(target.address(), Ordering::Release);
    }

    pub fn clear(&self) {
        self.0.store(0, Ordering::Release);
    }

    /// Takes nodes off the list that starts here and goes on through `next`, and gives them.
    pub fn unlink(&self, next: impl Fn(&T) -> &Link<T>, is_dead: impl Fn(Ptr<T>) -> bool) -> Vec<Ptr<T>> {
        let (mut link, mut dead) = (self, Vec::new());
        while let Some(node) = link.get() {
            if is_dead(node) {
                link.0.store(next(node.get()).0.load(Ordering::Acquire), Ordering::Release);
                dead.push(node);
            } else {
                link = next(node.get());
            }
        }
        dead
    }

    /// The target, which becomes `candidate` if there is none.
    pub fn get_or_set(&self, candidate: Ptr<T>) -> Ptr<T> {
        let _ = self.0.compare_exchange(0, candidate.address(), Ordering::AcqRel, Ordering::Acquire);
        self.get().unwrap_or(candidate)
    }
}

impl<T: 'static> Default for Link<T> {
    fn default() -> Self {
        Self::new(None)
    }
}
