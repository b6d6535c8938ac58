//! Replaces calls of trivial methods with their bodies.
//!
//! Invariant: such a body cannot throw or reach a safepoint once the receiver is checked, so it needs no frame.

use craton_abi::code::Fact;
use craton_bytecode::{Constant, Instruction, InvokeKind, instructions};
use craton_layout::{BasicType, Dispatch, Kind, Method, MethodFlags, Ptr, Resolved, Use};
use smallvec::SmallVec;

use super::tier::entry_of;
use super::{Baseline, Compiler};
use crate::emitter::{Entry, Operand, Tier, Value};
use crate::templates::checks::{load_profiled_class, non_null};
use crate::templates::fields::{get_resolved, put_resolved};

/// No trivial method has more bytes of code.
const MAX_BYTES: usize = 6;

#[derive(Clone, Copy)]
enum Body {
    Empty,
    Constant(Constant),
    Getter(Entry, BasicType),
    Setter(Entry, BasicType),
}

fn field_entry(method: &Method, index: u16, usage: Use) -> Option<(Entry, BasicType)> {
    let entry = entry_of(method, index, usage);
    Some((entry, entry.known?.field()?.basic_type))
}

/// Adds the methods that the body stands for to `inlined`.
fn trivial_body(method: Ptr<Method>, inlined: &mut SmallVec<[Ptr<Method>; 4]>) -> Option<Body> {
    use Instruction::{Const, GetField, Invoke, Load, PutField, Return};
    // An intrinsic may do more than its bytecode says, as `Reference.get` does.
    let is_intrinsic = method.flags.contains(MethodFlags::INTRINSIC_CANDIDATE) && !method.is_initializer();
    let must_be_called = is_intrinsic || method.is_synchronized() || method.flags.contains(MethodFlags::DONT_INLINE);
    if method.code.len() > MAX_BYTES || must_be_called || inlined.contains(&method) {
        return None;
    }
    inlined.push(method);
    let code: SmallVec<[_; MAX_BYTES]> =
        instructions(&method.code).map(|at| Some(at.ok()?.instruction)).collect::<Option<_>>()?;
    let slots = if method.is_static() { None } else { Some(usize::from(method.argument_slots)) };
    match (&code[..], slots) {
        ([Return(None)], _) => Some(Body::Empty),
        (&[Const(constant), Return(Some(kind))], _) => {
            let needs_narrowing = kind == Kind::Int && method.result != BasicType::Int;
            (!needs_narrowing || matches!(constant, Constant::Int(0 | 1))).then_some(Body::Constant(constant))
        }
        (&[Load(_, 0), GetField(index), Return(Some(_))], Some(1)) => {
            let (entry, field_type) = field_entry(&method, index, Use::GET_FIELD)?;
            (field_type == method.result).then_some(Body::Getter(entry, field_type))
        }
        (&[Load(_, 0), Load(kind, 1), PutField(index), Return(None)], Some(slots)) if slots == 1 + kind.slots() => {
            field_entry(&method, index, Use::PUT_FIELD).map(|(entry, field_type)| Body::Setter(entry, field_type))
        }
        (&[Load(_, 0), Invoke(InvokeKind::Special, index), Return(None)], Some(_)) => {
            let callee = entry_of(&method, index, Use::INVOKE_SPECIAL).known?.special_method()?;
            trivial_body(callee, inlined).filter(|body| matches!(body, Body::Empty))
        }
        _ => None,
    }
}

fn only_callee(kind: InvokeKind, known: &Resolved) -> Option<Ptr<Method>> {
    match kind {
        InvokeKind::Special => known.special_method(),
        InvokeKind::Static => known.method(),
        InvokeKind::Virtual if known.dispatch() == Dispatch::Direct => known.method(),
        _ => None,
    }
}

pub fn try_inline(e: &mut Compiler, kind: InvokeKind, entry: Entry) -> Option<()> {
    let callee = only_callee(kind, entry.known?)?;
    let mut inlined = SmallVec::new();
    let body = trivial_body(callee, &mut inlined)?;
    inlined.into_iter().for_each(|method| e.tier.rely_on(Fact::Inlined(method)));

    let first = e.stack.len() - usize::from(callee.argument_slots);
    let cells = Baseline::cells(e);
    if kind == InvokeKind::Static {
        e.tier.rely_on(Fact::Initialized(callee.class));
    } else if callee.is_initializer() {
        e.stack[first].non_null = true;
    } else {
        let receiver = non_null(e, e.stack[first]);
        e.stack[first] = Operand { value: Value::General(receiver), non_null: true };
        if kind == InvokeKind::Virtual && cells.is_some() {
            load_profiled_class(e, receiver);
        }
    }
    if let Some(executions) = cells.filter(|_| kind != InvokeKind::Virtual) {
        e.a.increment(executions);
    }
    match body {
        Body::Empty => e.stack.truncate(first),
        Body::Constant(constant) => {
            e.stack.truncate(first);
            e.push(constant.kind(), Value::of_constant(constant));
        }
        Body::Getter(entry, field_type) => get_resolved(e, entry, field_type),
        Body::Setter(entry, field_type) => put_resolved(e, entry, field_type),
    }
    Some(())
}
