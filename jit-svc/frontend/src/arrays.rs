//! Array elements and new arrays.

use std::mem::offset_of;

use craton_abi::calls::RuntimeCall;
use craton_abi::thread::ThreadBlock;
use craton_ir::{Access, Alias, Binary, Cond, Inst, ObjectStamp, Op, Range, Stamp, Type, Value};
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Class, Kind, Ptr, root};

use crate::checks::Token;
use crate::parser::{Flow, Parser};

impl Parser<'_, '_> {
    /// Pops an index and an array, and checks them.
    fn pop_element(&mut self) -> Flow<(Value, Value, Token)> {
        let index = self.pop(Kind::Int);
        let array = self.pop_non_null()?;
        let operands = [index, self.ir.array_length(array)];
        let token = self.check(Cond::Below, operands, Trap::Bounds, RuntimeCall::ThrowIndexOutOfBounds, &operands)?;
        Ok((array, index, token))
    }

    pub fn array_load(&mut self, element: BasicType) -> Flow {
        let (array, index, token) = self.pop_element()?;
        let value = (self.stable_element(array, index, element))
            .unwrap_or_else(|| self.ir.load(Access::element(element), array, Some(index), token, Stamp::Any));
        self.push(value);
        Ok(())
    }

    fn stable_element(&mut self, array: Value, index: Value, element: BasicType) -> Option<Value> {
        let index = self.ir.as_integer(index)? as i32;
        let levels = *self.stable_arrays.get(&self.ir.origin(array))?;
        let answer = self.oracle.stable_element(self.as_object(array)?, index)?;
        Some(self.heap_constant(answer, element, levels - 1))
    }

    pub fn array_store(&mut self, element: BasicType) -> Flow {
        let mut value = self.pop(element.kind().expect("an element is not void"));
        let (array, index, _) = self.pop_element()?;
        match element {
            BasicType::Reference => self.check_storable(array, value)?,
            BasicType::Byte => value = self.as_byte_element(array, value),
            _ => {}
        }
        self.ir.store(Access::element(element), array, Some(index), self.ir.refined(value));
        Ok(())
    }

    /// `bastore` keeps only the lowest bit for a `boolean[]`.
    fn as_byte_element(&mut self, array: Value, value: Value) -> Value {
        if self.ir.range(value).is_within(Range::new(0, 1)) {
            return value;
        }
        let (class, booleans) =
            (self.ir.class_of(array), self.class_constant(root().basic_array_class(BasicType::Boolean)));
        let (one, all) = (self.ir.int(1), self.ir.int(-1));
        let mask = self.ir.select(Cond::Eq, class, booleans, one, all);
        self.ir.binary(Binary::And, value, mask)
    }

    fn check_storable(&mut self, array: Value, value: Value) -> Flow {
        let value = self.ir.refined(value);
        if self.ir.is_null(value) {
            return Ok(());
        }
        let mut element = self.element_class(array);
        if self.ir.decide(Cond::Castable, value, element) == Some(true) {
            return Ok(());
        }
        // Most arrays are of the class that they are declared as.
        if let Some(declared) = self.ir.object_stamp(array).class
            && let Some(declared_element) = declared.element
            && !self.has_trapped(Trap::Speculation)
        {
            let (class, declared) = (self.ir.class_of(array), self.class_constant(declared));
            self.guard(Cond::Eq, class, declared, Trap::Speculation)?;
            element = self.class_constant(declared_element);
        }
        self.check(Cond::Castable, [value, element], Trap::TypeCheck, RuntimeCall::ThrowArrayStore, &[value]).map(drop)
    }

    fn element_class(&mut self, array: Value) -> Value {
        let class = self.ir.class_of(array);
        self.load_immutable(class, BasicType::Int, offset_of!(Class, element), Stamp::Any)
    }

    pub fn new_primitive_array(&mut self, element: BasicType) -> Flow {
        self.push_new_array(root().basic_array_class(element));
        Ok(())
    }

    pub fn new_reference_array(&mut self, index: u16) -> Flow {
        let class = self.resolution(index).class().and_then(|element| self.oracle.array_class(element));
        let class = class.ok_or_else(|| self.unresolved())?;
        self.push_new_array(class);
        Ok(())
    }

    fn push_new_array(&mut self, class: Ptr<Class>) {
        let (length, address) = (self.pop(Kind::Int), self.class_constant(class));
        let array = self.allocate_array(address, class.element_type, length, ObjectStamp::exactly(class));
        self.push(array);
    }

    pub fn allocate_array(&mut self, class: Value, element: BasicType, length: Value, stamp: ObjectStamp) -> Value {
        self.allocate(Op::NewArray(element), RuntimeCall::NewArray, &[class, length], stamp)
    }

    pub fn new_multi_array(&mut self, index: u16, dimensions: u8) -> Flow {
        let class = self.resolution(index).class().ok_or_else(|| self.unresolved())?;
        let thread = self.thread();
        for dimension in (0..usize::from(dimensions)).rev() {
            let length = self.pop(Kind::Int);
            let length = self.ir.convert(length, Type::Long);
            let offset = offset_of!(ThreadBlock, overflow_arguments) + 8 * dimension;
            self.ir.store(Access::new(Alias::Native, BasicType::Long, offset as i32), thread, None, length);
        }
        let arguments = [self.class_constant(class), self.ir.int(dimensions.into())];
        let array = self.call_runtime(RuntimeCall::NewMultiArray, &arguments, Some(ObjectStamp::exactly(class)));
        self.push(array);
        Ok(())
    }

    pub fn thread(&mut self) -> Value {
        self.ir.emit(Inst::new(Op::Thread, Type::Long, &[]))
    }
}
