//! New instances, the initialization of their classes, and their locks.

use craton_abi::calls::RuntimeCall;
use craton_bytecode::Decoded;
use craton_ir::{Access, Alias, Cond, Const, Inst, ObjectStamp, Op, Order, Stamp, State, Type, Value};
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Class, ClassState, Ptr};

use crate::parser::{Dead, Flow, Parser};

pub fn is_concrete(class: &Class) -> bool {
    !class.access.intersects(craton_layout::Access::ABSTRACT | craton_layout::Access::INTERFACE) && !class.is_array()
}

impl Parser<'_, '_> {
    pub fn new_instance(&mut self, index: u16) -> Flow {
        let class = self.resolution(index).class().filter(|class| is_concrete(class));
        let class = class.ok_or_else(|| self.unresolved())?;
        self.ensure_initialized(class)?;
        let object = self.allocate_instance(class);
        self.push(object);
        Ok(())
    }

    pub fn allocate_instance(&mut self, class: Ptr<Class>) -> Value {
        let (arguments, stamp) = ([self.class_constant(class)], ObjectStamp::exactly(class));
        match class.allocation_size {
            Class::SLOW_ALLOCATION => self.call_runtime(RuntimeCall::NewInstance, &arguments, Some(stamp)),
            _ => self.allocate(Op::New, RuntimeCall::NewInstance, &arguments, stamp),
        }
    }

    /// An allocation has no landing pad, so the runtime makes one whose failure has been caught.
    pub fn allocate(&mut self, op: Op, call: RuntimeCall, arguments: &[Value], stamp: ObjectStamp) -> Value {
        if self.has_trapped(Trap::Exception) && self.expects_exception() {
            return self.call_runtime(call, arguments, Some(stamp));
        }
        let state = self.state_before();
        self.ir.emit(Inst::new(op, Type::Reference, arguments).with_stamp(stamp).with_state(state))
    }

    /// Continues once the class is initialized, or this thread is initializing it.
    pub fn ensure_initialized(&mut self, class: Ptr<Class>) -> Flow {
        // Whoever called a static method has seen to its class.
        if self.scopes().any(|scope| scope.method.is_static() && scope.method.class == class)
            || self.oracle.is_initialized(class)
        {
            return Ok(());
        }
        if !self.oracle.has_begun_initializing(class) && !self.has_trapped(Trap::Unresolved) {
            return Err(self.unresolved());
        }
        let class = self.class_constant(class);
        let access = Access::new(Alias::Native, BasicType::Byte, Class::STATE_OFFSET as i32);
        let state = self.ir.load(Access { order: Order::Ordered, ..access }, class, None, None, Stamp::Any);
        let initialized = self.ir.int(ClassState::Initialized as i32);
        let mut exits = Vec::new();
        self.branch_off(Cond::Ne, [state, initialized], 0.1, |parser| {
            parser.call_runtime(RuntimeCall::InitializeClass, &[class], None);
            exits.push(parser.exit(None));
            Dead
        })?;
        exits.push(self.exit(None));
        self.join_exits(&exits).map(drop)
    }

    pub fn monitor_enter(&mut self, at: &Decoded<'_>) -> Flow {
        let object = self.pop_non_null()?;
        let state = self.state_after(at.next);
        self.lock(object, state);
        Ok(())
    }

    /// Takes the lock of the current method, if it is synchronized, before its first instruction.
    pub fn lock_method(&mut self) {
        let method = self.scope.method;
        if method.is_synchronized() {
            let object = match method.is_static() {
                true => self.ir.constant(Const::Mirror(method.class)),
                false => self.ir.refined(self.scope.frame.local(0)),
            };
            self.scope.lock = Some(object);
            self.scope.begin(0);
            let state = self.state_before();
            self.lock(object, state);
        }
    }

    fn lock(&mut self, object: Value, state: State) {
        self.ir.emit(Inst::new(Op::Lock, Type::Void, &[object]).with_state(state));
    }

    pub fn unlock(&mut self, object: Value) {
        let state = self.state_before();
        self.ir.emit(Inst::new(Op::Unlock, Type::Void, &[object]).with_state(state));
    }
}
