//! Checks a class file from its constant pool to its last byte.

use super::{Checked, Checker, first_repeat, malformed, require};
use crate::mutf8::to_str;
use crate::{ConstantPool, ParseError, ParseOptions, Reader, Tag, access};

const OBJECT: &[u8] = b"java/lang/Object";

/// `at` is just after the pool.
pub(crate) fn check_class(pool: &ConstantPool, mut at: Reader, options: ParseOptions) -> Checked {
    let mut checker = Checker { pool, major: pool.major_version, label: options.label() };
    // A module's own constants must not hide that the file is a module.
    let module_tag =
        (1..pool.count()).map(|index| pool.tag(index)).find(|tag| matches!(tag, Tag::Module | Tag::Package));
    if module_tag.is_none() {
        checker.constants()?;
    }
    let [flags, this_class, super_class, interface_count] = at.words()?;
    let flags = access::of_class(flags, checker.major);
    checker.class_flags(flags)?;
    if let Some(tag) = module_tag {
        return Err(checker.fault(format_args!("Unknown constant tag {}", tag as u8)));
    }

    require!(checker, checker.is(this_class, Tag::Class), "Invalid this class index {this_class} in constant pool");
    let name = pool.class_name(this_class);
    require!(checker, !name.starts_with(b"["), "Bad class name");
    options.check_name(name)?;
    checker.label = options.expected_name.unwrap_or(name);

    let has_super = if super_class == 0 { name == OBJECT } else { checker.is(super_class, Tag::Class) };
    require!(checker, has_super, "Invalid superclass index {super_class}");
    let super_name = pool.class_name(super_class);
    require!(checker, !super_name.starts_with(b"["), "Bad superclass name");
    checker.interfaces(&mut at, interface_count)?;

    let is_interface = flags & access::INTERFACE != 0;
    checker.fields(&mut at, is_interface)?;
    checker.methods(&mut at, is_interface)?;
    checker.class_attributes(&mut at, flags)?;
    if !at.rest().is_empty() {
        return Err(malformed(format_args!("Extra bytes at the end of class file {}", checker.label())));
    }
    require!(checker, name != OBJECT || interface_count == 0, "java.lang.Object cannot implement an interface");
    require!(checker, !is_interface || super_name == OBJECT, "Interfaces must have java.lang.Object as superclass");
    Ok(())
}

impl Checker<'_> {
    fn interfaces(&self, at: &mut Reader, count: u16) -> Result<(), ParseError> {
        let mut names = Vec::new();
        for _ in 0..count {
            let index = at.u16()?;
            require!(self, self.is(index, Tag::Class), "Interface name has bad constant pool index {index}");
            let name = self.pool.class_name(index);
            require!(self, !name.starts_with(b"["), "Bad interface name");
            names.push(name);
        }
        match first_repeat(&names) {
            Some(name) => Err(self.fault(format_args!("Duplicate interface name \"{}\"", to_str(name)))),
            None => Ok(()),
        }
    }
}
