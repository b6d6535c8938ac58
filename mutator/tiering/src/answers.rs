//! Answers the compiler's questions about the heap.
//!
//! Invariant: a place is read only as the type that the object's class gives it, whatever the question says.

use std::collections::VecDeque;

use craton_abi::code::ObjectId;
use craton_jit_protocol::{Answer, Object, Read};
use craton_layout::object::{ARRAY_DATA_OFFSET, MIRROR_REFERENCES_OFFSET, REFERENT_OFFSET};
use craton_layout::{Access, BasicType, Class, ClassFlags, Field, FieldFlags, LoaderKind, Ptr, Shape};
use craton_runtime::{Handle, Thread, Value};
use rustc_hash::FxHashSet;

use crate::checks::is_class;
use crate::warm;

/// No further object is opened once a reply has this many values that were not asked for.
const MAX_VOLUNTEERED: usize = 128;

/// Serves one instance of the service, which remembers what it has been told.
#[derive(Default)]
pub struct Answerer {
    opened: FxHashSet<ObjectId>,
}

impl Answerer {
    /// The values asked for, then the constant fields of the objects among them that the compiler tends to look into.
    pub fn answer(&mut self, thread: &Thread, reads: Vec<Read>) -> Vec<(Read, Answer)> {
        let limit = reads.len() + MAX_VOLUNTEERED;
        let mut answers: Vec<_> = reads.into_iter().map(|read| (read, value_at(thread, read))).collect();
        let mut found: VecDeque<_> = answers.iter().map(|&(_, answer)| answer).collect();
        while let Some(answer) = found.pop_front().filter(|_| answers.len() < limit) {
            if let Answer::Object(object @ Object::Other { id, class, .. }) = answer
                && is_worth_opening(class)
                && self.opened.insert(id)
            {
                for field in instance_fields(class).filter(|field| is_constant(field)) {
                    let read = Read { object, offset: field.offset, basic_type: field.basic_type };
                    let answer = value_at(thread, read);
                    answers.push((read, answer));
                    found.push_back(answer);
                }
            }
        }
        answers
    }
}

/// Method handles, their parts, and lambdas: the compiler walks down trees of these.
fn is_worth_opening(class: Ptr<Class>) -> bool {
    let is_of_invoke = class.loader.kind == LoaderKind::Boot && class.package.name == "java/lang/invoke";
    // A type is only ever compared.
    is_of_invoke && class.name != "java/lang/invoke/MethodType" || class.flags.contains(ClassFlags::HIDDEN)
}

fn is_constant(field: &Field) -> bool {
    field.access.contains(Access::FINAL) || field.flags.contains(FieldFlags::STABLE)
}

fn instance_fields(class: Ptr<Class>) -> impl Iterator<Item = &'static Field> {
    class.lineage().flat_map(|class| class.fields.as_slice()).filter(|field| !field.is_static())
}

fn value_at(thread: &Thread, read: Read) -> Answer {
    thread.poll();
    thread.scope(|| {
        let object = match read.object {
            Object::Mirror(class) => is_class(class).then(|| thread.mirror_if_loaded(class)).flatten(),
            Object::Other { id, .. } => thread.object_with_id(id),
        };
        let Some(object) = object.filter(|&object| has_place(object, read.offset, read.basic_type)) else {
            return Answer::Unknown;
        };
        if warm::archive().is_some_and(|archive| archive.varies(object, read.offset, read.basic_type)) {
            return Answer::Unknown;
        }
        match thread.get_value(object, read.offset as usize, read.basic_type) {
            Value::Ref(None) => Answer::Null,
            Value::Ref(Some(value)) => Answer::Object(name(thread, value)),
            primitive => Answer::Bits(primitive.bits()),
        }
    })
}

fn name(thread: &Thread, object: Handle) -> Object {
    let class = object.class();
    if class.shape == Shape::Mirror {
        return Object::Mirror(object.as_class());
    }
    Object::Other { id: thread.object_id(object), class, length: if class.is_array() { object.length() } else { 0 } }
}

fn has_place(object: Handle, offset: u32, basic_type: BasicType) -> bool {
    let class = object.class();
    let is_in_run = |start: u32, count: u32| {
        let shift = basic_type.size_shift();
        offset.checked_sub(start).is_some_and(|bytes| bytes.trailing_zeros() >= shift.into() && bytes >> shift < count)
    };
    let is_it = |field: &Field| field.offset == offset && field.basic_type == basic_type;
    match class.shape {
        Shape::ReferenceArray => basic_type == BasicType::Reference && is_in_run(ARRAY_DATA_OFFSET, object.length()),
        Shape::PrimitiveArray => basic_type == class.element_type && is_in_run(ARRAY_DATA_OFFSET, object.length()),
        // Reading a referent takes a barrier, and it is never a constant.
        Shape::Reference if offset == REFERENT_OFFSET => false,
        Shape::Mirror if offset >= class.instance_size && basic_type == BasicType::Reference => {
            is_in_run(class.instance_size, object.get(MIRROR_REFERENCES_OFFSET))
        }
        Shape::Mirror if offset >= class.instance_size => {
            object.as_class().fields.iter().any(|field| field.is_static() && is_it(field))
        }
        Shape::Instance | Shape::Reference | Shape::Mirror => instance_fields(class).any(is_it),
    }
}
