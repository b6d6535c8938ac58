//! Rewrites the instructions of each block, given the objects at its start.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use craton_ir::{Access, Alias, Binary, Block, Cond, Condition, Function, Inst, Op, Order, Stamp, Type, Unary, Value};
use craton_layout::BasicType;
use craton_layout::object::ARRAY_DATA_OFFSET;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::Veto;
use super::candidates::shape_of;
use super::merges::Assumptions;
use super::objects::{Contents, Object, Objects, Path, Status};
use crate::Graph;
use crate::boxes::value_field;

pub struct Walk<'a> {
    pub objects: Objects<'a>,
    pub graph: &'a Graph,
    pub last_uses: &'a SecondaryMap<Value, u32>,
    pub vetoes: &'a FxHashSet<Veto>,
    /// At the end of each block that has been walked.
    pub paths: SecondaryMap<Block, Path>,
    /// By the header of a loop.
    pub assumptions: FxHashMap<Block, Assumptions>,
    hopefuls: &'a FxHashSet<Value>,
}

impl<'a> Walk<'a> {
    pub fn new(
        function: &'a mut Function,
        graph: &'a Graph,
        hopefuls: &'a FxHashSet<Value>,
        last_uses: &'a SecondaryMap<Value, u32>,
        vetoes: &'a FxHashSet<Veto>,
    ) -> Walk<'a> {
        let objects = Objects { function, by_name: FxHashMap::default(), new_vetoes: Vec::new() };
        Walk {
            objects,
            graph,
            last_uses,
            vetoes,
            paths: SecondaryMap::new(),
            assumptions: FxHashMap::default(),
            hopefuls,
        }
    }

    /// The function is usable only if this gives no new vetoes.
    pub fn run(mut self) -> Vec<Veto> {
        let graph = self.graph;
        for (position, &block) in graph.loops.order.iter().enumerate() {
            let mut path = match graph.cfg.predecessors(block) {
                [] => Path::default(),
                &[only] => self.paths[only].clone(),
                _ => self.merge(block, position as u32),
            };
            for value in std::mem::take(&mut self.objects.function[block].insts) {
                self.objects.function.resolve_inputs(value);
                if !self.virtualize(value, &mut path) {
                    self.keep(value, &mut path, block);
                }
            }
            self.paths[block] = path;
            let target = self.objects.function.successors(block).next();
            if let Some(header) = target.filter(|&target| graph.cfg.is_back_edge(block, target)) {
                self.close_loop(block, header);
            }
        }
        if !self.objects.new_vetoes.is_empty() {
            return self.objects.new_vetoes;
        }
        let function = self.objects.function;
        for &name in self.objects.by_name.keys() {
            function[name] = Inst::new(Op::Virtual, Type::Reference, &[]);
        }
        function.apply_replacements();
        crate::dead_code::run(function, graph);
        Vec::new()
    }

    /// From here on, `value` is another name of the object.
    pub fn alias(&mut self, value: Value, name: Value) {
        self.objects.function.replace(value, name);
        let last_use = self.last_uses[value];
        self.objects.by_name.entry(name).and_modify(|object| object.last_use = object.last_use.max(last_use));
    }

    /// Appends an instruction, with the objects that it needs allocated.
    fn keep(&mut self, value: Value, path: &mut Path, block: Block) {
        let Inst { op, state, .. } = self.objects.function[value];
        if op.has_restart_state() {
            path.restart = state.map(|state| (state, path.heap.clone()));
            path.fresh = Some(value);
        }
        // The merge sees to the arguments of a jump.
        for index in 0..if op == Op::Jump { 0 } else { self.objects.function[value].args.len() } {
            let operand = self.objects.function[value].args[index];
            if self.objects.function[operand].ty == Type::Reference {
                self.objects.function[value].args[index] = self.objects.materialize(operand, path, block);
            }
        }
        if path.heap.names().next().is_some() {
            self.objects.function[value].state = state.map(|state| self.objects.describe(state, &path.heap));
        }
        let function = &mut *self.objects.function;
        let initializes = matches!(op, Op::Store(_)) && path.fresh == Some(function.origin(function[value].args[0]));
        if op.has_side_effect() && !initializes {
            path.restart = None;
        }
        function[block].insts.push(value);
    }

    /// Gives true if the instruction is gone. It may instead change it into one that needs no object.
    fn virtualize(&mut self, value: Value, path: &mut Path) -> bool {
        let function = &mut *self.objects.function;
        if self.hopefuls.contains(&value) {
            self.start_object(value, path);
            return true;
        }
        let Some(name) = function[value].args.first().copied() else { return false };
        if let Some(condition) = function[value].condition() {
            self.decide(value, condition, path);
            return false;
        }
        if function[value].op == Op::Refine && path.heap.get(name).is_some() {
            self.alias(value, name);
            return true;
        }
        let Some(contents) = path.heap.contents(name).cloned() else { return false };
        let object = &self.objects.by_name[&name];
        let is_box = object.cache.is_some();
        let replacement = match function[value].op {
            Op::Load(access) => {
                return place(function, object, &contents, value, access)
                    .is_some_and(|place| self.load(value, place, &contents, path));
            }
            Op::Store(access) if !is_box => {
                let Some(place) = place(function, object, &contents, value, access) else { return false };
                let stored = *function[value].args.last().expect("a store has a value");
                path.heap.update(name, |contents| contents.set(place, stored));
                return true;
            }
            Op::Lock if !is_box => {
                let callers = function[value].state.map_or(0, |state| function.scopes(state).count() - 1);
                path.heap.update(name, |contents| contents.locks.push(callers as u16));
                return true;
            }
            Op::Unlock if !contents.locks.is_empty() => {
                path.heap.update(name, |contents| _ = contents.locks.pop());
                return true;
            }
            Op::KeepAlive => return true,
            Op::ClassOf => function.constant(craton_ir::Const::Class(object.class)),
            Op::ArrayLength => function.int(object.length as i32),
            _ => return false,
        };
        function.replace(value, replacement);
        true
    }

    fn start_object(&mut self, value: Value, path: &mut Path) {
        let function = &*self.objects.function;
        let (class, length) = shape_of(function, value).expect("a candidate has a shape");
        let inst = &function[value];
        let mut contents = Contents::default();
        let cache = matches!(inst.op, Op::Box(_)).then(|| {
            contents.set(Access::field(value_field(class)), inst.args[0]);
            inst.args[1..].into()
        });
        path.restart = inst.state.map(|state| (state, path.heap.clone()));
        path.fresh = None;
        path.heap.set(value, Status::Virtual(Rc::new(contents)));
        self.objects
            .by_name
            .insert(value, Object { class, length, cache, last_use: self.last_uses[value], sources: smallvec![value] });
    }

    fn load(&mut self, value: Value, place: Access, contents: &Contents, path: &Path) -> bool {
        let function = &mut *self.objects.function;
        let stored = contents.get(place.offset).map_or_else(|| function.zero(place.basic_type.into()), |field| field.1);
        let stored = function.resolve(stored);
        let (op, extra) = match (place.basic_type, function[value].stamp) {
            (BasicType::Boolean, _) => (Op::Binary(Binary::And), Some(function.int(0xff))),
            (BasicType::Byte, _) => (Op::Unary(Unary::ToByte), None),
            (BasicType::Char, _) => (Op::Unary(Unary::ToChar), None),
            (BasicType::Short, _) => (Op::Unary(Unary::ToShort), None),
            (_, Stamp::Object(_)) if path.heap.get(stored).is_none() => (Op::Refine, None),
            _ => {
                self.alias(value, stored);
                return true;
            }
        };
        let inst = &mut function[value];
        (inst.op, inst.args, inst.after) = (op, [stored].into_iter().chain(extra).collect(), None);
        false
    }

    /// Gives a condition on a virtual object operands that simplification decides.
    fn decide(&mut self, value: Value, Condition { cond, a, b }: Condition, path: &Path) {
        let function = &mut *self.objects.function;
        let object = |name: Value| path.heap.contents(name).map(|_| &self.objects.by_name[&name]);
        // Two boxes may be the same one from the cache.
        let is_unique = |name: Value, other: Value| {
            object(name).is_some_and(|object| object.cache.is_none() || function.is_null(other))
        };
        let positive = match cond {
            Cond::Eq | Cond::Ne if is_unique(a, b) || is_unique(b, a) => a == b,
            Cond::Instance | Cond::NotInstance | Cond::Castable | Cond::NotCastable if let Some(object) = object(a) => {
                let class = function.constant(craton_ir::Const::Class(object.class));
                function[value].set_condition(Condition::new(Cond::Subtype, class, b).with_outcome(cond.is_positive()));
                return;
            }
            _ => return,
        };
        let zero = function.int(0);
        function[value]
            .set_condition(Condition::new(Cond::Eq, zero, zero).with_outcome(positive == cond.is_positive()));
    }
}

/// The plain access, without an index, of the one whole field or element that an instruction touches.
fn place(function: &Function, object: &Object, contents: &Contents, value: Value, access: Access) -> Option<Access> {
    let index = function[value].index().map_or(Some(0), |index| function.as_integer(index))?;
    let offset = i32::try_from(index)
        .ok()
        .and_then(|index| i32::try_from((i64::from(index) << access.scale) + i64::from(access.offset)).ok())?;
    let class = object.class;
    let fits = match access.alias {
        Alias::Field(field) => {
            !field.is_static()
                && class.is_subtype_of(field.class)
                && field.offset as i32 == offset
                && field.basic_type == access.basic_type
        }
        Alias::Element(_) => {
            let start = i64::from(offset) - i64::from(ARRAY_DATA_OFFSET);
            class.is_array()
                && Access::element(class.element_type).alias == Access::element(access.basic_type).alias
                && start % access.bytes() == 0
                && (0..i64::from(object.length)).contains(&(start / access.bytes()))
        }
        _ => false,
    };
    let is_final = access.is_final || contents.get(offset).is_some_and(|field| field.0.is_final);
    fits.then_some(Access { offset, scale: 0, order: Order::Plain, is_final, ..access })
}
