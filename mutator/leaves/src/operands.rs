//! The arrays and objects that the leaves of `Leaf::attempting` are given, with checked access.

use std::sync::OnceLock;

use craton_abi::calls::Leaf;
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{Class, Field, ObjRef, Ptr};

/// A compressed reference to an array whose elements take `BYTES` bytes. Only generated code makes one.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Array<const BYTES: usize>(pub u32);

impl<const BYTES: usize> Array<BYTES> {
    /// The whole array, seen as elements of `T`. Other threads may write them, which Java allows.
    pub fn all<'a, T>(self) -> Option<&'a mut [T]> {
        let array = ObjRef::from_compressed(self.0)?;
        // SAFETY: the reference is fresh, as no leaf reaches a safepoint, and array data is 8-byte aligned.
        Some(unsafe {
            let length = array.array_length() as usize * BYTES / size_of::<T>();
            std::slice::from_raw_parts_mut(array.at(ARRAY_DATA_OFFSET as usize), length)
        })
    }

    pub fn range<'a, T>(self, start: i32, length: i32) -> Option<&'a mut [T]> {
        self.all()?.get_mut(usize::try_from(start).ok()?..)?.get_mut(..usize::try_from(length).ok()?)
    }
}

/// For the ciphers whose input the JDK does not split. More is left to Java code, which stops for safepoints.
pub const MAX_UNSPLIT_BYTES: i32 = 1 << 22;

pub fn attempt(work: impl FnOnce() -> Option<i32>) -> i64 {
    work().map_or(Leaf::DECLINED, i64::from)
}

/// A compressed reference to an instance. Only generated code makes one.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(u32);

/// A field of a boot class, found on first use, whose bits a `T` stands for.
pub struct KnownField<T> {
    class: &'static str,
    name: &'static str,
    descriptor: &'static str,
    field: OnceLock<Option<Ptr<Field>>>,
    value: std::marker::PhantomData<fn() -> T>,
}

impl<T> KnownField<T> {
    /// # Safety
    /// Every value of a field with `descriptor` is a valid `T` of the same size.
    pub const unsafe fn new(class: &'static str, name: &'static str, descriptor: &'static str) -> Self {
        KnownField { class, name, descriptor, field: OnceLock::new(), value: std::marker::PhantomData }
    }

    /// `None` for `null`, for an object of another class, and with a JDK that has no such field.
    pub fn of<'a>(&self, object: Object) -> Option<&'a mut T> {
        let object = ObjRef::from_compressed(object.0)?;
        // SAFETY: the reference is fresh, as no leaf reaches a safepoint.
        let class: Ptr<Class> = unsafe { object.class() };
        let field = match self.field.get() {
            Some(field) => field,
            None => {
                let holder = craton_layout::root().boot_class(self.class)?;
                let found =
                    holder.field(self.name).filter(|field| field.descriptor == self.descriptor && !field.is_static());
                self.field.get_or_init(|| found)
            }
        };
        let field = field.filter(|field| class.is_subtype_of(field.class))?;
        // SAFETY: the object has the field, which holds a `T` by the promise to `new`.
        Some(unsafe { &mut *object.at(field.offset as usize) })
    }
}
