//! Finds the callees of virtual and interface calls: by the receiver's stamp, the class hierarchy, or the profile.

use craton_abi::calls::RuntimeCall;
use craton_ir::{Callee, Cond, Const, ObjectStamp, Stamp};
use craton_layout::profile::{Trap, TypeCounts};
use craton_layout::{BasicType, Class, Method, Ptr};

use crate::branches::MIN_SAMPLES;
use crate::calls::Call;
use crate::parser::{Dead, Flow, Parser};

/// A class with a smaller share of the receivers gets no test of its own, unless that makes the call unnecessary.
const MIN_SHARE: f32 = 0.15;

pub struct VirtualSite {
    pub method: Ptr<Method>,
    /// No class can override it.
    pub is_direct: bool,
    /// The class that the instruction names, of which the verifier has made sure unless it is an interface.
    pub named_class: Option<Ptr<Class>>,
    /// An interface that the receiver has to implement.
    pub checked_interface: Option<Ptr<Class>>,
}

/// A class that the profile has seen.
struct Receiver {
    class: Ptr<Class>,
    target: Ptr<Method>,
    share: f32,
}

impl Parser<'_, '_> {
    pub fn call_virtual(&mut self, site: &VirtualSite, call: &Call) -> Dead {
        let Err(dead) = self.select_callees(site, call);
        dead
    }

    fn select_callees(&mut self, site: &VirtualSite, call: &Call) -> Flow<std::convert::Infallible> {
        let mut receiver = call.arguments[0];
        if let Some(array) = site.named_class.filter(|class| class.is_array()) {
            receiver = self.ir.refine(receiver, ObjectStamp::declared(array), Some(self.always));
        }
        let call = &call.with_receiver(receiver, 1.0);
        if let Some((target, call)) = self.proven_target(site, call) {
            return Err(self.call_selected(site, target, &call));
        }
        let (receivers, is_complete) = self.profiled_receivers(site, call);
        let may_guess = is_complete && !self.has_trapped(Trap::TypeProfile);
        if receivers.len() > 1 && receivers.iter().all(|other| other.target == receivers[0].target) {
            self.test_table_entry(site, receivers[0].target, call, may_guess)?;
        }
        self.test_classes(site, &receivers, call, may_guess)?;
        self.check_interface(site, call)?;
        let is_interface = site.method.class.is_interface();
        self.log_decision(site.method, Err("many receivers"), call.frequency);
        Err(self
            .emit_call(if is_interface { Callee::Interface(site.method) } else { Callee::Virtual(site.method) }, call))
    }

    fn proven_target(&mut self, site: &VirtualSite, call: &Call) -> Option<(Ptr<Method>, Call)> {
        let (method, receiver) = (site.method, call.arguments[0]);
        let stamp = self.ir.object_stamp(receiver);
        if site.is_direct
            || !method.is_dispatched()
            || stamp.class.is_some_and(|class| class.is_array() && class.is_subtype_of(method.class))
        {
            return Some((method, call.clone()));
        }
        if let Some(class) = stamp.exact_class() {
            return Some((self.oracle.select(class, method)?, call.clone()));
        }
        let bounds = [stamp.class, site.named_class, Some(method.class)].into_iter().flatten();
        let class =
            bounds.filter(|class| !class.is_interface()).reduce(|a, b| if a.is_subtype_of(b) { a } else { b })?;
        let target = self.oracle.only_target(class, method)?;
        // The only implementation may lie in a subclass, whose fields the callee then uses.
        let bound = if class.is_subtype_of(target.class) { class } else { target.class };
        let receiver = self.ir.refine(receiver, ObjectStamp::instance_of(bound), Some(self.always));
        Some((target, call.with_receiver(receiver, 1.0)))
    }

    /// The classes that the receiver may have here, and whether the profile has seen no other.
    fn profiled_receivers(&mut self, site: &VirtualSite, call: &Call) -> (Vec<Receiver>, bool) {
        let mut types = self.scope.profile.types(self.scope.bci).unwrap_or_default();
        if let Some(bound) = self.ir.object_stamp(call.arguments[0]).class {
            types.classes.retain(|row| row.0.is_subtype_of(bound));
        }
        if types.classes.is_empty() && site.method.class.is_interface() {
            let only = self.oracle.only_implementor(site.named_class.unwrap_or(site.method.class));
            types = TypeCounts {
                classes: only.map(|class| (class, MIN_SAMPLES as u32)).into_iter().collect(),
                ..TypeCounts::default()
            };
        }
        let total = types.classes.iter().map(|row| u64::from(row.1)).sum::<u64>() + u64::from(types.others);
        let receiver = |&(class, count): &(Ptr<Class>, u32)| {
            Some(Receiver {
                class,
                target: self.oracle.select(class, site.method)?,
                share: count as f32 / total.max(1) as f32,
            })
        };
        let receivers: Vec<_> = types.classes.iter().filter_map(receiver).collect();
        let is_complete = types.others == 0 && receivers.len() == types.classes.len() && total >= MIN_SAMPLES;
        (receivers, is_complete)
    }

    /// Where several classes inherit one implementation, one test of the virtual table serves them all.
    fn test_table_entry(&mut self, site: &VirtualSite, target: Ptr<Method>, call: &Call, may_guess: bool) -> Flow {
        if site.method.class.is_interface()
            || target.class.is_interface()
            || !self.is_worth_expanding(target, call, 1.0)
        {
            return Ok(());
        }
        let class = self.ir.class_of(call.arguments[0]);
        let entry = self.load_immutable(class, BasicType::Int, site.method.table_offset as usize, Stamp::Any);
        let expected = self.ir.constant(Const::Method(target));
        let call_target = |parser: &mut Self, token| {
            let receiver = parser.ir.refine(call.arguments[0], ObjectStamp::instance_of(target.class), token);
            parser.call_selected(site, target, &call.with_receiver(receiver, 1.0))
        };
        if may_guess {
            let token = self.guard(Cond::Eq, entry, expected, Trap::TypeProfile)?;
            return Err(call_target(self, token));
        }
        self.branch_off(Cond::Eq, [entry, expected], 0.9, |parser| call_target(parser, None))?;
        self.check_interface(site, call)?;
        Err(self.emit_call(Callee::Virtual(site.method), call))
    }

    /// Tests for each class whose callee gains by being known.
    fn test_classes(&mut self, site: &VirtualSite, receivers: &[Receiver], call: &Call, may_guess: bool) -> Flow {
        let expands: Vec<bool> =
            (receivers.iter()).map(|receiver| self.is_worth_expanding(receiver.target, call, receiver.share)).collect();
        let replaces_call =
            may_guess && expands.first() == Some(&true) && (receivers.len() <= 2 || !expands.contains(&false));
        let mut remaining = 1.0;
        for (index, &Receiver { class, target, share }) in receivers.iter().enumerate() {
            if replaces_call && index + 1 == receivers.len() {
                let receiver = self.guard_class(call.arguments[0], class)?;
                return Err(self.call_selected(site, target, &call.with_receiver(receiver, share)));
            }
            let saves_search = site.method.class.is_interface() && share > 0.6;
            if replaces_call || saves_search || expands[index] && share >= MIN_SHARE {
                let operands = [self.ir.class_of(call.arguments[0]), self.class_constant(class)];
                self.branch_off(Cond::Eq, operands, (share / remaining).min(0.99), |parser| {
                    let receiver = parser.ir.refine(call.arguments[0], ObjectStamp::exactly(class), None);
                    parser.call_selected(site, target, &call.with_receiver(receiver, share))
                })?;
                remaining = (remaining - share).max(f32::EPSILON);
            }
        }
        Ok(())
    }

    fn call_selected(&mut self, site: &VirtualSite, target: Ptr<Method>, call: &Call) -> Dead {
        self.check_interface(site, call)
            .err()
            .unwrap_or_else(|| self.call_method(target, &call.with_receiver(self.ir.refined(call.arguments[0]), 1.0)))
    }

    fn check_interface(&mut self, site: &VirtualSite, call: &Call) -> Flow {
        let Some(interface) = site.checked_interface else { return Ok(()) };
        let operands = [call.arguments[0], self.class_constant(interface)];
        self.check(Cond::Instance, operands, Trap::TypeCheck, RuntimeCall::ThrowIncompatibleReceiver, &operands)
            .map(drop)
    }
}
