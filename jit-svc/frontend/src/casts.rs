//! `checkcast` and `instanceof`.

use craton_abi::calls::RuntimeCall;
use craton_bytecode::Decoded;
use craton_ir::{Cond, ObjectStamp, Value};
use craton_layout::profile::Trap;
use craton_layout::{Class, Kind, Ptr};

use crate::parser::{Flow, Parser};

/// A failed guess costs more here than it gains in most places, so it takes more evidence than others.
const MIN_TYPE_SAMPLES: u32 = 200;

impl Parser<'_, '_> {
    pub fn check_cast(&mut self, index: u16) -> Flow {
        let object = self.pop(Kind::Reference);
        let cast = match self.class_to_test(object, index)? {
            Some(class) => {
                let operands = [self.ir.refined(object), self.class_constant(class)];
                let token =
                    self.check(Cond::Castable, operands, Trap::TypeCheck, RuntimeCall::ThrowClassCast, &operands)?;
                self.ir.refine(object, ObjectStamp::instance_of(class), token)
            }
            None => self.ir.null(),
        };
        self.push(cast);
        Ok(())
    }

    pub fn instance_of(&mut self, at: &Decoded<'_>, index: u16) -> Flow {
        let object = self.pop(Kind::Reference);
        let result = match self.class_to_test(object, index)? {
            Some(class) => {
                let class = self.class_constant(class);
                self.ir.test(Cond::Instance, self.ir.refined(object), class)
            }
            None => self.ir.int(0),
        };
        self.push_or_jump(at, result)
    }

    /// The class of the instruction, after any guesses about `object`. With none, `object` is `null`.
    fn class_to_test(&mut self, object: Value, index: u16) -> Flow<Option<Ptr<Class>>> {
        let null = self.ir.null();
        let Some(class) = self.resolution(index).class() else {
            self.branch_off(Cond::Ne, [object, null], 0.0, Self::unresolved)?;
            return Ok(None);
        };
        let is_open = self.ir.object_stamp(self.ir.refined(object)).is_instance_of(class).is_none();
        if let Some(types) = self.scope.profile.types(self.scope.bci).filter(|_| is_open)
            && types.nulls == 0
            && types.classes.first().is_some_and(|row| row.1 >= MIN_TYPE_SAMPLES)
            && !self.has_trapped(Trap::Null)
        {
            self.guard(Cond::Ne, object, null, Trap::Null)?;
            // One comparison then replaces a search of the secondary supertypes.
            if let (&[(only, _)], 0) = (types.classes.as_slice(), types.others)
                && class.check_offset == Class::SECONDARY_CHECK
                && !self.has_trapped(Trap::TypeProfile)
            {
                let (actual, expected) = (self.ir.class_of(self.ir.refined(object)), self.class_constant(only));
                self.guard(Cond::Eq, actual, expected, Trap::TypeProfile)?;
            }
        }
        Ok(Some(class))
    }
}
