//! Frame states: how to rebuild the interpreter's frames at an instruction.
//!
//! Invariant: states are shared, between instructions and as callers, so a pass that wants another value in one of
//! them for only some users makes a copy. A caller has a lower index than its callee.

use cranelift_entity::entity_impl;
use craton_abi::code::Slot;
use craton_layout::{BasicType, Class, Method, Ptr};

use crate::Value;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct State(u32);
entity_impl!(State, "s");

/// One activation, as `craton_abi::code::Scope` defines it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FrameState {
    pub method: Ptr<Method>,
    pub bci: u16,
    pub stack_depth: u16,
    /// `Site::in_call`. It is true of every caller.
    pub in_call: bool,
    pub caller: Option<State>,
    /// The live slots.
    pub values: Vec<(Slot, Value)>,
    /// In the state of an instruction: every `Op::Virtual` that it, its callers or these objects name. The lists of
    /// its callers do not count. The front end leaves it empty.
    pub objects: Vec<VirtualObject>,
}

/// The contents, in one state, of an object that has not been allocated; see `craton_abi::code::VirtualObject`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualObject {
    /// An `Op::Virtual`.
    pub identity: Value,
    pub class: Ptr<Class>,
    pub length: u32,
    pub is_cached_box: bool,
    pub fields: Vec<(u32, BasicType, Value)>,
}

impl FrameState {
    /// The values of this activation and of its objects, without those of callers.
    pub fn own_values(&self) -> impl Iterator<Item = Value> {
        let fields = self.objects.iter().flat_map(|object| &object.fields);
        self.values.iter().map(|slot| slot.1).chain(fields.map(|field| field.2))
    }

    pub fn own_values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let fields = self.objects.iter_mut().flat_map(|object| &mut object.fields);
        self.values.iter_mut().map(|slot| &mut slot.1).chain(fields.map(|field| &mut field.2))
    }
}
