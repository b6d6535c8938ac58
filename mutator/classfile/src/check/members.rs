//! Checks fields and methods, and their attributes other than `Code`.

use super::{Checked, Checker, Seen, first_repeat, holds_annotations, malformed, require};
use crate::mutf8::to_str;
use crate::{AttributeKind, Indices, Reader, Tag, access};

const MAX_ARGUMENT_SLOTS: usize = 255;

type NameAndDescriptor<'c> = (&'c [u8], &'c [u8]);

impl<'c> Checker<'c> {
    pub(super) fn fields(&self, at: &mut Reader, in_interface: bool) -> Checked {
        self.distinct_members(at, "field", |at| self.field(at, in_interface))
    }

    pub(super) fn methods(&self, at: &mut Reader, in_interface: bool) -> Checked {
        self.distinct_members(at, "method", |at| self.method(at, in_interface))
    }

    fn distinct_members(
        &self,
        at: &mut Reader,
        sort: &str,
        check: impl Fn(&mut Reader) -> Checked<NameAndDescriptor<'c>>,
    ) -> Checked {
        let members = (0..at.u16()?).map(|_| check(at)).collect::<Checked<Vec<_>>>()?;
        let Some((name, descriptor)) = first_repeat(&members) else { return Ok(()) };
        let (name, descriptor) = (to_str(name), to_str(descriptor));
        Err(self.fault(format_args!("Duplicate {sort} name \"{name}\" with signature \"{descriptor}\"")))
    }

    fn field(&self, at: &mut Reader, in_interface: bool) -> Checked<NameAndDescriptor<'c>> {
        let [flags, name, descriptor, attribute_count] = at.words()?;
        self.field_flags(flags & access::OF_FIELD, in_interface)?;
        require!(self, self.is(name, Tag::Utf8), "Invalid constant pool index {name} for field name");
        let name = self.pool.utf8(name);
        self.field_name(name)?;
        require!(self, self.is(descriptor, Tag::Utf8), "Invalid constant pool index {descriptor} for field signature");
        let descriptor = self.pool.utf8(descriptor);
        self.field_descriptor(name, descriptor)?;

        let mut seen = Seen::default();
        for _ in 0..attribute_count {
            let (kind, length) = self.attribute_header(at, "Invalid field attribute index")?;
            match kind {
                AttributeKind::ConstantValue if flags & access::STATIC != 0 => {
                    require!(self, seen.insert(kind), "Duplicate ConstantValue attribute");
                    require!(self, length == 2, "Invalid ConstantValue field attribute length {length}");
                    self.constant_value(at.u16()?, descriptor)?;
                }
                AttributeKind::Synthetic | AttributeKind::Deprecated => {
                    require!(self, length == 0, "Invalid {kind:?} field attribute length {length}");
                }
                AttributeKind::Signature => {
                    self.only_once(&mut seen, kind, " for field")?;
                    require!(self, length == 2, "Wrong size {length} for field's Signature attribute");
                    self.member_signature(at)?;
                }
                _ => {
                    if holds_annotations(kind) {
                        self.only_once(&mut seen, kind, " for field")?;
                    }
                    at.bytes(length)?;
                }
            }
        }
        Ok((name, descriptor))
    }

    fn constant_value(&self, index: u16, descriptor: &[u8]) -> Checked {
        let in_pool = (1..self.pool.count()).contains(&index);
        require!(self, in_pool, "Bad initial value index {index} in ConstantValue attribute");
        let tag = match descriptor {
            b"J" => Tag::Long,
            b"F" => Tag::Float,
            b"D" => Tag::Double,
            [_] => Tag::Integer,
            b"Ljava/lang/String;" if self.is(index, Tag::String) => Tag::String,
            [b'L', ..] => return Err(self.fault("Bad string initial value")),
            _ => return Err(self.fault(format_args!("Unable to set initial value {index}"))),
        };
        require!(self, self.is(index, tag), "Inconsistent constant value type");
        Ok(())
    }

    fn method(&self, at: &mut Reader, in_interface: bool) -> Checked<NameAndDescriptor<'c>> {
        let [raw_flags, name, descriptor, attribute_count] = at.words()?;
        require!(self, self.is(name, Tag::Utf8), "Illegal constant pool index {name} for method name");
        let name = self.pool.utf8(name);
        self.method_name(name)?;
        require!(self, self.is(descriptor, Tag::Utf8), "Illegal constant pool index {descriptor} for method signature");
        let descriptor = self.pool.utf8(descriptor);

        let flags = access::of_method(raw_flags, name, self.major);
        if name == b"<clinit>" {
            require!(self, flags & access::STATIC != 0, "Method <clinit> is not static");
        } else {
            self.method_flags(raw_flags, name, in_interface)?;
        }
        if name == b"<init>" && in_interface {
            let class = self.label();
            return Err(malformed(format_args!("Interface cannot have a method named <init>, class file {class}")));
        }
        let fits_name = match name {
            b"<clinit>" if self.major >= 51 => descriptor == b"()V",
            _ => !name.starts_with(b"<") || descriptor.ends_with(b"V"),
        };
        if !fits_name {
            return Err(self.illegal_signature("Method", name, descriptor));
        }
        let argument_slots = self.method_descriptor(name, descriptor)? + usize::from(flags & access::STATIC == 0);
        require!(self, argument_slots <= MAX_ARGUMENT_SLOTS, "Too many arguments in method signature");
        let needs_code = flags & (access::NATIVE | access::ABSTRACT) == 0;
        self.method_attributes(at, attribute_count, needs_code, argument_slots)?;
        Ok((name, descriptor))
    }

    fn method_attributes(&self, at: &mut Reader, count: u16, needs_code: bool, argument_slots: usize) -> Checked {
        use AttributeKind::*;
        let mut seen = Seen::default();
        let mut variables = None;
        for _ in 0..count {
            let (kind, length) = self.attribute_header(at, "Invalid method attribute name index")?;
            match kind {
                Code => {
                    require!(self, needs_code, "Code attribute in native or abstract methods");
                    self.only_once(&mut seen, kind, "")?;
                    variables = Some(self.code(at, length, argument_slots)?);
                }
                Exceptions => {
                    self.only_once(&mut seen, kind, "")?;
                    let classes = at.table(2)?;
                    for class in Indices::new(classes) {
                        require!(
                            self,
                            self.is(class, Tag::Class),
                            "Exception name has bad type at constant pool {class}"
                        );
                    }
                    require!(self, length == 2 + classes.len(), "Exceptions attribute has wrong length");
                }
                MethodParameters => {
                    self.only_once(&mut seen, kind, "")?;
                    let size = 4 * usize::from(at.u8()?);
                    if length != 1 + size {
                        let message =
                            format_args!("Invalid MethodParameters method attribute length {length} in class file");
                        return Err(malformed(message));
                    }
                    at.bytes(size)?;
                }
                Synthetic | Deprecated => {
                    require!(self, length == 0, "Invalid {kind:?} method attribute length {length}")
                }
                Signature => {
                    self.only_once(&mut seen, kind, " for method")?;
                    require!(self, length == 2, "Invalid Signature attribute length {length}");
                    self.member_signature(at)?;
                }
                _ => {
                    if holds_annotations(kind)
                        || matches!(
                            kind,
                            RuntimeVisibleParameterAnnotations
                                | RuntimeInvisibleParameterAnnotations
                                | AnnotationDefault
                        )
                    {
                        self.only_once(&mut seen, kind, " for method")?;
                    }
                    at.bytes(length)?;
                }
            }
        }
        require!(
            self,
            variables.is_some() || !needs_code,
            "Absent Code attribute in method that is not native or abstract"
        );
        variables.map_or(Ok(()), |variables| self.variables_agree(&variables))
    }
}
