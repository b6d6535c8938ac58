//! Checks the constant pool (JVMS 4.4): first that entries refer to the right tags, then their text.

use super::{Checked, Checker, malformed, require};
use crate::{Constant, Tag};

const NEW_INVOKE_SPECIAL: u8 = 8;

impl Checker<'_> {
    pub(super) fn constants(&self) -> Checked {
        (1..self.pool.count()).try_for_each(|index| self.constant_references(index))?;
        (1..self.pool.count()).try_for_each(|index| self.constant_text(index))
    }

    /// The number of bootstrap methods that the pool needs.
    pub(super) fn bootstrap_methods_needed(&self) -> usize {
        let dynamic =
            (1..self.pool.count()).filter(|&index| matches!(self.pool.tag(index), Tag::Dynamic | Tag::InvokeDynamic));
        dynamic.filter_map(|index| self.pool.member(index)).map(|entry| usize::from(entry.class) + 1).max().unwrap_or(0)
    }

    fn refers_to(&self, index: u16, tag: Tag) -> Checked {
        require!(self, self.is(index, tag), "Invalid constant pool index {index}");
        Ok(())
    }

    fn constant_references(&self, index: u16) -> Checked {
        use Constant::*;
        match self.pool.get(index) {
            Field { class, name_and_type }
            | Method { class, name_and_type }
            | InterfaceMethod { class, name_and_type } => {
                self.refers_to(class, Tag::Class)?;
                self.refers_to(name_and_type, Tag::NameAndType)
            }
            NameAndType { name, descriptor } => {
                self.refers_to(name, Tag::Utf8).and(self.refers_to(descriptor, Tag::Utf8))
            }
            Class { name: text } | String { utf8: text } | MethodType { descriptor: text } => {
                self.refers_to(text, Tag::Utf8)
            }
            Dynamic { name_and_type, .. } | InvokeDynamic { name_and_type, .. } => {
                self.refers_to(name_and_type, Tag::NameAndType)
            }
            MethodHandle { kind, reference } => self.method_handle_target(index, kind, reference),
            _ => Ok(()),
        }
    }

    fn method_handle_target(&self, index: u16, kind: u8, reference: u16) -> Checked {
        require!(self, (1..self.pool.count()).contains(&reference), "Invalid constant pool index {reference}");
        let expected = match (kind, self.pool.tag(reference)) {
            (1..=4, Tag::Field) | (5..=8, Tag::Method) | (9, Tag::InterfaceMethod) => return Ok(()),
            (6 | 7, Tag::InterfaceMethod) if self.major >= 52 => return Ok(()),
            (1..=4, _) => "a field",
            (5..=8, _) => "a method",
            (9, _) => "an interface method",
            _ => return Err(self.fault(format_args!("Bad method handle kind at constant pool index {index}"))),
        };
        let class = self.label();
        Err(malformed(format_args!("Invalid constant pool index {reference} in class file {class} (not {expected})")))
    }

    fn constant_text(&self, index: u16) -> Checked {
        match self.pool.get(index) {
            Constant::Class { name } => self.class_name(self.pool.utf8(name)),
            Constant::NameAndType { name, descriptor } => self.name_and_type(name, descriptor),
            Constant::Dynamic { name_and_type, .. } => self.describes("CONSTANT_Dynamic", name_and_type),
            Constant::Field { name_and_type, .. } => self.describes("Field", name_and_type),
            Constant::InvokeDynamic { name_and_type, .. } | Constant::InterfaceMethod { name_and_type, .. } => {
                self.describes("Method", name_and_type)
            }
            Constant::Method { name_and_type, .. } => {
                self.describes("Method", name_and_type)?;
                match self.pool.name_and_type(name_and_type) {
                    (b"<init>", [.., b')', b'V']) => Ok(()),
                    (name @ b"<init>", descriptor) => Err(self.illegal_signature("Method", name, descriptor)),
                    ([b'<', ..], _) => self.bad_name("method", name_and_type),
                    _ => Ok(()),
                }
            }
            Constant::MethodHandle { kind: kind @ 5..=NEW_INVOKE_SPECIAL, reference } => {
                let (Constant::Method { name_and_type, .. } | Constant::InterfaceMethod { name_and_type, .. }) =
                    self.pool.get(reference)
                else {
                    return Ok(());
                };
                match (kind == NEW_INVOKE_SPECIAL, self.pool.name_and_type(name_and_type).0 == b"<init>") {
                    (true, false) => self.bad_name("constructor", name_and_type),
                    (false, true) => self.bad_name("method", name_and_type),
                    _ => Ok(()),
                }
            }
            Constant::MethodType { descriptor } => {
                self.method_descriptor(b"type", self.pool.utf8(descriptor)).map(drop)
            }
            _ => Ok(()),
        }
    }

    fn name_and_type(&self, name: u16, descriptor: u16) -> Checked {
        if let Some(empty) = [descriptor, name].into_iter().find(|&index| self.pool.utf8(index).is_empty()) {
            let class = self.label();
            return Err(malformed(format_args!("Illegal zero length constant pool entry at {empty} in class {class}")));
        }
        let (name, descriptor) = (self.pool.utf8(name), self.pool.utf8(descriptor));
        if descriptor.starts_with(b"(") {
            self.method_name(name)?;
            self.method_descriptor(name, descriptor).map(drop)
        } else {
            self.field_name(name)?;
            self.field_descriptor(name, descriptor)
        }
    }

    /// Checks that a `NameAndType` has a method's descriptor if, and only if, `sort` is "Method".
    fn describes(&self, sort: &str, name_and_type: u16) -> Checked {
        let (name, descriptor) = self.pool.name_and_type(name_and_type);
        let fits = descriptor.starts_with(b"(") == (sort == "Method");
        if fits { Ok(()) } else { Err(self.illegal_signature(sort, name, descriptor)) }
    }

    fn bad_name(&self, sort: &str, name_and_type: u16) -> Checked {
        let Constant::NameAndType { name, .. } = self.pool.get(name_and_type) else { return Ok(()) };
        Err(self.fault(format_args!("Bad {sort} name at constant pool index {name}")))
    }
}
