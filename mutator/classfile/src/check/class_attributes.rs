//! Checks the attributes of a class (JVMS 4.7).

use super::{Checked, Checker, Seen, first_repeat, holds_annotations, malformed, require};
use crate::reader::rows;
use crate::{AttributeKind, Indices, Reader, Tag, access};

/// The attributes that are checked after all others, in this order.
const DEFERRED: [AttributeKind; 4] = [
    AttributeKind::InnerClasses,
    AttributeKind::NestMembers,
    AttributeKind::Record,
    AttributeKind::PermittedSubclasses,
];

impl Checker<'_> {
    pub(super) fn class_attributes(&self, at: &mut Reader, class_flags: u16) -> Checked {
        use AttributeKind::*;
        let mut seen = Seen::default();
        let mut deferred = [None; DEFERRED.len()];
        for _ in 0..at.u16()? {
            let (kind, length) = self.attribute_header(at, "Attribute name has bad constant pool index")?;
            require!(self, kind != SourceFile || length == 2, "Wrong SourceFile attribute length");
            if holds_annotations(kind)
                || DEFERRED.contains(&kind)
                || matches!(
                    kind,
                    SourceFile | SourceDebugExtension | Signature | EnclosingMethod | BootstrapMethods | NestHost
                )
            {
                self.only_once(&mut seen, kind, "")?;
            }
            match kind {
                NestHost => {
                    require!(self, !seen.contains(NestMembers), "Conflicting NestMembers and NestHost attributes")
                }
                NestMembers => {
                    require!(self, !seen.contains(NestHost), "Conflicting NestHost and NestMembers attributes")
                }
                PermittedSubclasses if class_flags & access::FINAL != 0 => {
                    return Err(malformed(format_args!(
                        "PermittedSubclasses attribute in final class file {}",
                        self.label()
                    )));
                }
                _ => {}
            }
            if let Some(position) = DEFERRED.iter().position(|&candidate| candidate == kind) {
                deferred[position] = Some((kind, *at, length));
            }
            self.class_attribute(at, kind, length)?;
        }
        deferred.into_iter().flatten().try_for_each(|(kind, at, length)| self.deferred_attribute(at, kind, length))?;
        require!(
            self,
            seen.contains(BootstrapMethods) || self.bootstrap_methods_needed() == 0,
            "Missing BootstrapMethods attribute"
        );
        Ok(())
    }

    fn class_attribute(&self, at: &mut Reader, kind: AttributeKind, length: usize) -> Checked {
        match kind {
            AttributeKind::SourceFile => {
                let index = at.u16()?;
                require!(
                    self,
                    self.is(index, Tag::Utf8),
                    "Invalid SourceFile attribute at constant pool index {index}"
                );
            }
            AttributeKind::Synthetic | AttributeKind::Deprecated => {
                require!(self, length == 0, "Invalid {kind:?} classfile attribute length {length}");
            }
            AttributeKind::Signature => {
                require!(self, length == 2, "Wrong Signature attribute length {length}");
                let index = at.u16()?;
                require!(self, self.is(index, Tag::Utf8), "Invalid constant pool index {index} in Signature attribute");
            }
            AttributeKind::EnclosingMethod => {
                require!(self, length == 4, "Wrong EnclosingMethod attribute length {length}");
                let [class, method] = at.words()?;
                require!(self, class != 0, "Invalid class index in EnclosingMethod attribute");
                require!(
                    self,
                    self.is(class, Tag::Class),
                    "Invalid or out-of-bounds class index in EnclosingMethod attribute"
                );
                require!(
                    self,
                    method == 0 || self.is(method, Tag::NameAndType),
                    "Invalid or out-of-bounds method index in EnclosingMethod attribute"
                );
            }
            AttributeKind::NestHost => {
                require!(self, length == 2, "Wrong NestHost attribute length");
                self.class_list(at.bytes(2)?, "Nest-host")?;
            }
            AttributeKind::BootstrapMethods => self.bootstrap_methods(at, length)?,
            _ => _ = at.bytes(length)?,
        }
        Ok(())
    }

    fn deferred_attribute(&self, mut at: Reader, kind: AttributeKind, length: usize) -> Checked {
        let start = at;
        match kind {
            AttributeKind::InnerClasses => self.inner_classes(at.table(8)?)?,
            AttributeKind::NestMembers => self.class_list(at.table(2)?, "Nest member")?,
            AttributeKind::PermittedSubclasses => self.class_list(at.table(2)?, "Permitted subclass")?,
            _ => {
                (0..at.u16()?).try_for_each(|_| self.record_component(&mut at))?;
                require!(self, at.since(start).len() == length, "Record attribute has wrong length");
            }
        }
        require!(self, at.since(start).len() == length, "Wrong {kind:?} attribute length");
        Ok(())
    }

    fn class_list(&self, indices: &[u8], role: &str) -> Checked {
        for index in Indices::new(indices) {
            require!(self, self.is(index, Tag::Class), "{role} class_info_index {index} has bad constant type");
        }
        Ok(())
    }

    fn inner_classes(&self, table: &[u8]) -> Checked {
        let mut entries = Vec::with_capacity(table.len() / 8);
        for [inner, outer, name, flags] in rows(table) {
            require!(self, self.is(inner, Tag::Class), "inner_class_info_index {inner} has bad constant type");
            require!(
                self,
                outer == 0 || self.is(outer, Tag::Class),
                "outer_class_info_index {outer} has bad constant type"
            );
            require!(self, !self.pool.class_name(outer).starts_with(b"["), "Outer class is an array class");
            require!(self, name == 0 || self.is(name, Tag::Utf8), "inner_name_index {name} has bad constant type");
            require!(self, inner != outer, "Class is both outer and inner class");
            let flags = access::of_inner_class(flags, self.major);
            self.class_flags(flags)?;
            entries.push([inner, outer, name, flags]);
        }
        require!(
            self,
            self.major < 49 || first_repeat(&entries).is_none(),
            "Duplicate entry in InnerClasses attribute"
        );
        Ok(())
    }

    fn record_component(&self, at: &mut Reader) -> Checked {
        let [name, descriptor, attribute_count] = at.words()?;
        require!(self, self.is(name, Tag::Utf8), "Invalid constant pool index {name} for name in Record attribute");
        let name = self.pool.utf8(name);
        self.field_name(name)?;
        require!(
            self,
            self.is(descriptor, Tag::Utf8),
            "Invalid constant pool index {descriptor} for descriptor in Record attribute"
        );
        self.field_descriptor(name, self.pool.utf8(descriptor))?;
        let mut seen = Seen::default();
        for _ in 0..attribute_count {
            let (kind, length) = self.attribute_header(at, "Invalid Record attribute name index")?;
            if kind == AttributeKind::Signature || holds_annotations(kind) {
                self.only_once(&mut seen, kind, " for Record component")?;
            }
            if kind == AttributeKind::Signature {
                require!(self, length == 2, "Invalid Signature attribute length {length} in Record component");
                self.member_signature(at)?;
            } else {
                at.bytes(length)?;
            }
        }
        Ok(())
    }

    fn bootstrap_methods(&self, at: &mut Reader, length: usize) -> Checked {
        use Tag::*;
        let start = *at;
        require!(self, length >= 2, "Invalid BootstrapMethods attribute length {length}");
        { start }.bytes(length)?;
        let count = at.u16()?;
        require!(self, usize::from(count) >= self.bootstrap_methods_needed(), "Short length on BootstrapMethods");
        for _ in 0..count {
            let [handle, argument_count] = at.words()?;
            require!(self, self.is(handle, MethodHandle), "bootstrap_method_index {handle} has bad constant type");
            let size = 2 * usize::from(argument_count);
            let fits = at.since(start).len() + size <= length;
            require!(self, fits, "Invalid BootstrapMethods num_bootstrap_methods or num_bootstrap_arguments value");
            for argument in Indices::new(at.bytes(size)?) {
                let tag = self.pool.tag(argument);
                let loadable = matches!(
                    tag,
                    Integer | Float | Long | Double | Class | String | MethodHandle | MethodType | Dynamic
                );
                require!(self, loadable, "argument_index {argument} has bad constant type");
            }
        }
        require!(self, at.since(start).len() == length, "Bad length on BootstrapMethods");
        Ok(())
    }
}
