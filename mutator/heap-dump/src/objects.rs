//! The records of instances and arrays.

use std::io::Write;

use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, ObjRef, Shape};

use crate::classes::{instance_bytes, instance_fields};
use crate::records::{Item, NO_TRACE, Writer};

/// The reference is fresh.
pub fn write<W: Write>(writer: &mut Writer<W>, object: ObjRef, is_root: bool) {
    if is_root {
        writer.item(Item::OtherRoot).object(Some(object));
    }
    // SAFETY: the reference is fresh.
    let class = unsafe { object.class() };
    if !class.is_array() {
        let item = writer.item(Item::Instance);
        item.object(Some(object)).u32(NO_TRACE).object(Some(class.mirror())).u32(instance_bytes(class));
        for field in class.lineage().flat_map(instance_fields) {
            // SAFETY: the field is one of the object's class.
            unsafe { item.value(object, field.offset as usize, field.basic_type) };
        }
        return;
    }
    let is_primitive = class.shape == Shape::PrimitiveArray;
    let element = if is_primitive { class.element_type } else { BasicType::Reference };
    // SAFETY: it is an array.
    let length = (unsafe { object.array_length() } as usize).min(Writer::<W>::most_elements(element));
    let item = writer.item(if is_primitive { Item::PrimitiveArray } else { Item::ReferenceArray });
    item.object(Some(object)).u32(NO_TRACE).u32(length as u32);
    if is_primitive {
        item.basic_type(element);
    } else {
        item.object(Some(class.mirror()));
    }
    writer.elements(length, element, |bytes, index| {
        // SAFETY: the index is within the array.
        unsafe { bytes.value(object, ARRAY_DATA_OFFSET as usize + (index << element.size_shift()), element) };
    });
}
