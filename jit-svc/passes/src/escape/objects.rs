//! What is known about the objects on one path, and how to allocate them or describe them in a frame state.
//!
//! Invariant: an object is named by the allocation or parameter that defines it. The fields of a virtual object hold
//! such names, or values that are no tracked object.

use std::rc::Rc;

use craton_abi::code::Slot;
use craton_ir::{
    Access, Args, Barriers, Block, Const, Function, Inst, ObjectStamp, Op, State, Type, Value, VirtualObject,
};
use craton_layout::{BasicType, Class, Ptr};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Veto;

#[derive(Clone)]
pub struct Object {
    pub class: Ptr<Class>,
    pub length: u32,
    /// Of the result of `Op::Box`: the operands after the value.
    pub cache: Option<Args>,
    /// No name of it is used after this position.
    pub last_use: u32,
    /// The allocations that it may stand for.
    pub sources: SmallVec<[Value; 2]>,
}

#[derive(Clone, Default)]
pub struct Contents {
    /// Those that have been stored, by accesses without an index.
    pub fields: Vec<(Access, Value)>,
    /// For each elided lock, the number of callers of the scope that took it.
    pub locks: SmallVec<[u16; 2]>,
}

impl Contents {
    pub fn get(&self, offset: i32) -> Option<(Access, Value)> {
        self.fields.iter().copied().find(|field| field.0.offset == offset)
    }

    pub fn set(&mut self, access: Access, value: Value) {
        match self.fields.iter_mut().find(|field| field.0.offset == access.offset) {
            Some(field) => *field = (access, value),
            None => self.fields.push((access, value)),
        }
    }
}

#[derive(Clone)]
pub enum Status {
    Virtual(Rc<Contents>),
    Real(Value),
}

/// Shared until it changes.
#[derive(Clone, Default)]
pub struct Heap(Rc<Vec<(Value, Status)>>);

impl Heap {
    pub fn names(&self) -> impl Iterator<Item = Value> {
        self.0.iter().map(|entry| entry.0)
    }

    pub fn get(&self, name: Value) -> Option<&Status> {
        self.0.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn contents(&self, name: Value) -> Option<&Rc<Contents>> {
        if let Status::Virtual(contents) = self.get(name)? { Some(contents) } else { None }
    }

    /// The reference to an object that is allocated, or else the value itself.
    pub fn real(&self, value: Value) -> Value {
        if let Some(&Status::Real(real)) = self.get(value) { real } else { value }
    }

    pub fn set(&mut self, name: Value, status: Status) {
        let entries = Rc::make_mut(&mut self.0);
        match entries.iter_mut().find(|entry| entry.0 == name) {
            Some(entry) => entry.1 = status,
            None => entries.push((name, status)),
        }
    }

    pub fn update(&mut self, name: Value, change: impl FnOnce(&mut Contents)) {
        if let Some((_, Status::Virtual(contents))) = Rc::make_mut(&mut self.0).iter_mut().find(|entry| entry.0 == name)
        {
            change(Rc::make_mut(contents));
        }
    }

    /// Adds the objects that the fields of the virtual ones among `names` lead to.
    pub fn close(&self, names: &mut Vec<Value>) {
        let mut done = 0;
        while let Some(&name) = names.get(done) {
            for &(_, value) in self.contents(name).map_or(&[][..], |contents| &contents.fields) {
                if self.get(value).is_some() && !names.contains(&value) {
                    names.push(value);
                }
            }
            done += 1;
        }
    }
}

#[derive(Clone, Default)]
pub struct Path {
    pub heap: Heap,
    /// A state, not yet rewritten, since which the path has had no side effect, and the objects as they were then.
    pub restart: Option<(State, Heap)>,
    /// The allocation that has that state. A store to it is no side effect.
    pub fresh: Option<Value>,
}

pub struct Objects<'a> {
    pub function: &'a mut Function,
    pub by_name: FxHashMap<Value, Object>,
    pub new_vetoes: Vec<Veto>,
}

impl Objects<'_> {
    /// The name of the object that a value refers to, or else the value.
    pub fn resolve(&self, value: Value) -> Value {
        self.function.resolve(value)
    }

    pub fn veto(&mut self, name: Value) {
        self.new_vetoes.extend(self.by_name[&name].sources.iter().map(|&source| Veto::Always(source)));
    }

    /// `state` with the objects as they are in `heap`.
    pub fn describe(&mut self, state: State, heap: &Heap) -> State {
        let function = &mut *self.function;
        let mut renames: SmallVec<[(Value, Value); 8]> = SmallVec::new();
        let mut names = Vec::new();
        for value in function.state_values(state).filter(|&value| function[value].ty == Type::Reference) {
            let name = function.resolve(value);
            match heap.get(name) {
                Some(&Status::Real(real)) => renames.push((value, real)),
                Some(_) if !names.contains(&name) => names.push(name),
                _ => {}
            }
        }
        let mut rename = |value: Value| renames.iter().find(|pair| pair.0 == value).map_or(value, |pair| pair.1);
        let state = if renames.is_empty() { state } else { function.map_state(state, &mut rename) };
        if names.is_empty() {
            return state;
        }
        heap.close(&mut names);
        let mut innermost = function[state].clone();
        let mut locks = Vec::new();
        for (name, contents) in names.into_iter().filter_map(|name| Some((name, heap.contents(name)?))) {
            let Object { class, length, ref cache, .. } = self.by_name[&name];
            let fields = contents
                .fields
                .iter()
                .map(|&(access, value)| (access.offset as u32, access.basic_type, heap.real(value)));
            innermost.objects.push(VirtualObject {
                identity: name,
                class,
                length,
                is_cached_box: cache.is_some(),
                fields: fields.collect(),
            });
            locks.extend(contents.locks.iter().map(|&depth| (usize::from(depth), name)));
        }
        let state = function.add_state(innermost);
        if locks.is_empty() { state } else { add_locks(function, state, &locks) }
    }

    /// A reference for `value`. Any allocations go to the end of `block`, which has no terminator.
    pub fn materialize(&mut self, value: Value, path: &mut Path, block: Block) -> Value {
        if path.heap.contents(value).is_some() {
            let state = path.restart.clone().map(|(state, heap)| self.describe(state, &heap));
            let mut cycles = Vec::new();
            self.allocate(value, path, block, state, &mut Vec::new(), &mut cycles);
            cycles
                .into_iter()
                .for_each(|(holder, access, name)| self.store(block, holder, access, path.heap.real(name)));
        }
        path.heap.real(value)
    }

    /// The objects in its fields come first, so that no safepoint lies between an allocation and its stores.
    fn allocate(
        &mut self,
        name: Value,
        path: &mut Path,
        block: Block,
        state: Option<State>,
        started: &mut Vec<Value>,
        cycles: &mut Vec<(Value, Access, Value)>,
    ) {
        let Some(contents) = path.heap.contents(name).filter(|_| !started.contains(&name)).cloned() else { return };
        started.push(name);
        if state.is_none() || !contents.locks.is_empty() {
            self.veto(name);
        }
        contents.fields.iter().for_each(|field| self.allocate(field.1, path, block, state, started, cycles));
        let Object { class, length, cache, .. } = self.by_name[&name].clone();
        let mut operands =
            Args::from_slice(&[self.function.constant(Const::Class(class)), self.function.int(length as i32)]);
        let op = match &cache {
            Some(cache) => {
                operands = [contents.fields[0].1].into_iter().chain(cache.iter().copied()).collect();
                Op::Box(class)
            }
            None if class.is_array() => Op::NewArray(class.element_type),
            None => {
                operands.pop();
                Op::New
            }
        };
        let real = self.function.append(
            block,
            Inst { state, ..Inst::new(op, Type::Reference, &operands).with_stamp(ObjectStamp::exactly(class)) },
        );
        path.heap.set(name, Status::Real(real));
        for &(access, value) in contents.fields.iter().filter(|_| cache.is_none()) {
            match path.heap.contents(value) {
                Some(_) => cycles.push((real, access, value)),
                None => self.store(block, real, access, path.heap.real(value)),
            }
        }
    }

    fn store(&mut self, block: Block, object: Value, access: Access, value: Value) {
        let is_reference = access.basic_type == BasicType::Reference;
        let access = Access { barriers: Barriers { log: is_reference, card: is_reference }, ..access };
        self.function.append(block, Inst::new(Op::Store(access), Type::Void, &[object, value]));
    }
}

/// A copy of the chain of `state` that lists each lock in the scope with that many callers.
fn add_locks(function: &mut Function, state: State, locks: &[(usize, Value)]) -> State {
    let scopes: Vec<State> = function.scopes(state).collect();
    let mut caller = None;
    for (depth, &scope) in scopes.iter().rev().enumerate() {
        let mut copy = function[scope].clone();
        let own = locks.iter().filter(|lock| lock.0.min(scopes.len() - 1) == depth);
        copy.values.extend(own.map(|lock| (Slot::ElidedLock, lock.1)));
        copy.caller = caller;
        caller = Some(function.add_state(copy));
    }
    caller.unwrap_or(state)
}
