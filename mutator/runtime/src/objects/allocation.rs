//! Allocates objects, collecting as needed.

use craton_heap::Cause;
use craton_layout::object::{HEADER_BYTES, array_size};
use craton_layout::{Access, BasicType, Class, ClassFlags, ObjRef, Ptr, Shape, root};

use crate::{Handle, JavaResult, Primitive, Thread, vm};

/// HotSpot's limit, which programs probe for.
const MAX_ARRAY_LENGTH: u32 = i32::MAX as u32 - 2;

impl Thread {
    #[inline]
    pub(crate) fn allocate_with(&self, bytes: usize, attempt: impl Fn() -> Option<ObjRef>) -> JavaResult<Handle> {
        attempt().map_or_else(|| self.collect_and_allocate(bytes, &attempt), |object| Ok(self.root(object)))
    }

    #[cold]
    fn collect_and_allocate(&self, bytes: usize, attempt: &dyn Fn() -> Option<ObjRef>) -> JavaResult<Handle> {
        self.refuse_if_quiet()?;
        let heap = vm().heap;
        // When several threads find the heap full, one collection serves them all.
        let mut has_collected = false;
        while !has_collected {
            let cycles = heap.cycles();
            has_collected = self.collect_if(|| heap.cycles() == cycles, Cause::Allocation { bytes });
            if let Some(object) = attempt() {
                return Ok(self.root(object));
            }
        }
        if !self.is_reporting_full_heap.get() {
            self.collect(Cause::LastResort { bytes });
        }
        attempt().map(|object| self.root(object)).ok_or_else(|| self.out_of_memory("Java heap space"))
    }

    fn allocate(&self, class: Ptr<Class>, size: usize, length: u32) -> JavaResult<Handle> {
        self.allocate_with(size, || vm().heap.allocate(&self.block.heap, class, size, length))
    }

    /// Initializes the class, and allocates an instance without running a constructor.
    pub fn new_instance(&self, class: Ptr<Class>) -> JavaResult<Handle> {
        if class.access.intersects(Access::ABSTRACT | Access::INTERFACE) {
            return Err(self.throw("java/lang/InstantiationException", class));
        }
        if class.shape == Shape::Mirror {
            return Err(self.throw("java/lang/IllegalAccessException", class));
        }
        self.initialize(class)?;
        self.allocate_instance(class)
    }

    /// The class is concrete, and needs no initialization.
    pub(crate) fn allocate_instance(&self, class: Ptr<Class>) -> JavaResult<Handle> {
        let object = self.allocate(class, class.instance_size as usize, 0)?;
        if class.flags.contains(ClassFlags::FINALIZER) {
            self.call_static("java/lang/ref/Finalizer", "register", "(Ljava/lang/Object;)V", &[object.into()])?;
        }
        Ok(object)
    }

    fn checked_length(&self, length: i32) -> JavaResult<u32> {
        u32::try_from(length).map_err(|_| self.throw("java/lang/NegativeArraySizeException", length))
    }

    pub fn new_array(&self, array_class: Ptr<Class>, length: i32) -> JavaResult<Handle> {
        let length = self.checked_length(length)?;
        if length > MAX_ARRAY_LENGTH {
            return Err(self.out_of_memory("Requested array size exceeds VM limit"));
        }
        self.allocate(array_class, array_size(array_class.element_shift, length), length)
    }

    /// `lengths` is not empty, and no longer than the class has dimensions.
    pub fn new_multi_array(&self, array_class: Ptr<Class>, lengths: &[i32]) -> JavaResult<Handle> {
        lengths.iter().try_for_each(|&length| self.checked_length(length).map(drop))?;
        let array = self.new_array(array_class, lengths[0])?;
        if let Some(row_class) = array_class.element.filter(|_| lengths.len() > 1) {
            for index in 0..array.length() {
                let row = || self.new_multi_array(row_class, &lengths[1..]);
                self.scope(|| row().map(|row| self.set_element(array, index, Some(row))))?;
            }
        }
        Ok(array)
    }

    /// An array with the bytes of `values`.
    pub fn new_primitive_array<T: Primitive>(&self, element: BasicType, values: &[T]) -> JavaResult<Handle> {
        let length = i32::try_from(size_of_val(values) >> element.size_shift()).unwrap_or(i32::MAX);
        let array = self.new_array(root().basic_array_class(element), length)?;
        array.write_elements(0, values);
        Ok(array)
    }

    pub fn new_object_array(&self, element: Ptr<Class>, values: &[Option<Handle>]) -> JavaResult<Handle> {
        let array = self.new_array(self.array_class(element)?, values.len() as i32)?;
        (0..).zip(values).for_each(|(index, &value)| self.set_element(array, index, value));
        Ok(array)
    }

    /// Whether or not its class is `Cloneable`. It is no `Reference` and no `Class`.
    pub fn clone_object(&self, original: Handle) -> JavaResult<Handle> {
        let class = original.class();
        let copy = if class.is_array() {
            self.new_array(class, original.length() as i32)
        } else {
            self.allocate_instance(class)
        }?;
        let (from, to, header) = (original.raw(), copy.raw(), HEADER_BYTES as usize);
        // SAFETY: both are fresh and of one size. The copy's slots are all null, so only its cards need a barrier.
        unsafe {
            to.at::<u8>(header).copy_from_nonoverlapping(from.at(header), from.size(&class) - header);
            if !craton_heap::is_young(to) {
                to.for_each_slot(&class, |slot| craton_heap::after_store(slot));
            }
        }
        Ok(copy)
    }

    pub fn identity_hash(&self, object: Handle) -> i32 {
        // SAFETY: the reference is fresh.
        unsafe { craton_leaves::identity_hash(object.raw()) }
    }
}
