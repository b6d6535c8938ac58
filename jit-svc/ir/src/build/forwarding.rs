//! Finds the last write that a load may see. Writes form a tree, in which a merge or a loop stands for all the writes
//! on the paths that it joins.
//!
//! Invariant: two loads of one place that have the same last write give the same value, if one dominates the other.

use super::Builder;
use crate::{Access, Alias, AliasSet, Block, Inst, Op, Order, Value, Writes};

/// An index into the tree; a parent's is lower.
pub type Version = u32;

/// A search looks at this many writes at most.
const SEARCH_LIMIT: usize = 96;
/// The same for a field of a new object, where it is sure to end with a value unless something is in its way.
const FRESH_SEARCH_LIMIT: usize = 400;

#[derive(Clone, Copy)]
struct Write {
    previous: Version,
    aliases: AliasSet,
    /// A store or an allocation.
    inst: Option<Value>,
}

pub struct Memory(Vec<Write>);

impl Memory {
    pub fn new() -> Memory {
        Memory(vec![Write { previous: 0, aliases: AliasSet::EMPTY, inst: None }])
    }

    /// The last write that both have seen, and all that came after it.
    pub fn merge(&self, mut a: Version, mut b: Version) -> (Version, AliasSet) {
        let mut writes = AliasSet::EMPTY;
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            writes = writes.union(self.0[*later as usize].aliases);
            *later = self.0[*later as usize].previous;
        }
        (a, writes)
    }
}

#[derive(PartialEq)]
enum Overlap {
    None,
    Same,
    Unknown,
}

impl Builder<'_> {
    fn push_write(&mut self, aliases: AliasSet, inst: Option<Value>) {
        let scope = &mut self.scopes[self.block];
        self.memory.0.push(Write { previous: scope.memory, aliases, inst });
        scope.memory = self.memory.0.len() as Version - 1;
    }

    /// When rebuilding, at the start of a loop: what it writes.
    pub fn assume_writes(&mut self, aliases: AliasSet) {
        if aliases != AliasSet::EMPTY {
            self.push_write(aliases, None);
        }
    }

    pub(super) fn record_write(&mut self, value: Value) {
        match self[value].op {
            Op::LoopHead(_) if !self.is_rebuilding => self.assume_writes(Writes::Everything.into()),
            Op::New | Op::NewArray(_) => self.push_write(AliasSet::EMPTY, Some(value)),
            op @ Op::Store(access) if access.order != Order::Volatile && !self.is_vector_inst(&self[value]) => {
                self.push_write(op.writes().into(), Some(value))
            }
            op => self.assume_writes(op.writes().into()),
        }
    }

    /// The value of a load, or else its last write, unless it must not be merged with another.
    pub(super) fn forward(&mut self, load: &Inst) -> Result<Value, Option<Version>> {
        let Op::Load(access) = load.op else { return Err(None) };
        if access.order != Order::Plain || access.barriers.log {
            return Err(None);
        }
        let (version, value) = self.last_write(access, load);
        value.map(|value| self.truncate(value, access.basic_type)).ok_or(Some(version))
    }

    /// Drops a store of zero to a fresh object.
    pub(super) fn fold_store(&mut self, store: &Inst) -> Option<Value> {
        let Op::Store(access) = store.op else { return None };
        let stored = *store.args.last()?;
        let is_zero = self.is_null(stored) || self.as_constant(stored)?.bits() == Some(0);
        let is_fresh = self[self.origin(store.args[0])].op.is_allocation();
        let is_candidate = is_zero && is_fresh && access.order == Order::Plain;
        (is_candidate && self.last_write(Access { is_final: false, ..access }, store).1 == Some(stored))
            .then(|| self.null())
    }

    /// The last write that may have changed the place of `inst`, and the value there if it is known.
    fn last_write(&mut self, access: Access, inst: &Inst) -> (Version, Option<Value>) {
        let base = self.origin(inst.args[0]);
        let mut version = self.scopes[self.block].memory;
        let mut skipped = AliasSet::EMPTY;
        for _ in 0..if self[base].op == Op::New { FRESH_SEARCH_LIMIT } else { SEARCH_LIMIT } {
            let write = self.memory.0[version as usize];
            if write.inst == Some(base) {
                // A constructor that was called has set the final fields.
                let is_zero = access.alias != Alias::Any && !skipped.affects(Access { is_final: false, ..access });
                return (version, is_zero.then(|| self.zero(access.basic_type.into())));
            }
            if write.aliases.affects(access) {
                let Some(store) = write.inst else { break };
                match self.overlap(&self[store], access, inst) {
                    Overlap::None => {}
                    Overlap::Same => return (version, self[store].args.last().copied()),
                    Overlap::Unknown => break,
                }
            } else if version == 0 {
                break;
            } else {
                skipped = skipped.union(write.aliases);
            }
            version = write.previous;
        }
        (version, None)
    }

    fn overlap(&self, store: &Inst, access: Access, other: &Inst) -> Overlap {
        let Op::Store(written) = store.op else { return Overlap::Unknown };
        let bases = [store, other].map(|inst| self.origin(inst.args[0]));
        let is_fresh = |base: Value| self[base].op.is_allocation();
        let is_older =
            |base: Value| matches!(self[base].op, Op::Const(_) | Op::Param) && self[base].block == Block::ENTRY;
        let are_distinct = bases[0] != bases[1]
            && bases.into_iter().any(is_fresh)
            && bases.into_iter().all(|base| is_fresh(base) || is_older(base));
        if !written.alias.overlaps(access.alias) || are_distinct && written.alias == access.alias {
            return Overlap::None;
        }
        // Objects do not overlap, so within the heap different offsets are different places, whatever the bases.
        let is_in_objects =
            written.alias == access.alias && matches!(access.alias, Alias::Field(_) | Alias::Element(_));
        let ((written_index, written_start), (index, start)) =
            (self.place_of(written, store), self.place_of(access, other));
        if written_index != index || bases[0] != bases[1] && !is_in_objects {
            Overlap::Unknown
        } else if written_start + written.bytes() <= start || start + access.bytes() <= written_start {
            Overlap::None
        } else if bases[0] == bases[1] && written_start == start && written.basic_type == access.basic_type {
            Overlap::Same
        } else {
            Overlap::Unknown
        }
    }

    /// The variable part of an access's offset with its scale, and the constant part.
    fn place_of(&self, access: Access, inst: &Inst) -> (Option<(Value, u8)>, i64) {
        let (variable, constant) = inst.index().map_or((None, 0), |index| self.split_constant(index));
        match i32::try_from(constant) {
            Ok(_) => {
                (variable.map(|value| (value, access.scale)), i64::from(access.offset) + (constant << access.scale))
            }
            Err(_) => (inst.index().map(|value| (value, access.scale)), access.offset.into()),
        }
    }
}
