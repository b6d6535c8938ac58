//! Reads the variables and locks of running methods, for dumps and `LiveStackFrame`.
//!
//! Invariant: a view is used only while its frame stays as it is: the thread is stopped, or is in a call from it.

use craton_abi::code::{Scope, Slot};
use craton_abi::{PoolKinds, frame, method_code};
use craton_bytecode::{Analysis, Instruction, Instructions, SlotKind};
use craton_layout::{Bci, Kind, Method};

use super::frames::{Frame, FrameKind, invoked_entry};
use crate::continuation::is_entry;
use crate::{Activation, Handle, Thread, Value};

/// An activation, with the place of its values.
#[derive(Clone, Copy)]
pub struct FrameView {
    pub activation: Activation,
    /// `None` while it is frozen in a continuation.
    frame: Option<Frame>,
    /// Present in optimized code.
    scope: Option<&'static Scope>,
}

/// One value for each slot. It is `Void` for the second slot of a value, and for one that is unassigned, frozen,
/// or removed by the compiler.
#[derive(Default)]
pub struct Variables {
    pub locals: Vec<Value>,
    pub operands: Vec<Value>,
}

impl FrameView {
    pub fn is_frozen(&self) -> bool {
        self.frame.is_none()
    }

    pub fn is_interpreted(&self) -> bool {
        matches!(self.frame, Some(Frame { kind: FrameKind::Standard { baseline: None, .. }, .. }))
    }
}

pub(crate) fn views_of(frames: impl Iterator<Item = Frame>) -> impl Iterator<Item = FrameView> {
    let of_frame = |frame: Frame| {
        let mut scopes = if let FrameKind::Optimized(code) = frame.kind { Some(code.scopes()) } else { None };
        frame.activations().map(move |activation| {
            let scope = scopes.as_mut().and_then(Iterator::next);
            FrameView { activation, frame: Some(frame), scope }
        })
    };
    frames.flat_map(of_frame).filter(|view| !view.activation.method.is_abstract())
}

/// A view of each activation, whether or not it is among those on the stack.
fn aligned(
    activations: impl Iterator<Item = Activation>,
    on_stack: impl Iterator<Item = FrameView>,
) -> impl Iterator<Item = FrameView> {
    let mut on_stack = on_stack.peekable();
    activations.map(move |activation| {
        let view = on_stack.next_if(|view| view.activation.method == activation.method);
        view.unwrap_or(FrameView { activation, frame: None, scope: None })
    })
}

impl Thread {
    /// Those of [`Thread::activations`].
    pub fn views(&self) -> impl Iterator<Item = FrameView> {
        aligned(self.activations(), views_of(self.frames()))
    }

    /// Those of [`Thread::carrier_activations`].
    pub fn carrier_views(&self) -> impl Iterator<Item = FrameView> {
        let is_carried = |view: &FrameView| self.carries_virtual_thread() && !is_entry(&view.activation.method);
        aligned(self.carrier_activations(), views_of(self.frames()).skip_while(is_carried))
    }

    pub fn variables(&self, view: &FrameView) -> Variables {
        let Activation { method, bci } = view.activation;
        let pool = PoolKinds(method.version.pool);
        let analysis = (!method.code.is_empty()).then(|| Analysis::new(&method_code(&method), &pool).ok()).flatten();
        let Some(kinds) = analysis.and_then(|analysis| analysis.frame_at(bci)) else { return Variables::default() };
        let call = invoked_entry(&method, bci).filter(|_| view.frame.is_none_or(|frame| frame.registers.is_none()));
        let passed = call.map_or(0, |entry| entry.argument_slots.load(std::sync::atomic::Ordering::Relaxed).into());
        let depth = view.scope.map_or(kinds.stack().len().saturating_sub(passed), |scope| scope.stack_depth.into());
        let read = |kinds: &[SlotKind], slot: fn(u16) -> Slot| {
            let value = |(index, kind): (u16, &SlotKind)| match *kind {
                SlotKind::Value(kind) => self.value_in(view, slot(index), kind).unwrap_or(Value::Void),
                _ => Value::Void,
            };
            (0..).zip(kinds).map(value).collect::<Vec<_>>()
        };
        let operands = &kinds.stack()[..depth.min(kinds.stack().len())];
        Variables { locals: read(kinds.locals(), Slot::Local), operands: read(operands, Slot::Operand) }
    }

    /// The objects that the method has locked, the latest first.
    pub fn locks_of(&self, view: &FrameView) -> Vec<Handle> {
        let Activation { method, bci } = view.activation;
        let own = (method.is_synchronized() && !method.code.is_empty()).then_some(Slot::MethodLock);
        let slots = lock_variables(&method, bci).into_iter().map(Slot::Local).chain(own);
        slots.filter_map(|slot| self.value_in(view, slot, Kind::Reference)?.handle()).collect()
    }

    fn value_in(&self, view: &FrameView, slot: Slot, kind: Kind) -> Option<Value> {
        let place = view.frame?;
        let bits = match (place.kind, view.scope, slot) {
            (FrameKind::Optimized(code), Some(scope), _) => self.recorded_value(&place, code, scope, slot)?.bits(),
            // SAFETY: a synchronized method has this field in its frame.
            (_, _, Slot::MethodLock) => unsafe { *place.slot::<u32>(frame::LOCK) }.into(),
            // SAFETY: the slot is inside the frame.
            (_, _, Slot::Local(index)) => unsafe { *place.slot(frame::local(index.into())) },
            // SAFETY: the slot is inside the frame.
            (_, _, Slot::Operand(index)) => unsafe {
                *place.slot(frame::operand(view.activation.method.max_locals, index.into()))
            },
            (_, _, Slot::ElidedLock) => return None,
        };
        Some(self.value_of_kind(kind, bits))
    }
}

/// Frames do not record their locks. But compilers guard each `synchronized` block with a handler that unlocks a local
/// variable, and the verifier has seen to it that the variable holds a reference wherever the handler applies.
fn lock_variables(method: &Method, bci: Bci) -> Vec<u16> {
    let unlocked = |start: Bci| {
        let code = Instructions::new(&method.code, start, method.code.len() as Bci);
        let first: Vec<_> = code.map_while(Result::ok).map(|at| at.instruction).take(3).collect();
        match first[..] {
            [Instruction::Load(_, local), Instruction::MonitorExit, ..] => Some(local),
            [Instruction::Store(_, other), Instruction::Load(_, local), Instruction::MonitorExit] if other != local => {
                Some(local)
            }
            _ => None,
        }
    };
    let guards = method.handlers.iter().filter(|handler| handler.catch_type == 0 && handler.covers(bci));
    let mut locals: Vec<_> = guards.filter_map(|handler| unlocked(handler.handler.into())).collect();
    locals.dedup();
    locals
}
