//! Presents a defined method to the bytecode analyses.

use craton_bytecode::{ConstantKinds, FieldType, MethodCode};
use craton_layout::{ConstantPool, Kind, Method, Tag};

pub fn method_code(method: &Method) -> MethodCode<'static> {
    MethodCode {
        code: method.code.as_slice(),
        handlers: method.handlers.as_slice(),
        max_locals: method.max_locals,
        max_stack: method.max_stack,
        descriptor: method.descriptor.bytes(),
        is_static: method.is_static(),
    }
}

#[derive(Clone, Copy)]
pub struct PoolKinds(pub ConstantPool);

impl ConstantKinds for PoolKinds {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        self.0.member(index).map(|member| member.descriptor)
    }

    fn constant_kind(&self, index: u16) -> Option<Kind> {
        match self.0.tag(index)? {
            Tag::Integer => Some(Kind::Int),
            Tag::Float => Some(Kind::Float),
            Tag::Long => Some(Kind::Long),
            Tag::Double => Some(Kind::Double),
            Tag::Class | Tag::String | Tag::MethodHandle | Tag::MethodType => Some(Kind::Reference),
            Tag::Dynamic => FieldType::parse(self.0.member(index)?.descriptor).map(|field| field.kind),
            _ => None,
        }
    }
}
