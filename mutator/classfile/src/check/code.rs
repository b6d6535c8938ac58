//! Checks a `Code` attribute (JVMS 4.7.3) and the tables in it. The instructions are the verifier's concern.

use super::{Checked, Checker, Seen, first_repeat, malformed, require};
use crate::mutf8::to_str;
use crate::reader::rows;
use crate::{AttributeKind, LineNumber, LocalVariable, Reader, Tag};

/// The rows of a method's `LocalVariableTable`s and `LocalVariableTypeTable`s, without their descriptors.
#[derive(Default)]
pub(super) struct Variables {
    plain: Vec<LocalVariable>,
    generic: Vec<LocalVariable>,
}

impl Checker<'_> {
    pub(super) fn code(&self, at: &mut Reader, stated_length: usize, argument_slots: usize) -> Checked<Variables> {
        let start = *at;
        let ([_, max_locals], code_length) = (at.words()?, at.u32()?);
        require!(self, argument_slots <= max_locals.into(), "Arguments can't fit into locals");
        require!(self, (1..=0xffff).contains(&code_length), "Invalid method Code length {code_length}");
        let code_length = code_length as u16;
        at.bytes(code_length.into())?;
        for [start, end, handler, catch_type] in rows(at.table(8)?) {
            require!(self, start < end && end <= code_length, "Illegal exception table range");
            require!(self, handler < code_length, "Illegal exception table handler");
            require!(
                self,
                catch_type == 0 || self.is(catch_type, Tag::Class),
                "Catch type in exception table has bad constant type"
            );
        }

        let (mut seen, mut variables) = (Seen::default(), Variables::default());
        for _ in 0..at.u16()? {
            let (kind, length) = self.attribute_header(at, "Invalid code attribute name index")?;
            match kind {
                AttributeKind::LineNumberTable => {
                    let size = 4 * usize::from(at.u16()?);
                    require!(self, length == 2 + size, "LineNumberTable attribute has wrong length");
                    let in_code = LineNumber::rows(at.bytes(size)?).all(|row| row.start < code_length);
                    require!(self, in_code, "Invalid pc in LineNumberTable");
                }
                AttributeKind::LocalVariableTable | AttributeKind::LocalVariableTypeTable => {
                    let size = 10 * usize::from(at.u16()?);
                    require!(self, length == 2 + size, "{kind:?} has wrong length");
                    let is_plain = kind == AttributeKind::LocalVariableTable;
                    let found = if is_plain { &mut variables.plain } else { &mut variables.generic };
                    for variable in LocalVariable::rows(at.bytes(size)?) {
                        self.local_variable(kind, variable, code_length, max_locals)?;
                        found.push(LocalVariable { descriptor_index: 0, ..variable });
                    }
                }
                _ => {
                    if kind == AttributeKind::StackMapTable {
                        self.only_once(&mut seen, kind, "")?;
                    }
                    at.bytes(length)?;
                }
            }
        }
        require!(self, at.since(start).len() == stated_length, "Code segment has wrong length");
        Ok(variables)
    }

    fn local_variable(
        &self,
        table: AttributeKind,
        variable: LocalVariable,
        code_length: u16,
        max_locals: u16,
    ) -> Checked {
        let LocalVariable { start, length, name_index, descriptor_index, slot } = variable;
        require!(self, start < code_length, "Invalid start_pc {start} in {table:?}");
        require!(self, length <= code_length - start, "Invalid length {length} in {table:?}");
        require!(self, self.is(name_index, Tag::Utf8), "Name index {name_index} in {table:?} has bad constant type");
        require!(
            self,
            self.is(descriptor_index, Tag::Utf8),
            "Signature index {descriptor_index} in {table:?} has bad constant type"
        );
        let (name, descriptor) = (self.pool.utf8(name_index), self.pool.utf8(descriptor_index));
        self.field_name(name)?;
        let mut last_slot = u32::from(slot);
        if table == AttributeKind::LocalVariableTable {
            self.field_descriptor(name, descriptor)?;
            last_slot += u32::from(matches!(descriptor, b"J" | b"D"));
        }
        require!(self, last_slot < max_locals.into(), "Invalid index {slot} in {table:?}");
        Ok(())
    }

    /// Checks that no variable is listed twice, and that each generic one is also a plain one.
    pub(super) fn variables_agree(&self, Variables { plain, generic }: &Variables) -> Checked {
        if plain.is_empty() || self.major < 49 {
            return Ok(());
        }
        let name = |variable: LocalVariable| to_str(self.pool.utf8(variable.name_index));
        let repeated = |table: &str, variable| {
            self.fault(format_args!("Duplicated {table} attribute entry for '{}'", name(variable)))
        };
        if let Some(variable) = first_repeat(plain) {
            return Err(repeated("LocalVariableTable", variable));
        }
        if generic.is_empty() {
            return Ok(());
        }
        let known: rustc_hash::FxHashSet<_> = plain.iter().collect();
        if let Some(&variable) = generic.iter().find(|variable| !known.contains(variable)) {
            let (name, class) = (name(variable), self.label());
            return Err(malformed(format_args!(
                "LVTT entry for '{name}' in class file {class} does not match any LVT entry"
            )));
        }
        first_repeat(generic).map_or(Ok(()), |variable| Err(repeated("LocalVariableTypeTable", variable)))
    }
}
