//! Presents a parsed method to the analyses of `craton-bytecode`.

use craton_bytecode::{ConstantKinds, FieldType, Handler, Kind, MethodCode};

use crate::{Code, ConstantPool, ExceptionHandler, Method, Tag, access};

/// A method's code, with its exception table in native byte order.
pub struct Body<'a> {
    code: Code<'a>,
    handlers: Vec<Handler>,
    descriptor: &'a [u8],
    is_static: bool,
}

impl<'a> Method<'a> {
    pub fn body(&self) -> Option<Body<'a>> {
        let code = self.code?;
        let convert =
            |ExceptionHandler { start, end, handler, catch_type }| Handler { start, end, handler, catch_type };
        let is_static = self.access_flags & access::STATIC != 0;
        Some(Body { code, handlers: code.handlers().map(convert).collect(), descriptor: self.descriptor, is_static })
    }
}

impl Body<'_> {
    pub fn as_code(&self) -> MethodCode<'_> {
        let Body { code: Code { code, max_locals, max_stack, .. }, ref handlers, descriptor, is_static } = *self;
        MethodCode { code, handlers, max_locals, max_stack, descriptor, is_static }
    }
}

impl ConstantKinds for ConstantPool<'_> {
    fn descriptor(&self, index: u16) -> Option<&[u8]> {
        self.member(index).map(|member| member.descriptor)
    }

    fn constant_kind(&self, index: u16) -> Option<Kind> {
        match self.tag(index) {
            Tag::Integer => Some(Kind::Int),
            Tag::Float => Some(Kind::Float),
            Tag::Long => Some(Kind::Long),
            Tag::Double => Some(Kind::Double),
            Tag::String | Tag::Class | Tag::MethodHandle | Tag::MethodType => Some(Kind::Reference),
            Tag::Dynamic => FieldType::parse(self.member(index)?.descriptor).map(|value| value.kind),
            _ => None,
        }
    }
}
