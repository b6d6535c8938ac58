//! The rules for field accesses and calls (JVMS 4.10.1.9).

use craton_bytecode::{Decoded, Instruction, InvokeKind, Opcode, decode};
use craton_classfile::Tag;
use craton_classfile::mutf8::to_str;

use crate::constants::Member;
use crate::fault::{Checked, Fault, broken, require};
use crate::rules::{Verifier, pop_assignable};
use crate::types::Type;

impl Verifier<'_> {
    pub fn field(&mut self, opcode: Opcode, index: u16) -> Checked {
        self.check_tag(index, |tag| tag == Tag::Field)?;
        let field = self.constants.member(index, &mut self.classes.names)?;
        let (owner, value) = (Type::Object(field.owner), field.value.unwrap_or(Type::Top));
        let receiver = match opcode {
            Opcode::Getstatic => return self.frame.push(value),
            Opcode::Putstatic => return self.pop_assignable(value).map(drop),
            _ if self.classes.names.is_array(field.owner) => {
                let class = to_str(self.class.name);
                return broken(format_args!(
                    "Expecting reference to class in class {class} at constant pool index {index}"
                ));
            }
            Opcode::Getfield => {
                let receiver = self.pop_assignable(owner)?;
                self.frame.push(value)?;
                receiver
            }
            _ => {
                self.pop_assignable(value)?;
                match self.frame.pop_slot()? {
                    // A constructor may set its class's own fields before it calls another.
                    Type::UninitializedThis if self.declares(&field) => owner,
                    found if self.classes.is_assignable(found, owner)? => found,
                    found => return Fault::Operand { found, expected: None }.raise(),
                }
            }
        };
        self.check_access(&field, receiver, opcode)
    }

    fn declares(&self, field: &Member) -> bool {
        field.owner == self.classes.current
            && self.class.fields.iter().any(|own| own.name == field.name && own.descriptor == field.descriptor)
    }

    #[inline]
    fn check_access(&mut self, member: &Member, receiver: Type, opcode: Opcode) -> Checked {
        let allowed = self.classes.allows_access(member.owner, member.name, member.descriptor, receiver)?;
        require!(allowed, "Bad access to protected data in {}", opcode.name());
        Ok(())
    }

    pub fn invoke(&mut self, at: &Decoded, kind: InvokeKind, index: u16) -> Checked {
        let has_default_methods = self.class.major_version >= 52;
        let tag = self.check_tag(index, |tag| match kind {
            InvokeKind::Virtual => tag == Tag::Method,
            InvokeKind::Interface => tag == Tag::InterfaceMethod,
            InvokeKind::Dynamic => tag == Tag::InvokeDynamic,
            InvokeKind::Special | InvokeKind::Static => {
                tag == Tag::Method || tag == Tag::InterfaceMethod && has_default_methods
            }
        })?;
        let method = self.constants.member(index, &mut self.classes.names)?;
        self.check_trailing_operands(at, kind, &method)?;
        let is_constructor = method.name.starts_with(b"<");
        if is_constructor {
            require!(kind == InvokeKind::Special && method.name == b"<init>", "Illegal call to internal method");
        } else if kind == InvokeKind::Special {
            self.check_special_owner(&method, tag)?;
        }
        for &parameter in self.constants.parameters(&method).iter().rev() {
            pop_assignable(&mut self.frame, &mut self.classes, parameter)?;
        }
        match kind {
            InvokeKind::Static | InvokeKind::Dynamic => {}
            InvokeKind::Special if is_constructor => self.construct(&method)?,
            InvokeKind::Special => _ = self.pop_assignable(Type::Object(self.classes.current))?,
            InvokeKind::Interface => _ = self.pop_assignable(Type::Object(method.owner))?,
            InvokeKind::Virtual => {
                let receiver = self.pop_assignable(Type::Object(method.owner))?;
                self.check_access(&method, receiver, at.opcode)?;
            }
        }
        let Some(result) = method.value else { return Ok(()) };
        require!(!is_constructor, "Return type must be void in <init> method");
        self.frame.push(result)
    }

    fn check_trailing_operands(&self, at: &Decoded, kind: InvokeKind, method: &Member) -> Checked {
        let [_, _, _, third, fourth] = self.code[at.bci as usize..at.next as usize] else { return Ok(()) };
        if kind == InvokeKind::Dynamic {
            require!((third, fourth) == (0, 0), "Third and fourth operand bytes of invokedynamic must be zero");
            return Ok(());
        }
        let parameters = self.constants.parameters(method);
        let slots = 1 + parameters.len() + parameters.iter().filter_map(|parameter| parameter.second()).count();
        require!(slots == third.into(), "Inconsistent args count operand in invokeinterface");
        require!(fourth == 0, "Fourth operand byte of invokeinterface must be zero");
        Ok(())
    }

    fn check_special_owner(&mut self, method: &Member, tag: Tag) -> Checked {
        let (current, owner) = (self.classes.current, self.classes.names.text(method.owner));
        let is_direct_interface = || self.class.interfaces().any(|index| self.class.pool.class_name(index) == owner);
        if method.owner == current || self.classes.is_superclass(method.owner) || is_direct_interface() {
            return Ok(());
        }
        let is_supertype = self.classes.is_assignable(Type::Object(current), Type::Object(method.owner))?;
        require!(is_supertype, "Bad invokespecial instruction: current class isn't assignable to reference class.");
        require!(
            tag == Tag::Method,
            "Bad invokespecial instruction: interface method to invoke is not in a direct superinterface."
        );
        Ok(())
    }

    /// Pops the receiver of a constructor, and marks every copy of it as initialized.
    fn construct(&mut self, constructor: &Member) -> Checked {
        let Member { owner, name, descriptor, .. } = *constructor;
        let receiver = self.frame.pop_reference()?;
        let initialized = match receiver {
            Type::UninitializedThis => {
                require!(owner == self.classes.current || self.classes.is_superclass(owner), "Bad <init> method call");
                self.frame.this_is_uninitialized = false;
                self.classes.current
            }
            Type::Uninitialized(bci) => {
                let Ok(Decoded { instruction: Instruction::New(class), .. }) = decode(self.code, bci) else {
                    return broken("Expecting new instruction");
                };
                require!(self.class_constant(class)? == owner, "Call to wrong <init> method");
                let allowed = self.classes.allows_access(owner, name, descriptor, Type::Object(owner))?;
                require!(allowed, "Bad access to protected <init> method");
                owner
            }
            _ => return broken("Bad operand type when invoking <init>"),
        };
        self.frame.replace(receiver, Type::Object(initialized));
        Ok(())
    }
}
