//! Translates frame states into the scopes of `OptimizedMaps`, and stores what is equal once.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use cranelift_entity::EntityRef;
use craton_abi::code::{Constant, Location, OptimizedMaps, Scope, SlotValue, Value, VirtualObject};
use craton_ir::{Const, Function, Op, State};
use regalloc2::{Allocation, Operand, RegClass};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::machine::Code;

/// A vector in which equal runs are shared.
struct Pool<T> {
    items: Vec<T>,
    starts: FxHashMap<u64, u32>,
}

impl<T: Clone + Eq + Hash> Pool<T> {
    fn new() -> Self {
        Pool { items: Vec::new(), starts: FxHashMap::default() }
    }

    fn add(&mut self, run: &[T]) -> Range<u32> {
        if run.is_empty() {
            return 0..0;
        }
        let end = self.items.len() as u32;
        let start = self.starts.entry(FxBuildHasher.hash_one(run)).or_insert(end);
        if !self.items[*start as usize..].starts_with(run) {
            *start = end;
            self.items.extend_from_slice(run);
        }
        *start..*start + run.len() as u32
    }
}

pub struct Scopes<'a> {
    function: &'a Function,
    code: &'a Code,
    /// By virtual register, for the current state.
    places: Vec<Allocation>,
    references: Pool<Location>,
    scopes: Pool<Scope>,
    values: Pool<SlotValue>,
    constants: Pool<Constant>,
    virtual_objects: Vec<VirtualObject>,
    /// The objects of a state, numbered from zero, with their first index in `virtual_objects`.
    groups: FxHashMap<Vec<VirtualObject>, usize>,
    slots: Vec<SlotValue>,
}

impl<'a> Scopes<'a> {
    pub fn new(function: &'a Function, code: &'a Code) -> Self {
        Scopes {
            function,
            code,
            places: vec![Allocation::none(); code.contents.len()],
            references: Pool::new(),
            scopes: Pool::new(),
            values: Pool::new(),
            constants: Pool::new(),
            virtual_objects: Vec::new(),
            groups: FxHashMap::default(),
            slots: Vec::new(),
        }
    }

    pub fn references(&mut self, locations: &[Location]) -> Range<u32> {
        self.references.add(locations)
    }

    /// The innermost scope of `state`, whose values are `operands`, in `places`.
    pub fn describe(&mut self, state: State, operands: &[Operand], places: &[Allocation]) -> u32 {
        operands.iter().zip(places).for_each(|(operand, &place)| self.places[operand.vreg().vreg()] = place);
        let objects = &self.function[state].objects;
        let mut first_object = self.virtual_objects.len();
        if !objects.is_empty() {
            let group = self.objects(objects, 0);
            first_object = *self.groups.entry(group).or_insert(first_object);
            if first_object == self.virtual_objects.len() {
                let group = self.objects(objects, first_object);
                self.virtual_objects.extend(group);
            }
        }
        self.scope(state, objects, first_object)
    }

    fn objects(&mut self, objects: &[craton_ir::VirtualObject], first: usize) -> Vec<VirtualObject> {
        let describe = |object: &craton_ir::VirtualObject| VirtualObject {
            class: object.class,
            length: object.length,
            is_cached_box: object.is_cached_box,
            fields: object.fields.iter().map(|&(at, ty, value)| (at, ty, self.value(value, objects, first))).collect(),
        };
        objects.iter().map(describe).collect()
    }

    fn scope(&mut self, state: State, objects: &[craton_ir::VirtualObject], first_object: usize) -> u32 {
        let frame = &self.function[state];
        let caller = frame.caller.map(|caller| self.scope(caller, objects, first_object));
        self.slots.clear();
        for &(slot, value) in &frame.values {
            let value = self.value(value, objects, first_object);
            self.slots.push(SlotValue { slot, value });
        }
        let values = self.values.add(&self.slots);
        self.scopes
            .add(&[Scope { method: frame.method, bci: frame.bci, stack_depth: frame.stack_depth, caller, values }])
            .start
    }

    fn value(&mut self, value: craton_ir::Value, objects: &[craton_ir::VirtualObject], first_object: usize) -> Value {
        let inst = &self.function[value];
        match inst.op {
            Op::Const(constant) => self.constant(constant),
            Op::Virtual => {
                let index = objects.iter().position(|object| object.identity == value);
                Value::Virtual((first_object + index.expect("a state describes its virtual objects")) as u16)
            }
            _ => {
                let kind = inst.ty.kind().expect("a state holds only Java values");
                let place = self.places[self.code.registers[value.index()].expect("a state uses its values").vreg()];
                match place.as_reg() {
                    Some(register) if register.class() == RegClass::Int => {
                        Value::General(kind, register.hw_enc() as u8)
                    }
                    Some(register) => Value::Float(kind, register.hw_enc() as u8),
                    None => Value::Stack(kind, place.index() as u16),
                }
            }
        }
    }

    fn constant(&mut self, constant: Const) -> Value {
        let constant = match constant {
            Const::Null => Constant::Bits(0),
            Const::Int(value) => Constant::Bits(i64::from(value) as u64),
            Const::Long(value) => Constant::Bits(value as u64),
            Const::Float(bits) => Constant::Bits(bits.into()),
            Const::Double(bits) => Constant::Bits(bits),
            Const::Object { id, .. } => Constant::Object(id),
            Const::Mirror(class) => Constant::Mirror(class),
            Const::Class(_) | Const::Method(_) => unreachable!("a state holds only Java values"),
        };
        match constant {
            Constant::Bits(bits) if i16::try_from(bits as i64).is_ok() => Value::Small(bits as i16),
            _ => Value::Constant(self.constants.add(&[constant]).start as u16),
        }
    }

    /// Maps that have only their pools filled in.
    pub fn finish(self) -> Result<OptimizedMaps, String> {
        if self.constants.items.len().max(self.virtual_objects.len()) > usize::from(u16::MAX) {
            return Err("the frame states have too many constants or virtual objects".to_string());
        }
        Ok(OptimizedMaps {
            references: self.references.items,
            scopes: self.scopes.items,
            values: self.values.items,
            constants: self.constants.items,
            virtual_objects: self.virtual_objects,
            ..OptimizedMaps::default()
        })
    }
}
