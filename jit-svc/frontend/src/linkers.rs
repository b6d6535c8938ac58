//! Sees through `MethodHandle.invokeBasic` and the `linkTo` methods where their targets are constants.
//!
//! Invariant: a linker has no frame, so its target is called from the scope of the linker's caller.

use craton_bytecode::MethodDescriptor;
use craton_ir::{Callee, ObjectStamp, Stamp, Type};
use craton_layout::{Method, Ptr};

use crate::calls::Call;
use crate::dispatch::VirtualSite;
use crate::parser::{Dead, Flow, Parser};

impl Parser<'_, '_> {
    pub fn call_linker(&mut self, linker: Ptr<Method>, call: &Call) -> Dead {
        self.call_constant_target(linker, call).err().unwrap_or_else(|| {
            self.log_decision(linker, Err("no constant target"), call.frequency);
            self.emit_call(Callee::Direct(linker), call)
        })
    }

    /// Goes on if the target is unknown.
    fn call_constant_target(&mut self, linker: Ptr<Method>, call: &Call) -> Flow {
        let fits = |target: &Ptr<Method>| Type::from(target.result) == call.ty;
        if linker.name == "invokeBasic" {
            let entry = self.as_object(call.arguments[0]).and_then(|handle| self.oracle.handle_entry(handle));
            return entry.filter(fits).map_or(Ok(()), |entry| Err(self.call_method(entry, call)));
        }
        let mut call = call.clone();
        let member = call.arguments.pop().and_then(|member| self.as_object(member));
        let Some(target) = member.and_then(|member| self.oracle.member_method(member)).filter(fits) else {
            return Ok(());
        };
        self.restore_types(target, &mut call)?;
        if linker.name == "linkToStatic" || linker.name == "linkToSpecial" {
            return Err(self.call_method(target, &call));
        }
        let site = VirtualSite { method: target, is_direct: false, named_class: None, checked_interface: None };
        Err(self.call_virtual(&site, &call))
    }

    /// A linker's descriptor is erased, but the handles that lead to it have cast every argument.
    fn restore_types(&mut self, target: Ptr<Method>, call: &mut Call) -> Flow {
        let descriptor = MethodDescriptor::parse(target.descriptor.bytes()).expect("descriptors are checked");
        let mut arguments = call.arguments.iter_mut();
        if !target.is_static()
            && let Some(receiver) = arguments.next()
        {
            let object = self.non_null(*receiver)?;
            *receiver = self.ir.refine(object, ObjectStamp::declared(target.class), None);
        }
        for (argument, parameter) in arguments.zip(descriptor.parameters()) {
            if let Stamp::Object(stamp) = self.declared_stamp(target.class, parameter.descriptor) {
                *argument = self.ir.refine(*argument, stamp, None);
            }
        }
        if let Some(result) = descriptor.result() {
            call.stamp = self.result_stamp(target.class, result.descriptor);
        }
        Ok(())
    }
}
