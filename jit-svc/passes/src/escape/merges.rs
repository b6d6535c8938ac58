//! Joins the objects of several paths, at a merge or at the header of a loop.
//!
//! An object stays virtual if it is so on all paths, with a new parameter for each field that differs. A parameter
//! becomes a virtual object itself if each path passes it a virtual object of one shape that nothing else refers to.

use std::rc::Rc;

use craton_ir::{Access, Alias, Block, Loop, ObjectStamp, Op, Stamp, Type, Value};
use craton_layout::BasicType;
use smallvec::SmallVec;

use super::Veto;
use super::objects::{Contents, Heap, Object, Path, Status};
use super::walk::Walk;

/// What the header of a loop hopes of the back edges.
#[derive(Default)]
pub struct Assumptions {
    /// The objects from before the loop.
    outer: Vec<Value>,
    heap: Heap,
    /// For each new parameter in order: the index of the parameter, or else the outer object, and the field.
    carried: Vec<(Result<usize, Value>, Access)>,
}

impl Walk<'_> {
    pub fn merge(&mut self, block: Block, position: u32) -> Path {
        let graph = self.graph;
        let this = graph.loops.of_header(block);
        let entries = &graph.cfg.predecessors(block)
            [..if this.is_some() { 1 } else { usize::MAX }.min(graph.cfg.predecessors(block).len())];
        if this.is_none() && entries.iter().all(|&from| self.paths[from].heap.names().next().is_none()) {
            return Path::default();
        }
        // Each allocation on a path may rule out more.
        let live = loop {
            let live = self.live_objects(block, entries, position);
            let needed = self.first_needed(block, entries, &live, this);
            let Some((from, name)) = needed else { break live };
            self.materialize_at_end(name, from);
        };
        let params = self.objects.function[block].params.len();
        let mut assumptions = Assumptions { outer: live.clone(), ..Assumptions::default() };
        for &name in &live {
            let inputs: Inputs = entries.iter().map(|&from| (from, name)).collect();
            let status = match self.paths[entries[0]].heap.contents(name) {
                Some(_) => {
                    let varying = this.map_or(Vec::new(), |this| self.stored_fields(name, this));
                    assumptions.carried.extend(varying.iter().map(|&access| (Err(name), access)));
                    self.merge_contents(block, &inputs, &varying)
                }
                None => Status::Real(self.merge_values(block, &inputs, false)),
            };
            assumptions.heap.set(name, status);
        }
        for index in 0..params {
            let (param, inputs) = (self.objects.function[block].params[index], self.arguments(entries, index));
            let first = inputs[0].1;
            if this.is_none() && live.contains(&first) && inputs.iter().all(|input| input.1 == first) {
                self.alias(param, first);
            } else if self.paths[entries[0]].heap.contents(first).is_some() {
                let mut object = Object { last_use: self.last_uses[param], ..self.objects.by_name[&first].clone() };
                object.sources = [param].into_iter().collect();
                let varying = if this.is_some() { all_fields(&object) } else { Vec::new() };
                assumptions.carried.extend(varying.iter().map(|&access| (Ok(index), access)));
                self.objects.by_name.insert(param, object);
                let status = self.merge_contents(block, &inputs, &varying);
                assumptions.heap.set(param, status);
            } else {
                inputs.into_iter().for_each(|(from, value)| self.pass_real(from, index, value));
            }
        }
        let path = Path { heap: assumptions.heap.clone(), ..Path::default() };
        if this.is_some() {
            self.assumptions.insert(block, assumptions);
        }
        path
    }

    fn arguments(&self, entries: &[Block], index: usize) -> Inputs {
        entries.iter().map(|&from| (from, self.objects.resolve(self.objects.function.incoming(from, index)))).collect()
    }

    /// The objects that all paths know, and that are used later under their own identity.
    fn live_objects(&self, block: Block, entries: &[Block], position: u32) -> Vec<Value> {
        let is_common = |name: Value| entries.iter().all(|&from| self.paths[from].heap.get(name).is_some());
        let names = self.paths[entries[0]].heap.names();
        let mut live: Vec<Value> = names.filter(|name| self.objects.by_name[name].last_use >= position).collect();
        for index in 0..self.objects.function[block].params.len() {
            let inputs = self.arguments(entries, index);
            let first = inputs[0].1;
            if entries.len() > 1 && inputs.iter().all(|input| input.1 == first) && !live.contains(&first) {
                live.push(first);
            }
        }
        live.retain(|&name| is_common(name));
        // What a field holds on all paths keeps its identity, in a parameter's object too.
        let mut holders: Vec<Inputs> =
            live.iter().map(|&name| entries.iter().map(|&from| (from, name)).collect()).collect();
        holders.extend((0..self.objects.function[block].params.len()).map(|index| self.arguments(entries, index)));
        while let Some(holder) = holders.pop() {
            let Some(contents) = self.paths[holder[0].0].heap.contents(holder[0].1) else { continue };
            for &(access, name) in &contents.fields {
                let holds_it = |&(from, holder): &(Block, Value)| self.field(from, holder, access) == Some(name);
                if is_common(name) && !live.contains(&name) && holder.iter().all(holds_it) {
                    live.push(name);
                    holders.push(entries.iter().map(|&from| (from, name)).collect());
                }
            }
        }
        live
    }

    fn field(&self, from: Block, name: Value, access: Access) -> Option<Value> {
        Some(self.paths[from].heap.contents(name)?.get(access.offset)?.1)
    }

    /// An object that cannot stay virtual across one of the edges.
    fn first_needed(
        &self,
        block: Block,
        entries: &[Block],
        live: &[Value],
        this: Option<Loop>,
    ) -> Option<(Block, Value)> {
        let is_virtual = |&(from, value): &(Block, Value)| self.paths[from].heap.contents(value).is_some();
        for &name in live {
            let inputs: Inputs = entries.iter().map(|&from| (from, name)).collect();
            if !self.have_one_shape(&inputs) || self.vetoes.contains(&Veto::InLoop(name, block)) {
                if let Some(input) = inputs.iter().copied().find(is_virtual) {
                    return Some(input);
                }
                continue;
            }
            let varying = this.map_or(Vec::new(), |this| self.stored_fields(name, this));
            if let Some(inner) = self.virtual_in_merged_field(&inputs, &varying) {
                return Some(inner);
            }
        }
        let params = &self.objects.function[block].params;
        (0..params.len()).filter(|&index| self.objects.function[params[index]].ty == Type::Reference).find_map(
            |index| {
                let inputs = self.arguments(entries, index);
                let first = inputs[0].1;
                let some_virtual = inputs.iter().copied().find(is_virtual)?;
                if this.is_none() && live.contains(&first) && inputs.iter().all(|input| input.1 == first) {
                    return None;
                }
                let can_merge = self.have_one_shape(&inputs)
                    && !self.vetoes.contains(&Veto::Always(params[index]))
                    && inputs.iter().all(|&(from, name)| self.is_sole_reference(from, index, name, live));
                if !can_merge {
                    return Some(some_virtual);
                }
                let varying = if this.is_some() { all_fields(&self.objects.by_name[&first]) } else { Vec::new() };
                self.virtual_in_merged_field(&inputs, &varying)
            },
        )
    }

    /// All are virtual, and alike.
    fn have_one_shape(&self, inputs: &[(Block, Value)]) -> bool {
        let shape = |&(from, name): &(Block, Value)| {
            let locks = &self.paths[from].heap.contents(name)?.locks;
            let object = &self.objects.by_name[&name];
            Some((object.class, object.length, &object.cache, locks))
        };
        shape(&inputs[0]).is_some_and(|first| inputs.iter().all(|input| shape(input) == Some(first)))
    }

    /// Beyond the edge, the object is known only as this argument.
    fn is_sole_reference(&self, from: Block, index: usize, name: Value, live: &[Value]) -> bool {
        let function = &*self.objects.function;
        let arguments = function[function.terminator(from)].args.iter().enumerate();
        let mut others: Vec<Value> =
            arguments.filter(|other| other.0 != index).map(|other| function.resolve(*other.1)).collect();
        others.extend(live);
        self.paths[from].heap.close(&mut others);
        let is_unlocked = self.paths[from].heap.contents(name).is_some_and(|contents| contents.locks.is_empty());
        is_unlocked && !others.contains(&name)
    }

    /// A virtual object in a field that needs a parameter.
    fn virtual_in_merged_field(&self, inputs: &[(Block, Value)], varying: &[Access]) -> Option<(Block, Value)> {
        inputs.iter().find_map(|&(from, name)| {
            let heap = &self.paths[from].heap;
            let is_merged = |&&(access, value): &&(Access, Value)| {
                heap.contents(value).is_some()
                    && (varying.iter().any(|other| other.offset == access.offset)
                        || inputs.iter().any(|&(from, name)| self.field(from, name, access) != Some(value)))
            };
            heap.contents(name)?.fields.iter().find(is_merged).map(|field| (from, field.1))
        })
    }

    /// The fields of the object that a store in the loop may change.
    fn stored_fields(&self, name: Value, this: Loop) -> Vec<Access> {
        let function = &*self.objects.function;
        let object = &self.objects.by_name[&name];
        let mut stored: SmallVec<[Alias; 16]> = SmallVec::new();
        for inst in self.graph.loop_insts(function, this).map(|value| &function[value]) {
            let Op::Store(access) = inst.op else { continue };
            let base = function.origin(inst.args[0]);
            let is_other = base != name && function[base].op.is_allocation();
            if !is_other && !stored.contains(&access.alias) {
                stored.push(access.alias);
            }
        }
        let mut fields = if stored.is_empty() || object.cache.is_some() { Vec::new() } else { all_fields(object) };
        fields.retain(|field| stored.contains(&field.alias));
        fields
    }

    /// The fields in `varying` get parameters first, and in that order.
    fn merge_contents(&mut self, block: Block, inputs: &[(Block, Value)], varying: &[Access]) -> Status {
        let all: Vec<Rc<Contents>> =
            inputs.iter().filter_map(|&(from, name)| self.paths[from].heap.contents(name).cloned()).collect();
        if varying.is_empty() && all.iter().all(|contents| Rc::ptr_eq(contents, &all[0])) {
            return Status::Virtual(all[0].clone());
        }
        let mut merged = Contents { fields: Vec::new(), locks: all[0].locks.clone() };
        let stored = all.iter().flat_map(|contents| &contents.fields).map(|field| (field.0, false));
        for (access, varies) in varying.iter().map(|&access| (access, true)).chain(stored) {
            if merged.get(access.offset).is_none() {
                let zero = self.objects.function.zero(access.basic_type.into());
                let values: Inputs =
                    inputs.iter().map(|&(from, name)| (from, self.field(from, name, access).unwrap_or(zero))).collect();
                let is_same = !varies && values.iter().all(|value| value.1 == values[0].1);
                merged.set(access, if is_same { values[0].1 } else { self.merge_values(block, &values, varies) });
            }
        }
        Status::Virtual(Rc::new(merged))
    }

    /// None of the values is a virtual object.
    fn merge_values(&mut self, block: Block, inputs: &[(Block, Value)], varies: bool) -> Value {
        let values: SmallVec<[Value; 4]> =
            inputs.iter().map(|&(from, value)| self.paths[from].heap.real(value)).collect();
        if !varies && values.iter().all(|&value| value == values[0]) {
            return values[0];
        }
        let function = &mut *self.objects.function;
        inputs.iter().zip(&values).for_each(|(input, &value)| function.push_jump_argument(input.0, value));
        let exact = self
            .objects
            .by_name
            .get(&inputs[0].1)
            .filter(|_| !varies && inputs.iter().all(|input| input.1 == inputs[0].1));
        let stamp = exact.map_or(Stamp::Any, |object| ObjectStamp::exactly(object.class).into());
        function.add_param(block, function[values[0]].ty, stamp)
    }

    fn materialize_at_end(&mut self, name: Value, block: Block) -> Value {
        let jump = self.objects.function[block].insts.pop();
        let real = self.objects.materialize(name, &mut self.paths[block], block);
        self.objects.function[block].insts.extend(jump);
        real
    }

    fn pass_real(&mut self, from: Block, index: usize, value: Value) {
        let (real, jump) = (self.materialize_at_end(value, from), self.objects.function.terminator(from));
        self.objects.function[jump].args[index] = real;
    }

    /// Completes the arguments of a back edge, and vetoes the hopes that it disappoints.
    pub fn close_loop(&mut self, latch: Block, header: Block) {
        let assumptions = self.assumptions.remove(&header).expect("the header has been walked");
        let function = &*self.objects.function;
        let arguments: Vec<Value> = function[function.terminator(latch)].args.to_vec();
        let params = function[header].params[..arguments.len()].to_vec();
        for (index, &param) in params.iter().enumerate() {
            if assumptions.heap.get(param).is_none() {
                self.pass_real(latch, index, arguments[index]);
            }
        }
        for &(owner, access) in &assumptions.carried {
            let name = owner.map_or_else(|name| name, |index| arguments[index]);
            let value =
                self.field(latch, name, access).unwrap_or_else(|| self.objects.function.zero(access.basic_type.into()));
            let real = self.materialize_at_end(value, latch);
            self.objects.function.push_jump_argument(latch, real);
        }
        let heap = &self.paths[latch].heap;
        for &name in &assumptions.outer {
            let Some(before) = assumptions.heap.contents(name) else { continue };
            let is_kept = |&(access, value): &(Access, Value)| {
                before.get(access.offset).is_some_and(|field| field.1 == value)
                    || assumptions
                        .carried
                        .iter()
                        .any(|carried| carried.0 == Err(name) && carried.1.offset == access.offset)
            };
            if !heap.contents(name).is_some_and(|after| after.locks == before.locks && after.fields.iter().all(is_kept))
            {
                self.objects.new_vetoes.push(Veto::InLoop(name, header));
            }
        }
        for (index, &param) in params.iter().enumerate().filter(|(_, param)| assumptions.heap.get(**param).is_some()) {
            let name = arguments[index];
            let shape = |name: Value| {
                self.objects.by_name.get(&name).map(|object| (object.class, object.length, object.cache.clone()))
            };
            let fits = heap.contents(name).is_some() && shape(name) == shape(param);
            if !(fits && self.is_sole_reference(latch, index, name, &assumptions.outer)) {
                self.objects.new_vetoes.push(Veto::Always(param));
            }
        }
        self.assumptions.insert(header, assumptions);
    }
}

/// A value on each edge.
type Inputs = SmallVec<[(Block, Value); 4]>;

fn all_fields(object: &Object) -> Vec<Access> {
    let class = object.class;
    if class.is_array() {
        let element = Access::element(if class.element_type == BasicType::Boolean {
            BasicType::Byte
        } else {
            class.element_type
        });
        let at = |index: u32| Access { offset: element.offset + (index << element.scale) as i32, scale: 0, ..element };
        return (0..object.length).map(at).collect();
    }
    let fields = class.lineage().flat_map(|class| class.fields.pointers()).filter(|field| !field.is_static());
    fields.map(|field| Access { order: craton_ir::Order::Plain, ..Access::field(field) }).collect()
}
