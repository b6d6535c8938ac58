//! Constants from instructions, pools and the heap, and what descriptors say about other values.

use craton_bytecode::Constant;
use craton_ir::{Access, Alias, Const, ObjectStamp, Range, Stamp, Type, Value};
use craton_jit_protocol::{Answer, Object};
use craton_layout::{BasicType, Class, Ptr, Resolved, Tag, Use};

use crate::parser::{Flow, Parser};

impl Parser<'_, '_> {
    pub fn push_literal(&mut self, constant: Constant) {
        let value = self.ir.constant(match constant {
            Constant::Null => Const::Null,
            Constant::Int(value) => Const::Int(value),
            Constant::Long(value) => Const::Long(value),
            Constant::Float(value) => Const::Float(value.to_bits()),
            Constant::Double(value) => Const::Double(value.to_bits()),
        });
        self.push(value);
    }

    pub fn load_constant(&mut self, index: u16) -> Flow {
        let pool = self.scope.method.version.pool;
        let kind = craton_bytecode::ConstantKinds::constant_kind(&craton_abi::PoolKinds(pool), index);
        let ty = kind.expect("verified code loads only constants").into();
        let value = match pool.number(index) {
            Some(bits) => self.number(ty, bits),
            None => match (pool.tag(index), self.resolution(index)) {
                (Some(Tag::Class), entry) => {
                    let class = entry.class().ok_or_else(|| self.unresolved())?;
                    self.ir.constant(Const::Mirror(class))
                }
                (_, entry) if !entry.is_ready(Use::CONSTANT) => return Err(self.unresolved()),
                (_, entry) if entry.kind == Resolved::CONSTANT_SLOT => self.pool_reference(entry.data),
                (_, entry) => self.number(ty, entry.data),
            },
        };
        self.push(value);
        Ok(())
    }

    /// The only reference that a pool holds as bits, apart from mirrors, is `null`.
    fn number(&mut self, ty: Type, bits: u64) -> Value {
        self.ir.constant(match ty {
            Type::Int => Const::Int(bits as i32),
            Type::Long => Const::Long(bits as i64),
            Type::Float => Const::Float(bits as u32),
            Type::Double => Const::Double(bits),
            _ => Const::Null,
        })
    }

    /// The resolved constant or appendix at `address`.
    pub fn pool_reference(&mut self, address: u64) -> Value {
        let method = self.scope.method;
        if let Some(answer) = self.oracle.pool_reference(method, address) {
            return self.heap_constant(answer, BasicType::Reference, 0);
        }
        let mirror = self.ir.constant(Const::Mirror(method.version));
        let offset = address as usize - method.version.mirror().address();
        self.load_immutable(mirror, BasicType::Reference, offset, Stamp::Any)
    }

    /// `stable_levels` says how deep the elements of an array are constant too.
    pub fn heap_constant(&mut self, answer: Answer, basic_type: BasicType, stable_levels: u8) -> Value {
        let value = match answer {
            Answer::Bits(bits) => return self.number(basic_type.into(), bits),
            Answer::Null | Answer::Unknown => return self.ir.null(),
            Answer::Object(Object::Mirror(class)) => self.ir.constant(Const::Mirror(class)),
            Answer::Object(Object::Other { id, class, length }) => {
                self.ir.constant(Const::Object { id, class, length })
            }
        };
        if stable_levels > 0 {
            self.stable_arrays.insert(value, stable_levels);
        }
        value
    }

    pub fn as_object(&self, value: Value) -> Option<Object> {
        match self.ir.as_constant(self.ir.origin(value))? {
            Const::Mirror(class) => Some(Object::Mirror(class)),
            Const::Object { id, class, length } => Some(Object::Other { id, class, length }),
            _ => None,
        }
    }

    pub fn class_constant(&mut self, class: Ptr<Class>) -> Value {
        self.ir.constant(Const::Class(class))
    }

    pub fn load_immutable(&mut self, base: Value, basic_type: BasicType, offset: usize, stamp: Stamp) -> Value {
        self.ir.load(Access::new(Alias::Immutable, basic_type, offset as i32), base, None, None, stamp)
    }

    /// Of an argument or result whose type has `descriptor` in `context`.
    pub fn declared_stamp(&mut self, context: Ptr<Class>, descriptor: &[u8]) -> Stamp {
        match BasicType::from_letter(descriptor[0]) {
            _ if descriptor == b"Ljava/lang/Object;" => Stamp::Any,
            Some(BasicType::Reference) => self
                .oracle
                .class_described(context, descriptor)
                .map_or(Stamp::Any, |class| ObjectStamp::declared(class).into()),
            _ => Stamp::Any,
        }
    }

    /// Like `declared_stamp`. The callee has narrowed a result, which nobody does for an argument.
    pub fn result_stamp(&mut self, context: Ptr<Class>, descriptor: &[u8]) -> Stamp {
        match BasicType::from_letter(descriptor[0]) {
            Some(BasicType::Boolean) => Range::new(0, 1).into(),
            Some(small @ (BasicType::Byte | BasicType::Char | BasicType::Short)) => Range::of(small).into(),
            _ => self.declared_stamp(context, descriptor),
        }
    }
}
