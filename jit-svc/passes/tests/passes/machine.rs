//! The heap on which both a program and its IR run. It panics at any access that the hardware would not survive.

use std::collections::BTreeMap;

use craton_ir::{Access, Cond, Type, arithmetic};
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{BasicType, Class, Ptr};

use crate::world::world;

/// Boxes of these values are cached, in the array `CACHE`.
pub const CACHED: std::ops::Range<i64> = -2..6;
pub const CACHE: i64 = 1;

#[derive(Clone)]
pub struct Object {
    pub class: Ptr<Class>,
    pub length: i64,
    pub locks: u32,
    fields: BTreeMap<i64, (BasicType, i64)>,
}

/// A reference is one more than an index into `objects`.
#[derive(Clone)]
pub struct Machine {
    objects: Vec<Object>,
    /// The objects that the outside can reach.
    pub roots: Vec<i64>,
    /// What each call has seen.
    pub trace: Vec<String>,
}

impl Machine {
    pub fn new() -> Machine {
        let mut machine = Machine { objects: Vec::new(), roots: Vec::new(), trace: Vec::new() };
        machine.allocate(world().class("[I"), CACHED.end - CACHED.start);
        for value in CACHED {
            let cached = machine.new_box(value);
            machine.store(CACHE, Access::element(BasicType::Reference), value - CACHED.start, cached);
        }
        machine
    }

    pub fn object(&mut self, reference: i64) -> &mut Object {
        assert_ne!(reference, 0, "an access through null");
        &mut self.objects[reference as usize - 1]
    }

    pub fn allocate(&mut self, class: Ptr<Class>, length: i64) -> i64 {
        self.objects.push(Object { class, length, locks: 0, fields: BTreeMap::new() });
        self.objects.len() as i64
    }

    fn new_box(&mut self, value: i64) -> i64 {
        let object = self.allocate(world().class("Integer"), 0);
        self.store(object, Access::field(world().field("value")), 0, value);
        object
    }

    pub fn box_of(&mut self, value: i64) -> i64 {
        match CACHED.contains(&value) {
            true => self.load(CACHE, Access::element(BasicType::Reference), value - CACHED.start),
            false => self.new_box(value),
        }
    }

    fn place(&mut self, reference: i64, access: Access, index: i64) -> &mut (BasicType, i64) {
        let offset = i64::from(access.offset) + (index << access.scale);
        let object = self.object(reference);
        let start = i64::from(ARRAY_DATA_OFFSET);
        assert!(!object.class.is_array() || (start..start + 4 * object.length).contains(&offset), "out of bounds");
        object.fields.entry(offset).or_insert((access.basic_type, 0))
    }

    pub fn load(&mut self, reference: i64, access: Access, index: i64) -> i64 {
        self.place(reference, access, index).1
    }

    pub fn store(&mut self, reference: i64, access: Access, index: i64, value: i64) {
        self.place(reference, access, index).1 =
            if access.basic_type == BasicType::Byte { (value as i8).into() } else { value };
    }

    pub fn holds(&mut self, cond: Cond, ty: Type, a: i64, b: i64) -> bool {
        // SAFETY: the operand of a type test is the address of a class.
        let class = |address: i64| unsafe { Ptr::<Class>::from_address(address as u32) }.expect("a class is not null");
        match cond {
            _ if !cond.is_positive() => !self.holds(cond.negated(), ty, a, b),
            Cond::Instance | Cond::Castable if a == 0 => cond == Cond::Castable,
            Cond::Instance | Cond::Castable => self.object(a).class.is_subtype_of(class(b)),
            Cond::Subtype => class(a).is_subtype_of(class(b)),
            _ => arithmetic::holds(cond, ty, a, b).expect("the other conditions are on numbers"),
        }
    }

    /// An unknown method: it keeps its argument, looks at all that it can reach, and changes some of it.
    pub fn call(&mut self, argument: i64) {
        self.roots.push(argument);
        self.trace.push(self.picture());
        let count = Access::field(world().field("count"));
        for root in self.roots.clone().into_iter().filter(|&root| root != 0) {
            if self.object(root).class.is_subtype_of(world().class("Node")) {
                let next = arithmetic::wrap(Type::Int, self.load(root, count, 0) + 1);
                self.store(root, count, 0, next);
            }
        }
    }

    /// The objects that the roots lead to, numbered in the order in which they are found.
    pub fn picture(&self) -> String {
        let mut found = vec![0];
        let number = |found: &mut Vec<i64>, reference: i64| {
            found.iter().position(|&other| other == reference).unwrap_or_else(|| {
                found.push(reference);
                found.len() - 1
            })
        };
        let mut text = format!("{:?}", self.roots.iter().map(|&root| number(&mut found, root)).collect::<Vec<_>>());
        let mut done = 1;
        while let Some(&reference) = found.get(done) {
            let object = &self.objects[reference as usize - 1];
            text += &format!(" {}[{}] locks={}", object.class.name, object.length, object.locks);
            for (offset, &(basic_type, value)) in object.fields.iter().filter(|field| field.1.1 != 0) {
                let value = if basic_type == BasicType::Reference { number(&mut found, value) as i64 } else { value };
                text += &format!(" {offset}:{value}");
            }
            done += 1;
        }
        text
    }
}
