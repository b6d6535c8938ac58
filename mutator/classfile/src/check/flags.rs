//! Checks which access flags go together (JVMS 4.1, 4.5, 4.6).

use super::{Checked, Checker, malformed};
use crate::ParseError;
use crate::access::{
    ABSTRACT, ANNOTATION, BRIDGE, ENUM, FINAL, INTERFACE, MODULE, NATIVE, PRIVATE, PROTECTED, PUBLIC, STATIC, STRICT,
    SUPER, SYNCHRONIZED, TRANSIENT, VOLATILE,
};
use crate::mutf8::to_str;

fn has_one_visibility(flags: u16) -> bool {
    (flags & (PUBLIC | PRIVATE | PROTECTED)).count_ones() <= 1
}

fn has(flags: u16, all_of: u16, none_of: u16) -> bool {
    flags & (all_of | none_of) == all_of
}

impl Checker<'_> {
    /// `flags` in a class file of version `first` or later, else none.
    fn since(&self, first: u16, flags: u16) -> u16 {
        if self.major >= first { flags } else { 0 }
    }

    pub(super) fn class_flags(&self, flags: u16) -> Checked {
        if flags & MODULE != 0 {
            let message = format!("{} is not a class because access_flag ACC_MODULE is set", self.label());
            return Err(ParseError::NoClassDefFound(message));
        }
        let legal = if flags & INTERFACE != 0 {
            has(flags, ABSTRACT, FINAL | self.since(49, SUPER | ENUM))
        } else {
            !has(flags, ABSTRACT | FINAL, 0) && has(flags, 0, self.since(49, ANNOTATION))
        };
        self.modifiers(legal, "class", flags)
    }

    pub(super) fn field_flags(&self, flags: u16, in_interface: bool) -> Checked {
        let legal = if in_interface {
            has(flags, PUBLIC | STATIC | FINAL, VOLATILE | TRANSIENT | self.since(49, ENUM))
        } else {
            !has(flags, FINAL | VOLATILE, 0)
        };
        self.modifiers(legal && has_one_visibility(flags), "field", flags)
    }

    fn modifiers(&self, legal: bool, sort: &str, flags: u16) -> Checked {
        let message = || malformed(format_args!("Illegal {sort} modifiers in class {}: 0x{flags:X}", self.label()));
        if legal { Ok(()) } else { Err(message()) }
    }

    pub(super) fn method_flags(&self, flags: u16, name: &[u8], in_interface: bool) -> Checked {
        let strict = if self.major < 61 { STRICT } else { 0 };
        let not_abstract = FINAL | NATIVE | PRIVATE | STATIC | self.since(49, SYNCHRONIZED | strict);
        let may_be_abstract = flags & ABSTRACT == 0 || flags & not_abstract == 0;
        let legal = match (in_interface, self.major) {
            (true, 52..) => {
                let is_visible = (flags & (PUBLIC | PRIVATE)).count_ones() == 1;
                is_visible && may_be_abstract && has(flags, 0, NATIVE | PROTECTED | FINAL | SYNCHRONIZED)
            }
            (true, 49..) => has(flags, PUBLIC | ABSTRACT, not_abstract | PROTECTED),
            (true, _) => has(flags, PUBLIC | ABSTRACT, STATIC | FINAL | NATIVE),
            (false, _) if name == b"<init>" => {
                let forbidden = STATIC | FINAL | SYNCHRONIZED | NATIVE | ABSTRACT | self.since(49, BRIDGE);
                has_one_visibility(flags) && has(flags, 0, forbidden)
            }
            (false, _) => has_one_visibility(flags) && may_be_abstract,
        };
        if legal {
            return Ok(());
        }
        let (name, class) = (to_str(name), self.label());
        Err(malformed(format_args!("Method {name} in class {class} has illegal modifiers: 0x{flags:X}")))
    }
}
