//! Turns a compilation into a record.
//!
//! Invariant: all that the compiler has observed becomes a premise, or else the code is not saved.

use std::sync::atomic::Ordering::{Acquire, Relaxed};

use craton_abi::code::{Fact, ObjectId};
use craton_bytecode::{Instruction, instructions};
use craton_jit_protocol::{Answer, Object, Observation, Read};
use craton_layout::address_map::METHODS;
use craton_layout::{BasicType, Class, Dispatch, Field, FieldFlags, Method, MethodFlags, Ptr, Resolved, Tag};
use craton_maps::PackedMethod;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::miss::Refusal::{self, RunTimeData, Unrepeatable};
use crate::record::{ClassNumber, Content, MethodName, MethodNumber, ObjectNumber, Outcome, Place, Premise, Record};
use crate::renaming::{Renamer, disguise, rename};
use crate::roster::{ClassName, Roster};
use crate::values::{field_at, is_jdk_state, is_small, may_save};

struct Saver<'a> {
    roster: &'a mut Roster,
    classes: Vec<ClassName>,
    class_numbers: FxHashMap<Ptr<Class>, ClassNumber>,
    methods: Vec<MethodName>,
    method_numbers: FxHashMap<Ptr<Method>, MethodNumber>,
    object_numbers: FxHashMap<ObjectId, ObjectNumber>,
    /// Literals and the JDK's tables, whose contents are no data of the program.
    public_objects: FxHashSet<ObjectId>,
    /// The class entries that are among the premises for the sake of members.
    owners: FxHashSet<(ClassNumber, u16)>,
    premises: Vec<Premise>,
    constants: Vec<(Place, Content)>,
}

pub fn save(roster: &mut Roster, mut compiled: PackedMethod, observations: &[Observation]) -> Result<Record, Refusal> {
    let (classes, class_numbers, methods, method_numbers) = Default::default();
    let (object_numbers, public_objects, owners, premises, constants) = Default::default();
    let mut saver = Saver {
        roster,
        classes,
        class_numbers,
        methods,
        method_numbers,
        object_numbers,
        public_objects,
        owners,
        premises,
        constants,
    };
    match compiled.outline.optimized() {
        None => baseline_observations(&compiled).into_iter().try_for_each(|it| saver.add(it))?,
        Some(outline) if !outline.kernels.is_empty() => return Err(Unrepeatable),
        Some(_) => observations.iter().try_for_each(|&it| saver.add(it))?,
    }
    rename(&mut compiled, &mut saver)?;
    let Saver { classes, methods, premises, constants, .. } = saver;
    Ok(Record { classes, methods, premises, constants, compiled })
}

/// The methods whose bytecode the code runs.
pub fn sources(compiled: &PackedMethod) -> impl Iterator<Item = Ptr<Method>> {
    let inlined = compiled.facts.iter().filter_map(|fact| if let Fact::Inlined(it) = *fact { Some(it) } else { None });
    inlined.chain([compiled.method])
}

/// Baseline code builds on those entries of its instructions that were ready, which are among those that are now.
fn baseline_observations(compiled: &PackedMethod) -> Vec<Observation> {
    use Instruction::{CheckCast, GetField, GetStatic, InstanceOf, Invoke, Ldc, Ldc2, New, PutField, PutStatic};
    let (mut observations, mut seen) = (Vec::new(), FxHashSet::default());
    for method in sources(compiled) {
        let class = method.version;
        for at in instructions(&method.code).map_while(Result::ok) {
            let index = match at.instruction {
                GetField(index) | PutField(index) | GetStatic(index) | PutStatic(index) | Invoke(_, index) => index,
                Ldc(index) | Ldc2(index) | New(index) | CheckCast(index) | InstanceOf(index) => index,
                Instruction::NewReferenceArray(index) | Instruction::NewMultiArray(index, _) => index,
                _ => continue,
            };
            let ready = class.pool.resolved.get(usize::from(index)).map_or(0, |entry| entry.ready.load(Acquire));
            if ready != 0 && seen.insert((class, index)) {
                observations.push(Observation::Entry { class, index, ready });
            }
        }
    }
    observations
}

/// The place of a method among those of its class.
pub fn index_of(method: Ptr<Method>) -> Option<u16> {
    let methods = method.class.methods;
    let index = method.address().checked_sub(methods.address())? as usize / size_of::<Method>();
    (index < methods.len()).then_some(index as u16)
}

/// The entry whose constant or appendix lies at `offset` in the mirror.
fn entry_at(class: Ptr<Class>, offset: u32) -> Option<u16> {
    let address = class.mirror().address() as u64 + u64::from(offset);
    let is_it = |index: u16| class.pool.resolved(index).data() == address && holds_reference(class, index);
    (1..class.pool.resolved.len()).map(|index| index as u16).find(|&index| is_it(index))
}

/// Whether the `data` of the entry is the address of a reference.
pub fn holds_reference(class: Ptr<Class>, index: u16) -> bool {
    let entry = class.pool.resolved(index);
    entry.ready.load(Acquire) != 0
        && match class.pool.tag(index) {
            Some(Tag::Method | Tag::InvokeDynamic) => entry.dispatch() == Dispatch::Appendix,
            Some(Tag::String | Tag::MethodType | Tag::MethodHandle | Tag::Dynamic) => {
                entry.kind.load(Relaxed) == Resolved::CONSTANT_SLOT
            }
            _ => false,
        }
}

impl Saver<'_> {
    fn class_number(&mut self, class: Ptr<Class>) -> Result<ClassNumber, Refusal> {
        if let Some(&number) = self.class_numbers.get(&class) {
            return Ok(number);
        }
        let name = self.roster.name_of(class).filter(|_| class.next_version.get().is_none());
        self.classes.push(name.ok_or(Unrepeatable)?);
        Ok(*self.class_numbers.entry(class).or_insert(self.classes.len() as u32 - 1))
    }

    fn method_number(&mut self, method: Ptr<Method>) -> Result<MethodNumber, Refusal> {
        if let Some(&number) = self.method_numbers.get(&method) {
            return Ok(number);
        }
        let class = self.class_number(method.class)?;
        self.methods.push(match method.flags.contains(MethodFlags::LINKER) {
            true => MethodName::Linker { class, name: method.name.to_vec(), descriptor: method.descriptor.to_vec() },
            false => MethodName::Declared { class, index: index_of(method).ok_or(Unrepeatable)? },
        });
        Ok(*self.method_numbers.entry(method).or_insert(self.methods.len() as u32 - 1))
    }

    fn add(&mut self, observation: Observation) -> Result<(), Refusal> {
        let premise = match observation {
            Observation::Entry { class, index, ready } => self.entry(class, index, ready)?,
            Observation::Name { context, found } => {
                let (is_implied, found) = (is_known_everywhere(found), self.class_number(found)?);
                if is_implied {
                    return Ok(());
                }
                Premise::Name { context: self.class_number(context)?, found }
            }
            Observation::Value(read, answer) => return self.constant(read, answer),
            Observation::Unrepeatable => return Err(Unrepeatable),
        };
        self.premises.push(premise);
        Ok(())
    }

    fn entry(&mut self, holder: Ptr<Class>, index: u16, mut ready: u8) -> Result<Premise, Refusal> {
        let (class, pool) = (self.class_number(holder)?, holder.pool);
        let tag = pool.tag(index).ok_or(Unrepeatable)?;
        let entry = pool.resolved(index);
        let outcome = match tag {
            Tag::Method | Tag::InvokeDynamic if entry.dispatch() == Dispatch::Appendix => {
                ready |= entry.ready.load(Acquire);
                Outcome::Adapter(self.method_number(entry.method().filter(|_| ready != 0).ok_or(Unrepeatable)?)?)
            }
            Tag::Class => Outcome::Class(self.class_number(entry.class().ok_or(Unrepeatable)?)?),
            Tag::Field | Tag::Method | Tag::InterfaceMethod => {
                let owner = pool.member(index).ok_or(Unrepeatable)?.owner;
                if self.owners.insert((class, owner)) {
                    self.add(Observation::Entry { class: holder, index: owner, ready: 0 })?;
                }
                Outcome::Member
            }
            Tag::Dynamic if !holds_reference(holder, index) => {
                Outcome::Bits(Some(entry.data()).filter(|&bits| is_small(BasicType::Long, bits)).ok_or(RunTimeData)?)
            }
            _ => Outcome::Any,
        };
        Ok(Premise::Entry { class, index, ready, outcome })
    }

    fn constant(&mut self, Read { object, offset, basic_type }: Read, answer: Answer) -> Result<(), Refusal> {
        let field = field_at(object, offset);
        let (place, is_literal, is_in_public) = match object {
            Object::Other { id, .. } => {
                let object = *self.object_numbers.get(&id).ok_or(Unrepeatable)?;
                (Place::InObject { object, offset, basic_type }, false, self.public_objects.contains(&id))
            }
            Object::Mirror(holder) => match (self.class_number(holder)?, field) {
                (class, Some(field)) => {
                    let is_of_jdk = field.is_static() && is_jdk_state(field);
                    (Place::InMirror { class, offset, basic_type }, field.constant_value != 0, is_of_jdk)
                }
                (class, None) => {
                    let index = entry_at(holder, offset).ok_or(Unrepeatable)?;
                    (Place::Pool { class, index }, holder.pool.tag(index) == Some(Tag::String), false)
                }
            },
        };
        let content = match answer {
            Answer::Bits(bits) if let Some(field) = field.filter(|it| it.flags.contains(FieldFlags::INJECTED)) => {
                self.injected(field, bits)?
            }
            Answer::Bits(bits) if is_in_public || field.is_some_and(|it| may_save(it, bits)) => Content::Bits(bits),
            Answer::Bits(_) => return Err(RunTimeData),
            Answer::Null => Content::Null,
            Answer::Object(Object::Mirror(class)) => Content::Mirror(self.class_number(class)?),
            Answer::Object(Object::Other { id, class, length }) => {
                if is_literal || is_in_public && class.is_array() {
                    self.public_objects.insert(id);
                }
                let next = self.object_numbers.len() as u32;
                match *self.object_numbers.entry(id).or_insert(next) {
                    number if number == next => Content::NewObject { class: self.class_number(class)?, length },
                    number => Content::SameObject(number),
                }
            }
            Answer::Unknown => return Err(Unrepeatable),
        };
        self.constants.push((place, content));
        Ok(())
    }

    /// The VM's own fields hold addresses.
    fn injected(&mut self, field: &Field, bits: u64) -> Result<Content, Refusal> {
        let is_method = field.name == "vmtarget" && METHODS.contains(&(bits as usize));
        // SAFETY: the runtime stores only the addresses of methods and fields there, and fields lie elsewhere.
        let method = is_method.then(|| unsafe { Ptr::from_address(bits as u32) }).flatten();
        self.method_number(method.ok_or(Unrepeatable)?).map(Content::Method)
    }
}

/// No loader can give another class for its name.
fn is_known_everywhere(class: Ptr<Class>) -> bool {
    class.loader.kind == craton_layout::LoaderKind::Boot && class.name.starts_with(b"java/")
}

impl Renamer for Saver<'_> {
    type Error = Refusal;

    fn class(&mut self, class: &mut Ptr<Class>) -> Result<(), Refusal> {
        self.class_number(*class).map(|number| *class = disguise(number))
    }

    fn method(&mut self, method: &mut Ptr<Method>) -> Result<(), Refusal> {
        self.method_number(*method).map(|number| *method = disguise(number))
    }

    fn object(&mut self, object: &mut ObjectId) -> Result<(), Refusal> {
        self.object_numbers.get(object).map(|&number| *object = ObjectId(number)).ok_or(Unrepeatable)
    }
}
