//! `System.arraycopy`: the leaf does the copy, and this finds HotSpot's exception when the leaf declines.

use craton_layout::{Class, Shape};
use craton_runtime::{Handle, JavaResult, Thread};

const STORE: &str = "java/lang/ArrayStoreException";

pub fn array_copy(
    thread: &'static Thread,
    source: Handle,
    source_position: i32,
    target: Handle,
    target_position: i32,
    length: i32,
) -> JavaResult<()> {
    let (from, to) = (Some(source.raw()), Some(target.raw()));
    // SAFETY: the references were read just now.
    if unsafe { craton_leaves::array_copy(&thread.block, from, source_position, to, target_position, length) } != 0 {
        return Ok(());
    }
    if let Some(problem) = type_problem(&source.class(), &target.class()) {
        return Err(thread.throw(STORE, format_args!("arraycopy: {problem}")));
    }
    if let Some(problem) =
        range_problem([("source", source, source_position), ("destination", target, target_position)], length)
    {
        return Err(thread.throw("java/lang/ArrayIndexOutOfBoundsException", format_args!("arraycopy: {problem}")));
    }
    copy_up_to_misfit(thread, source, source_position as u32, target, target_position as u32, length as u32)
}

fn type_problem(source: &Class, target: &Class) -> Option<String> {
    let kind =
        |class: &Class| if class.shape == Shape::ReferenceArray { "object array" } else { class.element_type.name() };
    if !source.is_array() {
        Some(format!("source type {source} is not an array"))
    } else if !target.is_array() {
        Some(format!("destination type {target} is not an array"))
    } else {
        let (from, to) = (kind(source), kind(target));
        (from != to).then(|| format!("type mismatch: can not copy {from}[] into {to}[]"))
    }
}

fn range_problem(sides: [(&str, Handle, i32); 2], length: i32) -> Option<String> {
    let describe = |array: Handle| match array.class().shape {
        Shape::ReferenceArray => format!("object array[{}]", array.length()),
        _ => format!("{}[{}]", array.class().element_type.name(), array.length()),
    };
    if let Some((side, array, position)) = sides.into_iter().find(|side| side.2 < 0) {
        return Some(format!("{side} index {position} out of bounds for {}", describe(array)));
    }
    if length < 0 {
        return Some(format!("length {length} is negative"));
    }
    sides.into_iter().find_map(|(side, array, position)| {
        let end = position as u32 + length as u32;
        (end > array.length()).then(|| format!("last {side} index {end} out of bounds for {}", describe(array)))
    })
}

/// The arrays are of different classes, so they do not overlap.
fn copy_up_to_misfit(
    thread: &'static Thread,
    source: Handle,
    from: u32,
    target: Handle,
    to: u32,
    length: u32,
) -> JavaResult<()> {
    let [source_type, target_type] = [source, target].map(|array| array.class().element.expect("it is an array"));
    let all_fit = (0..length).all(|index| {
        thread.scope(|| {
            let element = thread.element(source, from + index);
            let fits = element.is_none_or(|element| element.is_instance_of(target_type));
            fits.then(|| thread.set_element(target, to + index, element)).is_some()
        })
    });
    if all_fit {
        return Ok(());
    }
    let message = if target_type.is_subtype_of(source_type) {
        format!(
            "element type mismatch: can not cast one of the elements of {source_type}[] \
             to the type of the destination array, {target_type}"
        )
    } else {
        format!("type mismatch: can not copy {source_type}[] into {target_type}[]")
    };
    Err(thread.throw(STORE, format_args!("arraycopy: {message}")))
}
