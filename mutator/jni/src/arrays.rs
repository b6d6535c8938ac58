//! The JNI functions on arrays and direct buffers. An array knows its element size, so one function serves every type.
//!
//! Invariant: a critical section never holds up a collection. It pins an old array, and copies a young one.

use std::cell::Cell;

use craton_heap::Cause;
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{Class, Ptr};
use craton_native::{JniEnv, JniObject, enter, entries};
use craton_runtime::{Handle, JavaResult, Thread, class, offset, vm};
use jni_sys::{JNI_ABORT, JNI_COMMIT};

use crate::open_copies;
pub fn allocate(thread: &'static Thread, bytes: usize) -> JavaResult<*mut u8> {
    // SAFETY: `malloc` has no preconditions.
    let memory = unsafe { libc::malloc(bytes.max(1)) };
    if memory.is_null() { Err(thread.out_of_memory("C heap space")) } else { Ok(memory.cast()) }
}

pub fn report_copy(is_copy: *mut u8, answer: bool) {
    // SAFETY: JNI's `isCopy` is null or points to a `jboolean`.
    if let Some(flag) = unsafe { is_copy.as_mut() } {
        *flag = answer.into();
    }
}

/// The bytes of all elements, until the next safepoint.
fn data(array: Handle) -> (*mut u8, usize) {
    (array.raw().at(ARRAY_DATA_OFFSET as usize), (array.length() as usize) << array.class().element_shift)
}

fn region(thread: &'static Thread, array: Handle, start: i32, length: i32) -> JavaResult<(*mut u8, usize)> {
    const EXCEPTION: &str = "java/lang/ArrayIndexOutOfBoundsException";
    if length < 0 {
        return Err(thread.throw(EXCEPTION, format_args!("Length {length} is negative")));
    }
    let (end, limit) = (i64::from(start) + i64::from(length), array.length());
    if start < 0 || end > limit.into() {
        return Err(
            thread.throw(EXCEPTION, format_args!("Array region {start}..{end} out of bounds for length {limit}"))
        );
    }
    let shift = array.class().element_shift;
    Ok((data(array).0.wrapping_add((start as usize) << shift), (length as usize) << shift))
}

fn checked_index(thread: &'static Thread, array: Handle, index: i32) -> JavaResult<u32> {
    let length = array.length();
    u32::try_from(index).ok().filter(|&index| index < length).ok_or_else(|| {
        let message = format!("Index {index} out of bounds for length {length}");
        thread.throw("java/lang/ArrayIndexOutOfBoundsException", message)
    })
}

/// Stores only the bytes that native code has changed, as other threads may be using the rest of the array.
fn store_changes(array: &mut [u8], changed: &[u8], original: &mut [u8]) {
    const CHUNK: usize = 256;
    let chunks = array.chunks_mut(CHUNK).zip(changed.chunks(CHUNK)).zip(original.chunks_mut(CHUNK));
    for ((array, changed), original) in chunks.filter(|((_, changed), original)| changed != original) {
        if array == original {
            array.copy_from_slice(changed);
        } else {
            let bytes = array.iter_mut().zip(changed).zip(&*original);
            bytes.filter(|((_, new), old)| new != old).for_each(|((byte, new), _)| *byte = *new);
        }
        original.copy_from_slice(changed);
    }
}

/// Collects the nursery once much has gone into copying the same few arrays, which makes them old sooner.
fn age_if_often_copied(thread: &'static Thread, array: Handle) {
    const WASTED_BYTES_PER_COLLECTION: usize = 16 << 20;
    thread_local! {
        static RECENT: Cell<[u32; 4]> = const { Cell::new([0; 4]) };
        static WASTED_BYTES: Cell<usize> = const { Cell::new(0) };
    }
    if !craton_heap::is_young(array.raw()) {
        return;
    }
    let (reference, recent) = (array.raw().compressed(), RECENT.get());
    if !recent.contains(&reference) {
        return RECENT.set([reference, recent[0], recent[1], recent[2]]);
    }
    WASTED_BYTES.set(WASTED_BYTES.get() + data(array).1);
    if WASTED_BYTES.get() >= WASTED_BYTES_PER_COLLECTION {
        WASTED_BYTES.set(0);
        thread.collect(Cause::Allocation { bytes: 0 });
    }
}

#[allow(non_snake_case, reason = "the name is the one that C code knows")]
pub unsafe extern "C" fn NewPrimitiveArray<const LETTER: u8>(env: JniEnv, length: i32) -> JniObject {
    // SAFETY: native code passes its own thread's `JNIEnv*`.
    unsafe {
        enter(env, |thread| {
            thread.new_array(thread.class_of_descriptor(thread.loader_of(None), &[b'[', LETTER])?, length)
        })
    }
}

fn direct_buffer(thread: &'static Thread, object: Option<Handle>) -> JavaResult<Option<Handle>> {
    let (buffer, direct) = (class!(thread, "java/nio/Buffer")?, class!(thread, "sun/nio/ch/DirectBuffer")?);
    Ok(object.filter(|object| object.is_instance_of(buffer) && object.is_instance_of(direct)))
}

entries!(
    pub fn GetArrayLength(_: &Thread, array: Handle) -> u32 {
        array.length()
    }

    pub fn NewObjectArray(
        thread: &'static Thread,
        length: i32,
        element: Ptr<Class>,
        initial: Option<Handle>,
    ) -> JavaResult<Handle> {
        let array = thread.new_array(thread.array_class(element)?, length)?;
        if initial.is_some() {
            (0..array.length()).for_each(|index| thread.set_element(array, index, initial));
        }
        Ok(array)
    }

    pub fn GetObjectArrayElement(thread: &'static Thread, array: Handle, index: i32) -> JavaResult<Option<Handle>> {
        Ok(thread.element(array, checked_index(thread, array, index)?))
    }

    pub fn SetObjectArrayElement(
        thread: &'static Thread,
        array: Handle,
        index: i32,
        value: Option<Handle>,
    ) -> JavaResult<()> {
        let index = checked_index(thread, array, index)?;
        if let (Some(value), Some(element)) = (value, array.class().element)
            && !value.is_instance_of(element)
        {
            let dimensions = "[]".repeat(element.name.iter().take_while(|&&byte| byte == b'[').count());
            let target = format!("{}[{index}]{dimensions}", element.base_element());
            let message = format!("type mismatch: can not store {} to {target}", value.class());
            return Err(thread.throw("java/lang/ArrayStoreException", message));
        }
        thread.set_element(array, index, value);
        Ok(())
    }

    pub fn GetArrayRegion(
        thread: &'static Thread,
        array: Handle,
        start: i32,
        length: i32,
        to: *mut u8,
    ) -> JavaResult<()> {
        // SAFETY: the region lies in the array, and the caller's buffer is as large.
        region(thread, array, start, length).map(|(from, bytes)| unsafe { to.copy_from(from, bytes) })
    }

    pub fn SetArrayRegion(
        thread: &'static Thread,
        array: Handle,
        start: i32,
        length: i32,
        from: *const u8,
    ) -> JavaResult<()> {
        // SAFETY: the region lies in the array, and the caller's buffer is as large.
        region(thread, array, start, length).map(|(to, bytes)| unsafe { to.copy_from(from, bytes) })
    }

    pub fn GetArrayElements(thread: &'static Thread, array: Handle, is_copy: *mut u8) -> JavaResult<*mut u8> {
        let (elements, bytes) = data(array);
        let copy = allocate(thread, bytes)?;
        // SAFETY: both hold that many bytes.
        unsafe { copy.copy_from(elements, bytes) };
        report_copy(is_copy, true);
        Ok(copy)
    }

    pub fn ReleaseArrayElements(_: &Thread, array: Handle, copy: *mut u8, mode: i32) {
        let (elements, bytes) = data(array);
        // SAFETY: `GetArrayElements` made the copy from this array.
        unsafe {
            if mode != JNI_ABORT {
                elements.copy_from(copy, bytes);
            }
            if mode != JNI_COMMIT {
                libc::free(copy.cast());
            }
        }
    }

    pub fn GetPrimitiveArrayCritical(thread: &'static Thread, array: Handle, is_copy: *mut u8) -> JavaResult<*mut u8> {
        if let Some(copy) = open_copies::share(array) {
            report_copy(is_copy, true);
            return Ok(copy);
        }
        age_if_often_copied(thread, array);
        let (elements, bytes) = data(array);
        let is_pinned = vm().heap.pin(array.raw());
        report_copy(is_copy, !is_pinned);
        if is_pinned {
            return Ok(elements);
        }
        // The second half keeps the original.
        let copy = allocate(thread, 2 * bytes)?;
        // SAFETY: each half is as large as the array.
        unsafe {
            copy.copy_from(elements, bytes);
            copy.add(bytes).copy_from(copy, bytes);
        }
        open_copies::add(array, copy);
        Ok(copy)
    }

    /// HotSpot never copies here, so libraries pass `JNI_ABORT` even after writing; changes are therefore always kept.
    pub fn ReleasePrimitiveArrayCritical(_: &Thread, array: Handle, copy: *mut u8, mode: i32) {
        let (elements, bytes) = data(array);
        if copy == elements {
            return vm().heap.unpin(array.raw());
        }
        // SAFETY: `GetPrimitiveArrayCritical` made the two copies from this array.
        unsafe {
            let (changed, original) = std::slice::from_raw_parts_mut(copy, 2 * bytes).split_at_mut(bytes);
            store_changes(std::slice::from_raw_parts_mut(elements, bytes), changed, original);
            if let Some(unused) = open_copies::release(copy, mode == JNI_COMMIT) {
                libc::free(unused.cast());
            }
        }
    }

    pub fn NewDirectByteBuffer(thread: &'static Thread, address: i64, capacity: i64) -> JavaResult<Handle> {
        thread.construct("java/nio/DirectByteBuffer", "(JJ)V", &[address.into(), capacity.into()])
    }

    pub fn GetDirectBufferAddress(thread: &'static Thread, buffer: Option<Handle>) -> JavaResult<i64> {
        Ok(direct_buffer(thread, buffer)?.map_or(0, |buffer| buffer.get(offset!("java/nio/Buffer", "address"))))
    }

    pub fn GetDirectBufferCapacity(thread: &'static Thread, buffer: Option<Handle>) -> JavaResult<i64> {
        Ok(direct_buffer(thread, buffer)?
            .map_or(-1, |buffer| buffer.get::<i32>(offset!("java/nio/Buffer", "capacity")).into()))
    }
);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releasing_a_copy_keeps_what_other_threads_stored_meanwhile() {
        let (mut array, mut changed, mut original) = ([0; 600], [0; 600], [0; 600]);
        (array[1], array[300], changed[2], changed[599]) = (1, 2, 3, 4);
        store_changes(&mut array, &changed, &mut original);
        assert_eq!([array[1], array[300], array[2], array[599]], [1, 2, 3, 4]);
    }
}
