//! Replaces an optimized frame with the interpreter's frames for its scopes.
//!
//! Invariant: all values are read into handles, and all objects made, before the first frame is written.

use std::sync::atomic::Ordering;

use craton_abi::calls::{RuntimeCall, Stub};
use craton_abi::code::{Constant, Scope, Slot, SlotValue, Value as Recorded};
use craton_abi::frame;
use craton_abi::registers::RAX;
use craton_abi::thread::Resume;
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Bci};
use craton_options::LogTopics;
use rustc_hash::FxHashMap;

use super::entry::Outcome;
use super::frames::{Anchor, Frame, FrameKind, Optimized, invoked_entry};
use crate::code::table_entry;
use crate::{Handle, JavaResult, Thread, Value, to_stderr, vm};

const MAX_EXITS_OF_RETIRED_CODE: u32 = 64;

/// A scope with its values at hand.
struct Rebuilt {
    scope: &'static Scope,
    bci: Bci,
    stack_depth: u16,
    values: Vec<(Slot, Value)>,
}

/// Reads the values of one frame.
struct Reader<'a> {
    thread: &'a Thread,
    frame: &'a Frame,
    optimized: Optimized,
    materialized: FxHashMap<u16, Handle>,
}

fn values_of(optimized: Optimized, scope: &Scope) -> &'static [SlotValue] {
    &optimized.tables.values[scope.values.start as usize..scope.values.end as usize]
}

impl Reader<'_> {
    /// The collector keeps the frame up to date, so values can be read between allocations.
    fn read(&mut self, recorded: Recorded) -> JavaResult<Value> {
        let Reader { thread, frame, optimized, .. } = *self;
        // SAFETY: the save area stays on the stack during the call.
        let registers = || unsafe { &*frame.registers.expect("registers survive only runtime calls") };
        Ok(match recorded {
            Recorded::General(kind, number) => thread.value_of_kind(kind, registers().general[usize::from(number)]),
            Recorded::Float(kind, number) => thread.value_of_kind(kind, registers().float[usize::from(number)]),
            // SAFETY: the word is inside the frame.
            Recorded::Stack(kind, word) => thread.value_of_kind(kind, unsafe { *frame.slot(8 * u32::from(word)) }),
            Recorded::Small(value) => Value::Long(value.into()),
            Recorded::Constant(index) => match optimized.maps.constants[usize::from(index)] {
                Constant::Bits(bits) => Value::Long(bits as i64),
                Constant::Mirror(class) => Handle::mirror(class).into(),
                Constant::Object(id) => thread.object_with_id(id).into(),
            },
            Recorded::Virtual(index) => self.materialize(index)?.into(),
        })
    }

    fn materialize(&mut self, index: u16) -> JavaResult<Handle> {
        if let Some(&object) = self.materialized.get(&index) {
            return Ok(object);
        }
        let (thread, recipe) = (self.thread, &self.optimized.maps.virtual_objects[usize::from(index)]);
        let class = recipe.class;
        let mut object = if class.is_array() {
            thread.new_array(class, recipe.length as i32)
        } else {
            thread.allocate_instance(class)
        }?;
        self.materialized.insert(index, object);
        for &(offset, basic_type, recorded) in &recipe.fields {
            thread.set_value(object, offset as usize, basic_type, self.read(recorded)?);
        }
        if recipe.is_cached_box
            && let Some((basic_type, value)) = thread.unbox(object)
        {
            let value_of = || thread.box_value(basic_type, value);
            object = thread.with_stack_reserve(value_of).unwrap_or_else(value_of)?;
            self.materialized.insert(index, object);
        }
        Ok(object)
    }
}

impl Thread {
    pub(super) fn deoptimize(&self, anchor: &Anchor) -> JavaResult<Outcome> {
        let Some(frame @ Frame { kind: FrameKind::Optimized(optimized), .. }) = Frame::of_anchor(anchor) else {
            panic!("only optimized code deoptimizes");
        };
        let in_call = optimized.site.in_call;
        // SAFETY: the save area stays on the stack during the call.
        let registers = unsafe { (*anchor.frame).registers };
        let returned = registers.general[usize::from(RAX)];
        let innermost = optimized.scopes().next().expect("the site has a scope");
        let call = invoked_entry(&innermost.method, innermost.bci.into()).filter(|_| in_call);
        let is_reference = call.is_some_and(|entry| entry.result.load(Ordering::Relaxed) == BasicType::Reference as u8);
        let result = self.value_from_bits(if is_reference { BasicType::Reference } else { BasicType::Long }, returned);
        if anchor.call == RuntimeCall::Deoptimize {
            self.report_exit(optimized, optimized.site.trap);
        }
        let mut rebuilt = self.rebuild(&frame, optimized, 0)?;
        self.finish_entering(&mut rebuilt[0]);

        let stub = if in_call { Stub::InterpreterReturn } else { Stub::InterpreterResume };
        let mut resume = Resume { registers, ..self.write_frames(&frame, &rebuilt, stub) };
        resume.registers.general[usize::from(RAX)] = result.bits();
        self.block.resume.set(resume);
        Ok(Outcome::Resume)
    }

    /// Continues at a handler of the scope that is `left` scopes out from the innermost.
    pub(super) fn deoptimize_to_handler(
        &self,
        frame: &Frame,
        optimized: Optimized,
        left: usize,
        handler: Bci,
        exception: Handle,
    ) -> JavaResult<()> {
        self.report_exit(optimized, Some(Trap::Exception));
        let mut rebuilt = self.rebuild(frame, optimized, left)?;
        let catching = &mut rebuilt[0];
        catching.values.retain(|(slot, _)| !matches!(slot, Slot::Operand(_)));
        catching.values.push((Slot::Operand(0), exception.into()));
        (catching.bci, catching.stack_depth) = (handler, 1);
        self.block.resume.set(self.write_frames(frame, &rebuilt, Stub::InterpreterResume));
        Ok(())
    }

    /// The object whose lock the scope's synchronized method really holds.
    pub(super) fn held_method_lock(&self, frame: &Frame, optimized: Optimized, scope: &Scope) -> Option<Handle> {
        let values = values_of(optimized, scope);
        let lock = values.iter().find(|entry| entry.slot == Slot::MethodLock)?.value;
        if matches!(lock, Recorded::Virtual(_)) || values.contains(&SlotValue { slot: Slot::ElidedLock, value: lock }) {
            return None;
        }
        Reader { thread: self, frame, optimized, materialized: FxHashMap::default() }.read(lock).ok()?.handle()
    }

    /// `None` if the slot is dead, or holds an object that the code has not allocated.
    pub(super) fn recorded_value(
        &self,
        frame: &Frame,
        optimized: Optimized,
        scope: &Scope,
        slot: Slot,
    ) -> Option<Value> {
        match values_of(optimized, scope).iter().find(|entry| entry.slot == slot)?.value {
            Recorded::Virtual(_) => None,
            Recorded::General(..) | Recorded::Float(..) if frame.registers.is_none() => None,
            value => Reader { thread: self, frame, optimized, materialized: FxHashMap::default() }.read(value).ok(),
        }
    }

    fn report_exit(&self, optimized: Optimized, trap: Option<Trap>) {
        let Optimized { code, .. } = optimized;
        let scope = optimized.scopes().next().expect("the site has a scope");
        if vm().log(LogTopics::DEOPT) {
            to_stderr!("[deopt] {trap:?} in {} at bci {}, compiled into {}", scope.method, scope.bci, code.method);
        }
        if code.is_invalid() {
            return;
        }
        let is_new = trap.is_some_and(|trap| !scope.method.has_trapped(scope.bci.into(), trap));
        trap.inspect(|&trap| scope.method.record_trap(scope.bci.into(), trap));
        if !code.is_current() {
            // Code calls itself directly, so a recursion makes new frames of it even once it is retired.
            if code.exits.fetch_add(1, Ordering::Relaxed) >= MAX_EXITS_OF_RETIRED_CODE {
                self.invalidate(code);
            }
        } else if vm().layers.tiering.should_retire(code, trap, is_new) {
            code.retire();
        }
    }

    /// The scopes from the `skipped`th outwards, with their objects made and their elided locks taken.
    fn rebuild(&self, frame: &Frame, optimized: Optimized, skipped: usize) -> JavaResult<Vec<Rebuilt>> {
        let mut reader = Reader { thread: self, frame, optimized, materialized: FxHashMap::default() };
        let mut rebuilt = Vec::new();
        for scope in optimized.scopes().skip(skipped) {
            let values = values_of(optimized, scope).iter().map(|entry| Ok((entry.slot, reader.read(entry.value)?)));
            let values = values.collect::<JavaResult<_>>()?;
            rebuilt.push(Rebuilt { scope, bci: scope.bci.into(), stack_depth: scope.stack_depth, values });
        }
        for (slot, value) in rebuilt.iter().rev().flat_map(|rebuilt| &rebuilt.values) {
            if let (Slot::ElidedLock, &Value::Ref(Some(object))) = (slot, value) {
                self.monitor_enter(object);
            }
        }
        Ok(rebuilt)
    }

    /// Takes the lock of a synchronized method that stopped in its prologue, as the interpreter resumes after that.
    fn finish_entering(&self, innermost: &mut Rebuilt) {
        let method = innermost.scope.method;
        let value = |wanted: Slot| innermost.values.iter().find(|(slot, _)| *slot == wanted).map(|(_, value)| *value);
        if method.is_synchronized() && innermost.bci == 0 && value(Slot::MethodLock).is_none() {
            let object = if method.is_static() {
                Some(Handle::mirror(method.class))
            } else {
                value(Slot::Local(0)).and_then(Value::handle)
            };
            let object = object.expect("the receiver is live until it is locked");
            self.monitor_enter(object);
            innermost.values.push((Slot::MethodLock, object.into()));
        }
    }

    /// Lays the frames out so that the outermost ends where `frame` does. No safepoint may follow.
    fn write_frames(&self, frame: &Frame, rebuilt: &[Rebuilt], resume_at: Stub) -> Resume {
        let mut image = self.frame_image.borrow_mut();
        image.clear();
        for Rebuilt { scope, bci, stack_depth, values } in rebuilt {
            let (method, start) = (scope.method, image.len());
            image.resize(start + method.frame_size as usize / 8, 0);
            let mut put = |offset: u32, bits: u64| image[start + offset as usize / 8] |= bits << (offset % 8 * 8);
            put(frame::METHOD, method.address().into());
            put(frame::POSITION, (method.code.address() + bci).into());
            put(frame::STACK_TOP, frame::operand(method.max_locals, (*stack_depth).into()).into());
            for &(slot, value) in values {
                match slot {
                    Slot::Local(index) => put(frame::local(index.into()), value.bits()),
                    Slot::Operand(index) => put(frame::operand(method.max_locals, index.into()), value.bits()),
                    Slot::MethodLock => put(frame::LOCK, value.bits()),
                    Slot::ElidedLock => {}
                }
            }
            image.push(table_entry(Stub::InterpreterReturn.slot()) as u64);
        }
        // The outermost frame keeps its return address.
        image.pop();
        let image_bytes = 8 * image.len();
        let (sp, pc) = (frame.end() - image_bytes, table_entry(resume_at.slot()));
        Resume { sp, pc, image: image.as_ptr() as usize, image_bytes, ..Resume::default() }
    }
}
