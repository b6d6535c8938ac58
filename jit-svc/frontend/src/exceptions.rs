//! Calls that may throw, and the way from an exception to its handler.
//!
//! Invariant: an exception that no scope catches goes back to the runtime in a state that lists the locks still held.

use craton_abi::calls::{Leaf, RuntimeCall};
use craton_bytecode::{BlockId, Instruction, StackOp, decode};
use craton_ir::{Cond, Inst, ObjectStamp, Op, Type, Value};
use craton_layout::profile::Trap;
use craton_layout::{Class, Ptr};

use crate::body::Body;
use crate::branches::UNLIKELY;
use crate::parser::{Dead, Flow, Parser, Scope};

impl Scope {
    fn has_handler(&self) -> bool {
        !self.block().handlers.is_empty()
    }

    /// Whether the profile shows that a handler of the current instruction has run.
    fn uses_handler(&self) -> bool {
        let mut handlers = self.block().handlers.iter().map(|edge| self.body.flow.block(edge.target));
        handlers.any(|handler| self.profile.first_count(handler.start..handler.end).is_some_and(|count| count > 0))
    }

    /// Whether the handler starts by dropping its exception, or by storing it in a local that is never read.
    fn drops_exception(&self, handler: BlockId) -> bool {
        let (code, Body { flow, liveness, .. }) = (self.method.code.as_slice(), &*self.body);
        let Ok(first) = decode(code, flow.block(handler).start) else { return false };
        let live_after =
            || liveness.at(code, flow, handler, first.next).unwrap_or_else(|| liveness.live_out(flow, handler));
        match first.instruction {
            Instruction::Stack(StackOp::Pop) => true,
            Instruction::Store(_, local) => !live_after().contains(local.into()),
            _ => false,
        }
    }
}

fn exception_of(call: RuntimeCall) -> Option<&'static str> {
    Some(match call {
        RuntimeCall::ThrowNullPointer => "java/lang/NullPointerException",
        RuntimeCall::ThrowDivideByZero => "java/lang/ArithmeticException",
        RuntimeCall::ThrowIndexOutOfBounds => "java/lang/ArrayIndexOutOfBoundsException",
        RuntimeCall::ThrowClassCast => "java/lang/ClassCastException",
        RuntimeCall::ThrowArrayStore => "java/lang/ArrayStoreException",
        _ => return None,
    })
}

impl Parser<'_, '_> {
    /// Whether an exception from the current instruction is likely to be caught in this function.
    pub fn expects_exception(&self) -> bool {
        self.scopes().any(Scope::has_handler)
            && self.scopes().any(|scope| scope.profile.has_trapped(scope.bci, Trap::Exception) || scope.uses_handler())
    }

    /// Emits a call, with a landing pad if one is expected to be of use.
    pub fn emit_throwing(&mut self, call: Inst) -> Value {
        let result = self.ir.emit(call);
        if self.expects_exception() {
            self.add_landing_pad(UNLIKELY);
        }
        result
    }

    /// A runtime call after which the current instruction could run again.
    pub fn call_runtime(&mut self, call: RuntimeCall, arguments: &[Value], result: Option<ObjectStamp>) -> Value {
        let inst = match result {
            Some(stamp) => Inst::new(Op::Runtime(call), Type::Reference, arguments).with_stamp(stamp),
            None => Inst::new(Op::Runtime(call), Type::Void, arguments),
        };
        let state = self.state_before();
        self.emit_throwing(inst.with_state(state))
    }

    /// A runtime call that always throws.
    pub fn throw_by(&mut self, call: RuntimeCall, arguments: &[Value]) -> Dead {
        let lands = self.scopes().any(Scope::has_handler);
        self.leave_by(call, arguments, lands)
    }

    /// The same for a failed check. If the handler never looks at the exception, a blank instance stands for it, which
    /// costs neither a message nor a stack trace.
    pub fn fail_check(&mut self, call: RuntimeCall, arguments: &[Value]) -> Dead {
        let name = exception_of(call).filter(|_| self.scopes().any(Scope::has_handler));
        match name.and_then(|name| self.oracle.boot_class(name)) {
            Some(class) if self.is_caught_unseen(class) && self.oracle.is_initialized(class) => {
                let blank = self.allocate_instance(class);
                self.dispatch_exception(blank)
            }
            _ => self.throw_by(call, arguments),
        }
    }

    /// Whether an exception of `class` from the current instruction goes to a handler that drops it.
    fn is_caught_unseen(&mut self, class: Ptr<Class>) -> bool {
        for scope in std::iter::once(&self.scope).chain(self.callers.iter().rev()) {
            let holder = scope.method.version;
            for edge in &scope.block().handlers {
                if edge.catch_type != 0 && !class.may_be_subclass_of(&holder, edge.catch_type) {
                    continue;
                }
                let mut catch_class = || self.oracle.resolution(holder, edge.catch_type).class();
                let catches = edge.catch_type == 0 || catch_class().is_some_and(|caught| class.is_subtype_of(caught));
                return catches && scope.drops_exception(edge.target);
            }
        }
        false
    }

    fn leave_by(&mut self, call: RuntimeCall, arguments: &[Value], lands: bool) -> Dead {
        let state = self.state_before();
        self.ir.emit(Inst::new(Op::Runtime(call), Type::Void, arguments).with_state(state));
        if lands {
            self.add_landing_pad(1.0 - UNLIKELY);
        }
        self.ir.emit(Inst::new(Op::Unreachable, Type::Void, &[]));
        Dead
    }

    fn add_landing_pad(&mut self, probability: f32) {
        let (normal, pad) = self.ir.catch(probability);
        self.ir.switch_to(pad);
        let exception = self.ir.emit(Inst::new(Op::Exception, Type::Reference, &[]).with_stamp(ObjectStamp::NON_NULL));
        let Dead = self.dispatch_exception(exception);
        self.ir.switch_to(normal);
    }

    /// Takes an exception from the current instruction to its handler. The frame stays as it is.
    pub fn dispatch_exception(&mut self, exception: Value) -> Dead {
        for edge in self.scope.block().handlers.clone() {
            let catch = |parser: &mut Self| {
                let frame = parser.scope.frame.clone();
                parser.scope.frame.clear_stack();
                parser.push(parser.ir.refined(exception));
                let dead = parser.go_to_block(edge.target);
                parser.scope.frame = frame;
                dead
            };
            if edge.catch_type == 0 {
                return catch(self);
            }
            let declined = match self.resolution(edge.catch_type).class() {
                Some(class) => {
                    let class = self.class_constant(class);
                    self.branch_off(Cond::Instance, [exception, class], 0.5, catch)
                }
                None => self.pass_unresolved_handler(exception, edge.catch_type),
            };
            if let Err(dead) = declined {
                return dead;
            }
        }
        if !self.callers.iter().any(Scope::has_handler) {
            return self.leave_by(RuntimeCall::Throw, &[exception], false);
        }
        if let Some(lock) = self.scope.lock {
            self.unlock(lock);
        }
        let exit = self.exit(Some(exception));
        self.callers.last_mut().expect("a caller has a handler").throws.push(exit);
        Dead
    }

    /// An exception that a handler's class might catch goes to the runtime, which resolves the class for next time.
    fn pass_unresolved_handler(&mut self, exception: Value, catch_type: u16) -> Flow {
        let holder = self.scope.method.version;
        let arguments = [self.ir.class_of(exception), self.class_constant(holder), self.ir.int(catch_type.into())];
        let may_catch = self.ir.emit(Inst::new(Op::Leaf(Leaf::MayBeSubclass), Type::Int, &arguments));
        let operands = [may_catch, self.ir.int(0)];
        self.branch_off(Cond::Ne, operands, 0.0, |parser| parser.leave_by(RuntimeCall::Throw, &[exception], false))
    }
}
