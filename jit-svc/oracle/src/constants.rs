//! Which places in the heap hold constants, and their values.
//!
//! Invariant: a value is given only if the program cannot legally observe another there, or under a `Fact`.

use craton_abi::code::Fact;
use craton_bytecode::{Instruction, InvokeKind, instructions};
use craton_jit_protocol::{Answer, Object, Observation, Read};
use craton_layout::object::ARRAY_DATA_OFFSET;
use craton_layout::{Access, BasicType, Class, Dispatch, Field, FieldFlags, LoaderKind, Method, Ptr, Resolved, Use};

use crate::Oracle;
use crate::heap::{Lifetime, is_default};

/// Packages of the JDK whose final fields reflection cannot reach, as `java.base` does not open them.
const PACKAGES_WITH_TRUSTED_FINALS: &[&str] = &[
    "java/lang",
    "java/lang/foreign",
    "java/lang/invoke",
    "java/util/stream",
    "jdk/internal/foreign",
    "jdk/internal/foreign/abi",
    "jdk/internal/foreign/layout",
    "jdk/internal/reflect",
    "sun/invoke/util",
];
const CLASSES_WITH_TRUSTED_FINALS: &[&str] = &[
    "java/util/Optional",
    "java/util/OptionalDouble",
    "java/util/OptionalInt",
    "java/util/OptionalLong",
    "java/util/concurrent/atomic/AtomicIntegerFieldUpdater$AtomicIntegerFieldUpdaterImpl",
    "java/util/concurrent/atomic/AtomicLongFieldUpdater$CASUpdater",
    "java/util/concurrent/atomic/AtomicReferenceFieldUpdater$AtomicReferenceFieldUpdaterImpl",
];

/// For how many levels of arrays the elements in a constant field are `@Stable`.
pub fn stable_dimensions(field: &Field) -> u8 {
    let dimensions = field.descriptor.iter().take_while(|&&byte| byte == b'[').count() as u8;
    if field.flags.contains(FieldFlags::STABLE) { dimensions } else { 0 }
}

fn is_boot_field(field: &Field, class: &str) -> bool {
    field.class.name == class && field.class.loader.kind == LoaderKind::Boot
}

fn is_call_site_target(field: &Field) -> bool {
    field.name == "target" && is_boot_field(field, "java/lang/invoke/CallSite")
}

fn lifetime_of(field: &Field) -> Lifetime {
    match field.flags.contains(FieldFlags::STABLE) {
        // Such a static has its value once its class is initialized, be it the default.
        true if !(field.is_static() && is_trusted_final(field)) => Lifetime::Stable,
        _ if is_trusted_final(field) => Lifetime::Final,
        _ => Lifetime::Mutable,
    }
}

/// Whether only its constructor or class initializer gives the field a value.
pub fn is_trusted_final(field: &Field) -> bool {
    let class = field.class;
    if !field.access.contains(Access::FINAL) || is_call_site_target(field) {
        return false;
    }
    if field.is_static() {
        // JLS 17.5.4: the three standard streams change although they are final.
        !(is_boot_field(field, "java/lang/System") && ["in", "out", "err"].iter().any(|name| field.name == *name))
    } else {
        field.flags.contains(FieldFlags::TRUSTED_FINAL)
            || class.loader.kind == LoaderKind::Boot
                && (PACKAGES_WITH_TRUSTED_FINALS.iter().any(|name| class.package.name == *name)
                    || CLASSES_WITH_TRUSTED_FINALS.iter().any(|name| class.name == *name))
    }
}

fn read_of(object: Object, field: &Field) -> Read {
    Read { object, offset: field.offset, basic_type: field.basic_type }
}

/// The reference at `address`, which lies in the mirror of `class`.
fn read_of_slot(class: Ptr<Class>, address: u64) -> Read {
    let offset = (address as usize).wrapping_sub(class.mirror().address()) as u32;
    Read { object: Object::Mirror(class), offset, basic_type: BasicType::Reference }
}

impl Oracle<'_> {
    /// The value of a static field that the code of `user` reads, if it is a constant.
    pub fn static_value(&mut self, user: Ptr<Method>, field: Ptr<Field>) -> Option<Answer> {
        let lifetime = lifetime_of(&field);
        if lifetime == Lifetime::Mutable || !self.is_initialized(field.class) {
            return None;
        }
        let read = read_of(Object::Mirror(field.class), &field);
        self.constant(read, lifetime, |oracle| oracle.constants_named_by(user))
    }

    /// The value of a field of a constant object, if it is a constant too.
    pub fn field_value(&mut self, object: Object, field: Ptr<Field>) -> Option<Answer> {
        let class = self.class_of(object);
        if !class.is_subtype_of(field.class) {
            return None;
        }
        if is_call_site_target(&field) {
            return self.call_site_target(object, &field);
        }
        let lifetime = match lifetime_of(&field) {
            Lifetime::Mutable => return None,
            // A constant that has leaked from its constructor may be yet to get its value.
            Lifetime::Final if field.basic_type == BasicType::Reference => Lifetime::Stable,
            lifetime => lifetime,
        };
        // Whoever wants one field is likely to want the others.
        let others = |_: &mut Self| {
            let fields = class.lineage().flat_map(|class| class.fields.as_slice());
            let constant = fields.filter(|field| !field.is_static() && lifetime_of(field) != Lifetime::Mutable);
            constant.map(|field| (read_of(object, field), Lifetime::Stable)).collect()
        };
        self.constant(read_of(object, &field), lifetime, others)
    }

    /// An element of a constant array whose elements are `@Stable`.
    pub fn stable_element(&mut self, array: Object, index: i32) -> Option<Answer> {
        let Object::Other { class, length, .. } = array else { return None };
        let index = u32::try_from(index).ok().filter(|&index| class.is_array() && index < length && index < 1 << 28)?;
        let offset = ARRAY_DATA_OFFSET + (index << class.element_shift);
        self.constant(Read { object: array, offset, basic_type: class.element_type }, Lifetime::Stable, |_| Vec::new())
    }

    /// The resolved constant or appendix at `address`, in the pool of `user`.
    pub fn pool_reference(&mut self, user: Ptr<Method>, address: u64) -> Option<Answer> {
        let read = read_of_slot(user.version, address);
        let answer = self.constant(read, Lifetime::Final, |oracle| oracle.constants_named_by(user));
        if answer.is_none() {
            // The code will load the slot, whose place depends on the order of resolution.
            self.observe(Observation::Unrepeatable);
        }
        answer
    }

    /// The method that a constant `MemberName` stands for.
    pub fn member_method(&mut self, member: Object) -> Option<Ptr<Method>> {
        let field = self.named_field(member, "java/lang/invoke/MemberName", "vmtarget")?;
        let Answer::Bits(address) = self.constant(read_of(member, &field), Lifetime::Stable, |_| Vec::new())? else {
            return None;
        };
        let is_method = craton_layout::address_map::METHODS.contains(&(address as usize));
        // SAFETY: the runtime stores only the addresses of methods and fields there, and fields lie elsewhere.
        is_method.then(|| unsafe { Ptr::from_address(address as u32) })?
    }

    /// What `invokeBasic` runs for a constant method handle. A form that replaces another does the same.
    pub fn handle_entry(&mut self, handle: Object) -> Option<Ptr<Method>> {
        let field = self.named_field(handle, "java/lang/invoke/MethodHandle", "form")?;
        let Answer::Object(form) = self.field_value(handle, field)? else { return None };
        let field = self.named_field(form, "java/lang/invoke/LambdaForm", "vmentry")?;
        let read = read_of(form, &field);
        let answer @ Answer::Object(member) = self.constant(read, Lifetime::Mutable, |_| Vec::new())? else {
            return None;
        };
        let method = self.member_method(member)?;
        // A form that is interpreted gets a better entry later.
        if !method.name.starts_with(b"interpret_") {
            self.heap.keep(read, answer);
        }
        Some(method)
    }

    fn constants_named_by(&mut self, method: Ptr<Method>) -> Vec<(Read, Lifetime)> {
        let class = method.version;
        let mut wanted = Vec::new();
        for decoded in instructions(method.code.as_slice()).map_while(Result::ok) {
            match decoded.instruction {
                Instruction::GetStatic(index) => {
                    let entry = self.peek_resolution(class, index);
                    if let Some(field) = entry.field().filter(|_| entry.is_ready(Use::GET_STATIC)) {
                        wanted.push((read_of(Object::Mirror(field.class), &field), lifetime_of(&field)));
                    }
                }
                Instruction::Invoke(kind @ (InvokeKind::Dynamic | InvokeKind::Virtual), index) => {
                    let entry = self.peek_resolution(class, index);
                    let usage = if kind == InvokeKind::Dynamic { Use::INVOKE_DYNAMIC } else { Use::INVOKE_VIRTUAL };
                    if entry.is_ready(usage) && entry.dispatch() == Dispatch::Appendix {
                        wanted.push((read_of_slot(class, entry.data), Lifetime::Final));
                    }
                }
                Instruction::Ldc(index) => {
                    let entry = self.peek_resolution(class, index);
                    if entry.is_ready(Use::CONSTANT) && entry.kind == Resolved::CONSTANT_SLOT {
                        wanted.push((read_of_slot(class, entry.data), Lifetime::Final));
                    }
                }
                _ => {}
            }
        }
        wanted.retain(|&(_, lifetime)| lifetime != Lifetime::Mutable);
        wanted
    }

    pub fn class_of(&mut self, object: Object) -> Ptr<Class> {
        match object {
            Object::Mirror(_) => self.boot_class("java/lang/Class").expect("a mirror has a class"),
            Object::Other { class, .. } => class,
        }
    }

    fn named_field(&mut self, object: Object, holder: &str, name: &str) -> Option<Ptr<Field>> {
        let holder = self.class_of(object).lineage().find(|class| class.name == holder)?;
        holder.field(name)
    }

    fn call_site_target(&mut self, call_site: Object, field: &Field) -> Option<Answer> {
        let Object::Other { id, class, .. } = call_site else { return None };
        let is_constant = class.lineage().any(|class| class.name == "java/lang/invoke/ConstantCallSite");
        let lifetime = if is_constant { Lifetime::Stable } else { Lifetime::Mutable };
        let read = read_of(call_site, field);
        if !is_constant {
            // The field is final in name, so its value may have come along with those of others.
            self.heap.forget(read);
        }
        let answer = self.constant(read, lifetime, |_| Vec::new())?;
        let Answer::Object(Object::Other { id: target, .. }) = answer else { return None };
        if !is_constant {
            self.assume(Fact::CallSiteTarget { call_site: id, target });
        }
        Some(answer)
    }

    /// The value of one place. If that takes a round trip, it also fetches what `others` gives.
    fn constant(
        &mut self,
        read: Read,
        lifetime: Lifetime,
        others: impl FnOnce(&mut Self) -> Vec<(Read, Lifetime)>,
    ) -> Option<Answer> {
        if !self.is_known(read) {
            let mut wanted = vec![(read, lifetime)];
            wanted.extend(others(self).into_iter().filter(|other| other.0 != read));
            self.fetch(wanted);
        }
        let answer = self.transcript.reads[&read];
        if answer == Answer::Unknown || lifetime == Lifetime::Stable && is_default(answer) {
            return None;
        }
        self.observe(Observation::Value(read, answer));
        Some(answer)
    }

    /// Whether the transcript has the answer, which it takes from the cache if it can.
    fn is_known(&mut self, read: Read) -> bool {
        self.transcript.reads.contains_key(&read)
            || self.heap.cached(read).inspect(|&answer| _ = self.recall(|it| &mut it.reads, read, |_| answer)).is_some()
    }

    fn fetch(&mut self, mut wanted: Vec<(Read, Lifetime)>) {
        wanted.retain(|&(read, _)| !self.is_known(read));
        if !wanted.is_empty() {
            let answers = self.heap.fetch(&wanted);
            for ((read, _), answer) in wanted.into_iter().zip(answers) {
                self.recall(|it| &mut it.reads, read, |_| answer);
            }
        }
    }
}
