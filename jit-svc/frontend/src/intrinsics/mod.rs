//! Methods of the JDK that are expanded into IR instead of being called or inlined.
//!
//! Invariant: an expansion does what the method does. It guards against the cases that it leaves out, and once such a
//! guard has failed the site uses the method itself.

mod arrays;
mod math;
mod objects;
mod raw_memory;
mod runtime;
mod strings;

use craton_abi::calls::Leaf;
use craton_abi::code::Fact;
use craton_ir::{Cond, Inst, Op, Value};
use craton_layout::profile::Trap;
use craton_layout::{LoaderKind, Method, MethodFlags, Ptr};
use rustc_hash::FxHashMap;

use crate::calls::Call;
use crate::checks::Token;
use crate::parser::{Dead, Flow, Parser};

/// Why an expansion has not simply given its result.
pub enum Unfinished {
    /// The method has to do the work, from the current block.
    Declined,
    Dead,
}

impl From<Dead> for Unfinished {
    fn from(Dead: Dead) -> Unfinished {
        Unfinished::Dead
    }
}

pub type Expansion<T = Option<Value>> = Result<T, Unfinished>;

pub struct Invocation<'c> {
    pub method: Ptr<Method>,
    pub call: &'c Call,
}

impl Invocation<'_> {
    fn arguments<const N: usize>(&self) -> [Value; N] {
        std::array::from_fn(|index| self.call.arguments[index])
    }
}

type Expand = fn(&mut Parser<'_, '_>, &Invocation<'_>) -> Expansion;

/// The classes, the name, the start of the descriptor, and the expansion.
type Row = (&'static [&'static str], &'static str, &'static str, Expand);

const TABLES: &[&[Row]] = &[arrays::ROWS, math::ROWS, objects::ROWS, raw_memory::ROWS, runtime::ROWS, strings::ROWS];

#[derive(Clone, Copy, Default)]
struct Known {
    expand: Option<Expand>,
    has_leaf_entry: bool,
}

#[derive(Default)]
pub struct Intrinsics(FxHashMap<Ptr<Method>, Known>);

impl Intrinsics {
    pub fn find(&mut self, method: Ptr<Method>) -> Option<Expand> {
        self.known(method).expand
    }

    /// Whether a call of the method tries a leaf, which inlining would lose.
    pub fn has_leaf_entry(&mut self, method: Ptr<Method>) -> bool {
        self.known(method).has_leaf_entry
    }

    fn known(&mut self, method: Ptr<Method>) -> Known {
        if method.class.loader.kind != LoaderKind::Boot {
            return Known::default();
        }
        *self.0.entry(method).or_insert_with(|| {
            let matches = |&&(classes, name, descriptor, _): &&Row| {
                method.name == name
                    && classes.iter().any(|class| method.class.name == *class)
                    && method.descriptor.starts_with(descriptor.as_bytes())
            };
            let listed = TABLES.iter().copied().flatten().find(matches).map(|row| row.3);
            let replaced = || Leaf::replacing(&method).map(|_| call_leaf as Expand);
            let expand = listed.or_else(|| raw_memory::find(&method)).or_else(replaced);
            Known { expand, has_leaf_entry: Leaf::attempting(&method).is_some() }
        })
    }
}

fn call_leaf(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let (leaf, call) = (Leaf::replacing(&invocation.method).ok_or(Unfinished::Declined)?, invocation.call);
    let result = parser.ir.emit(Inst::new(Op::Leaf(leaf), call.ty, &call.arguments));
    Ok(call.ty.kind().map(|_| result))
}

fn decline_unless(condition: bool) -> Expansion<()> {
    if condition { Ok(()) } else { Err(Unfinished::Declined) }
}

impl Parser<'_, '_> {
    /// Goes on if the method is still to be called.
    pub fn expand_intrinsic(&mut self, method: Ptr<Method>, call: &Call) -> Flow {
        let Some(expand) = self.frontend.intrinsics.find(method) else { return Ok(()) };
        // As in HotSpot, only what the JDK has marked stays an intrinsic whatever an agent makes of its bytecode.
        if method.is_initializer() || !method.is_native() && !method.flags.contains(MethodFlags::INTRINSIC_CANDIDATE) {
            if method.version != method.class {
                return Ok(());
            }
            self.oracle.assume(Fact::Inlined(method));
        }
        let mut call = call.clone();
        call.arguments.iter_mut().for_each(|argument| *argument = self.ir.refined(*argument));
        let dead = match expand(self, &Invocation { method, call: &call }) {
            Ok(result) => self.complete_call(result),
            Err(Unfinished::Declined) => return Ok(()),
            Err(Unfinished::Dead) => Dead,
        };
        self.log_decision(method, Ok("intrinsic"), call.frequency);
        Err(dead)
    }

    /// What an expansion needs to be true. It must have had no effect so far.
    fn require(&mut self, cond: Cond, a: Value, b: Value) -> Expansion<Token> {
        match self.ir.decide(cond, a, b) {
            Some(holds) => decline_unless(holds)?,
            None => decline_unless(!self.has_trapped(Trap::Intrinsic))?,
        }
        Ok(self.guard(cond, a, b, Trap::Intrinsic)?)
    }

    fn require_object(&mut self, object: Value) -> Expansion<Value> {
        let null = self.ir.null();
        self.require(Cond::Ne, object, null)?;
        Ok(self.ir.refined(object))
    }

    fn require_not_negative(&mut self, value: Value) -> Expansion<Token> {
        let ty = self.ir[value].ty;
        let zero = self.ir.zero(ty);
        self.require(Cond::Ge, value, zero)
    }

    /// Where the condition holds, the call gives `result`.
    fn return_if(&mut self, cond: Cond, operands: [Value; 2], probability: f32, result: Option<Value>) -> Flow {
        self.branch_off(cond, operands, probability, |parser| parser.complete_call(result))
    }
}
