//! Finds where instructions start, and checks the tables that refer to them.

use craton_bytecode::{Bci, Fault as CodeFault, Opcode, decode};
use craton_classfile::Code;

use crate::fault::{Checked, Fault, broken, require};
use crate::rules::Verifier;
use crate::types::{Name, Type};

pub(crate) struct Catch {
    pub covers: std::ops::Range<Bci>,
    pub handler: Bci,
    pub exception: Type,
}

#[derive(Default)]
pub(crate) struct Outline {
    starts: Vec<bool>,
    pub catches: Vec<Catch>,
}

impl Outline {
    pub fn read<'a>(&mut self, verifier: &mut Verifier<'a>, code: &Code<'a>) -> Checked {
        self.find_starts(code.code)?;
        self.catches.clear();
        let is_end = |outline: &Outline, bci: Bci| outline.is_start(bci) || bci as usize == code.code.len();
        for row in code.handlers() {
            let [start, end, handler] = [row.start, row.end, row.handler].map(Bci::from);
            table_entry(self.is_start(start), "exception table start_pc", start)?;
            table_entry(is_end(self, end), "exception table end_pc", end)?;
            table_entry(self.is_start(handler), "exception table handler_pc", handler)?;
            let caught = if row.catch_type == 0 { Name::THROWABLE } else { verifier.class_constant(row.catch_type)? };
            if row.catch_type != 0 {
                // Even where the check needs no class: catching an `OutOfMemoryError` should not call a loader.
                verifier.classes.load(Name::THROWABLE)?;
            }
            let is_throwable = verifier.classes.is_assignable(Type::Object(caught), Type::Object(Name::THROWABLE))?;
            require!(is_throwable, "Catch type is not a subclass of Throwable in exception handler {handler}");
            self.catches.push(Catch { covers: start..end, handler, exception: Type::Object(caught) });
        }
        Ok(())
    }

    /// Only type checking looks at the local variable table.
    pub fn check_variables<'a>(&self, verifier: &Verifier<'a>, code: &Code<'a>) -> Checked {
        code.local_variables(&verifier.class.pool).try_for_each(|variable| {
            let (start, length) = (Bci::from(variable.start), Bci::from(variable.length));
            table_entry(self.is_start(start), "local variable table start_pc", start)?;
            let ends_well = self.is_start(start + length) || (start + length) as usize == code.code.len();
            table_entry(ends_well, "local variable table length", length)
        })
    }

    #[inline]
    pub fn is_start(&self, bci: Bci) -> bool {
        self.starts.get(bci as usize) == Some(&true)
    }

    fn find_starts(&mut self, code: &[u8]) -> Checked {
        self.starts.clear();
        self.starts.resize(code.len(), false);
        let mut bci = 0;
        while let Some(&byte) = code.get(bci as usize) {
            self.starts[bci as usize] = true;
            bci = match Opcode::from_byte(byte).and_then(Opcode::length) {
                Some(length) => bci + length,
                None => decode(code, bci).or_else(|error| undecodable(error.fault))?.next,
            };
        }
        require!(bci as usize == code.len(), "Bad instruction");
        Ok(())
    }
}

pub(crate) fn undecodable<T>(fault: CodeFault) -> Checked<T> {
    broken(if fault == CodeFault::ElementType { "Illegal newarray instruction" } else { "Bad instruction" })
}

fn table_entry(is_legal: bool, column: &str, value: Bci) -> Checked {
    if is_legal { Ok(()) } else { Fault::Table(format!("Illegal {column} {value}")).raise() }
}
