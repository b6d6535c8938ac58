//! Checks that a function is well formed:
//!
//! - each block ends with its only terminator, which has the right number of successors and arguments;
//! - there is no critical edge, and the graph is reducible;
//! - each value is in the block that it names, and is available wherever an instruction or a state uses it;
//! - operands have the right types, and an instruction has a state exactly if it needs one;
//! - no end of vector code, call or safepoint lies on every path from a vector to its use;
//! - a state describes each virtual object that it names.

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;
use craton_abi::calls::RuntimeCall;
use smallvec::SmallVec;

use crate::{Block, Cfg, Cond, Condition, Function, Inst, Op, State, Type, Value, VectorOp};

macro_rules! require {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}

type Outcome = Result<(), String>;

struct Verifier<'f> {
    function: &'f Function,
    cfg: Cfg,
    /// Zero for a parameter, and one more than its index for an instruction.
    positions: SecondaryMap<Value, Option<u32>>,
    /// The positions of the instructions that no vector survives.
    vector_ends: SecondaryMap<Block, SmallVec<[u32; 4]>>,
    /// For a state without virtual objects: a block by whose current place all its values are available.
    available_states: RefCell<SecondaryMap<State, Option<Block>>>,
}

/// The first fault that it finds.
pub fn verify(function: &Function) -> Outcome {
    let (positions, available_states) = (function.value_table(None), RefCell::default());
    let mut verifier =
        Verifier { function, cfg: Cfg::new(function), positions, vector_ends: SecondaryMap::new(), available_states };
    for &block in &verifier.cfg.order {
        let params = function[block].params.iter().map(|&param| (0, param));
        for (position, value) in params.chain((1..).zip(function[block].insts.iter().copied())) {
            require!(function[value].block == block, "{value} is in {block} but names {}", function[value].block);
            require!((function[value].op == Op::Param) == (position == 0), "{value} is misplaced");
            require!(verifier.positions[value].replace(position).is_none(), "{value} appears twice");
            if matches!(function[value].op, Op::Vector(VectorOp::End)) || function[value].op.is_safepoint() {
                verifier.vector_ends[block].push(position);
            }
        }
    }
    for &block in &verifier.cfg.order {
        verifier.edges(block).map_err(|fault| format!("{block}: {fault}"))?;
        for &value in &function[block].insts {
            verifier.inst(value).map_err(|fault| format!("{value} in {block}: {fault}"))?;
        }
    }
    Ok(())
}

impl Verifier<'_> {
    fn edges(&self, block: Block) -> Outcome {
        let (function, cfg) = (self.function, &self.cfg);
        let (&last, others) = function[block].insts.split_last().ok_or("it is empty")?;
        require!(!others.iter().any(|&value| function[value].op.is_terminator()), "a terminator is not last");
        let count = function[block].successors.len();
        let is_right = match function[last].op {
            Op::Jump => count == 1,
            Op::Branch(_) | Op::Call(_) | Op::Runtime(_) => count == 2,
            Op::Switch(table) => {
                count > 0 && function.switch_tables[table].iter().all(|case| (case.1 as usize) < count)
            }
            op => op.is_terminator() && count == 0,
        };
        require!(is_right, "{last} cannot end it with {count} successors");
        for target in function.successors(block) {
            require!(target != Block::ENTRY, "it leads to the entry");
            require!(!cfg.is_back_edge(block, target) || cfg.dominates(target, block), "{target} is irreducible");
            let ty = |&value: &Value| function[value].ty;
            if function[last].op == Op::Jump {
                require!(
                    function[last].args.iter().map(ty).eq(function[target].params.iter().map(ty)),
                    "arguments do not fit {target}"
                );
            } else {
                require!(function[target].params.is_empty() && cfg.predecessors(target) == [block], "critical edge");
            }
        }
        Ok(())
    }

    fn inst(&self, value: Value) -> Outcome {
        let inst = &self.function[value];
        require!(!matches!(inst.op, Op::Const(_) | Op::Virtual | Op::Replaced), "it belongs in no block");
        inst.inputs().try_for_each(|input| self.available(input, value))?;
        require!(inst.after.is_none_or(|token| self.function[token].ty == Type::Token), "its token is none");
        require!(self.is_well_typed(inst), "the types of its operands are wrong");
        let needs_state = inst.op.is_safepoint() || inst.op.has_restart_state() || matches!(inst.op, Op::Deoptimize(_));
        let is_exempt = inst.op == Op::Runtime(RuntimeCall::Rethrow);
        require!(is_exempt || inst.state.is_some() == needs_state, "it has a state, or lacks one");
        inst.state.map_or(Ok(()), |state| self.state(state, value))
    }

    fn state(&self, state: State, user: Value) -> Outcome {
        let function = self.function;
        require!(!function[user].op.has_restart_state() || !function[state].in_call, "{state} is in a call");
        self.scope(state, state, user).map(drop)
    }

    /// Checks `scope`, which is `state` or one of its callers, and the callers of that. Gives whether they name no
    /// virtual object.
    fn scope(&self, scope: State, state: State, user: Value) -> Result<bool, String> {
        let (function, block) = (self.function, self.function[user].block);
        if self.available_states.borrow()[scope].is_some_and(|earlier| self.cfg.dominates(earlier, block)) {
            return Ok(true);
        }
        let mut is_plain = function[scope].caller.map_or(Ok(true), |caller| self.scope(caller, state, user))?;
        is_plain &= function[scope].objects.is_empty();
        let count = if scope == state { usize::MAX } else { function[scope].values.len() };
        for value in function[scope].own_values().take(count) {
            if matches!(function[value].op, Op::Virtual) {
                is_plain = false;
                require!(
                    function[state].objects.iter().any(|object| object.identity == value),
                    "{state} lacks {value}"
                );
            } else {
                require!(function[value].ty.kind().is_some(), "{state} cannot hold {value}");
                self.available(value, user)?;
            }
        }
        self.available_states.borrow_mut()[scope] = is_plain.then_some(block);
        Ok(is_plain)
    }

    fn available(&self, value: Value, user: Value) -> Outcome {
        let function = self.function;
        let (definition, block) = (function[value].block, function[user].block);
        let is_available = match self.positions[value] {
            None => function.as_constant(value).is_some(),
            Some(_) if definition == block => self.positions[value] < self.positions[user],
            Some(_) if value == function.terminator(definition) => {
                function.successors(definition).next().is_some_and(|normal| self.cfg.dominates(normal, block))
            }
            Some(_) => self.cfg.dominates(definition, block),
        };
        require!(is_available, "{value} ({:?}) is not available", function[value].op);
        require!(
            function[value].ty.lanes().is_none() || !self.is_spoiled(value, user),
            "the vector {value} is spoiled"
        );
        Ok(())
    }

    /// For a vector that is available. Whatever leaves vector code clears or loses the upper lanes.
    fn is_spoiled(&self, vector: Value, user: Value) -> bool {
        let function = self.function;
        let (definition, last) = (function[vector].block, function[user].block);
        let above = |&block: &Block| self.cfg.dominator(block).filter(|_| block != definition);
        let position = |value: Value| self.positions[value].unwrap_or_default();
        std::iter::successors(Some(last), above).any(|block| {
            self.vector_ends[block]
                .iter()
                .any(|&end| (block != definition || end > position(vector)) && (block != last || end < position(user)))
        })
    }

    fn is_well_typed(&self, inst: &Inst) -> bool {
        let types: SmallVec<[Type; 8]> = inst.args.iter().map(|&value| self.function[value].ty).collect();
        let has_address = || {
            let is_base = |ty: Type| ty.is_integer() || matches!(ty, Type::Reference | Type::Wide);
            is_base(types[0]) && inst.index().is_none_or(|index| self.function[index].ty.is_integer())
        };
        match (inst.op, &types[..]) {
            (_, types) if types.iter().any(|ty| matches!(ty, Type::Token | Type::Void)) => false,
            (Op::Select(_), &[a @ Type::Vector(_), b, x, y]) => {
                a == b
                    && x == inst.ty
                    && y == x
                    && a.lanes().map(|lanes| lanes.count) == x.lanes().map(|lanes| lanes.count)
            }
            (Op::Load(_), [_, _]) if inst.ty.lanes().is_some() => has_address(),
            (Op::Store(_), [_, _, Type::Vector(_)]) => has_address(),
            (Op::Binary(op), &[a, b]) => {
                let is_by_lane = a == b && a.lanes().is_some();
                a == inst.ty && (is_by_lane || b == if op.is_shift() { Type::Int } else { a })
            }
            (Op::Compare(_), &[a, b]) => a == b,
            (Op::Select(cond), &[_, _, x, y]) => {
                x == inst.ty && y == x && cond.is_comparison() && self.fits(inst.condition())
            }
            (Op::Test(_) | Op::Guard(..) | Op::Branch(_), [_, _]) => self.fits(inst.condition()),
            (Op::Load(access), [_] | [_, _]) => has_address() && inst.ty == access.basic_type.into(),
            (Op::Store(access), &[_, stored] | &[_, _, stored]) => has_address() && stored == access.basic_type.into(),
            (Op::StoreIf(_, access), &[_, .., stored]) => {
                has_address() && stored == access.basic_type.into() && self.fits(inst.store_condition())
            }
            (Op::Refine | Op::ClassOf | Op::ArrayLength | Op::Widen | Op::Lock | Op::Unlock, types) => {
                types == [Type::Reference]
            }
            (Op::New | Op::Switch(_), types) => types == [Type::Int],
            (Op::NewArray(_), types) => types == [Type::Int; 2],
            (Op::Unary(_), types) => types.len() == 1,
            (Op::Binary(_) | Op::Compare(_) | Op::Load(_) | Op::Store(_), _) => false,
            (Op::Select(_) | Op::Test(_) | Op::Guard(..) | Op::Branch(_), _) => false,
            _ => true,
        }
    }

    fn fits(&self, condition: Option<Condition>) -> bool {
        let Some(Condition { cond, a, b }) = condition else { return false };
        let (a, b) = (self.function[a].ty, self.function[b].ty);
        match if cond.is_positive() { cond } else { cond.negated() } {
            Cond::Instance | Cond::Castable => (a, b) == (Type::Reference, Type::Int),
            Cond::FloatEq | Cond::FloatLt | Cond::FloatLe => a == b && a.is_float(),
            Cond::Eq => a == b && !a.is_float(),
            _ => a == b && a.is_integer(),
        }
    }
}
