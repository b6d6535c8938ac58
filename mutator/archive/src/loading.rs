//! Checks the premises of a record against the running program, and gives its code the addresses of this run.
//!
//! Invariant: nothing here reaches a safepoint or does what the program could notice, and code comes out only if all
//! its premises have held within one call. Premises cannot cease to hold; the facts that can are left to installation.

use std::sync::atomic::Ordering::Acquire;

use craton_abi::code::{CompiledMethod, Fact, ObjectId};
use craton_jit_protocol::Object;
use craton_layout::{BasicType, Class, ClassState, Field, Method, Ptr, Shape, Symbol, Use};
use craton_maps::Packed;
use craton_runtime::{Handle, Thread, Value};

use crate::miss::Miss;
use crate::record::{ClassNumber, Content, MethodName, MethodNumber, Outcome, Place, Premise, Record};
use crate::renaming::{Renamer, number_of, rename};
use crate::roster::Roster;
use crate::saving::holds_reference;
use crate::values::field_at;

type Checked<T = ()> = Result<T, Miss>;

fn require(holds: bool, otherwise: Miss) -> Checked {
    holds.then_some(()).ok_or(otherwise)
}

pub struct Checker<'a> {
    pub thread: &'a Thread,
    pub roster: &'a Roster,
    pub record: &'a Record,
}

/// What the numbers of a record stand for in this run. It lasts until the thread's handles are released.
pub struct Bindings {
    classes: Vec<Ptr<Class>>,
    methods: Vec<Ptr<Method>>,
    objects: Vec<ObjectId>,
}

impl Checker<'_> {
    /// `obstacle` is the condition to try first, and becomes the one that fails. `changed` gets a field whose value is
    /// not the saved one.
    pub fn check(&self, obstacle: &mut usize, changed: &dyn Fn(&Field, u64)) -> Checked<Bindings> {
        let record = self.record;
        let count = record.classes.len() + record.compiled.facts.len() + record.premises.len();
        for index in (*obstacle..count).chain(0..*obstacle) {
            self.check_condition(index).inspect_err(|_| *obstacle = index)?;
        }
        let mut objects = Vec::new();
        for &(place, content) in &record.constants {
            self.check_constant(place, content, &mut objects, changed)?;
        }
        Ok(Bindings {
            classes: (0..record.classes.len() as u32).map(|number| self.class(number)).collect::<Checked<_>>()?,
            methods: (0..record.methods.len() as u32).map(|number| self.method(number)).collect::<Checked<_>>()?,
            objects: objects.into_iter().map(|object| self.thread.object_id(object)).collect(),
        })
    }

    fn check_condition(&self, index: usize) -> Checked {
        let Record { classes, compiled, premises, .. } = self.record;
        let Some(index) = index.checked_sub(classes.len()) else { return self.class(index as u32).map(drop) };
        match index.checked_sub(compiled.facts.len()).map(|index| premises[index]) {
            None => self.check_fact(compiled.facts[index]),
            Some(Premise::Entry { class, index, ready, outcome }) => {
                self.check_entry(self.class(class)?, index, Use::from_bits_retain(ready), outcome)
            }
            Some(Premise::Name { context, found }) => {
                let (loader, expected) = (self.class(context)?.loader, self.class(found)?);
                let known = loader.find_class(expected.name);
                let found = known.or_else(|| self.thread.quietly(|| self.thread.load_class(loader, &expected.name))?);
                require(found.ok_or(Miss::Unresolved)? == expected, Miss::OtherClass)
            }
        }
    }

    fn class(&self, number: ClassNumber) -> Checked<Ptr<Class>> {
        let name = self.record.classes.get(number as usize).ok_or(Miss::Damaged)?;
        let base = self.roster.find(name.base).ok_or(Miss::ClassNotLoaded)?;
        require(base.next_version.get().is_none(), Miss::Redefined)?;
        let array_of = |element: Ptr<Class>| {
            element.array_class.get().or_else(|| self.thread.quietly(|| self.thread.array_class(element)))
        };
        (0..name.dimensions).try_fold(base, |element, _| array_of(element)).ok_or(Miss::ClassNotLoaded)
    }

    fn method(&self, number: MethodNumber) -> Checked<Ptr<Method>> {
        match self.record.methods.get(number as usize).ok_or(Miss::Damaged)? {
            &MethodName::Declared { class, index } => {
                self.class(class)?.methods.get(usize::from(index)).map(Ptr::to).ok_or(Miss::Damaged)
            }
            MethodName::Linker { class, name, descriptor } => {
                let (class, name, descriptor) = (self.class(*class)?, Symbol::intern(name), Symbol::intern(descriptor));
                let link = || self.thread.link_method(None, class, name, descriptor, false);
                self.thread.quietly(link).ok_or(Miss::Unresolved)
            }
        }
    }

    /// Waits for the facts that have yet to come true.
    fn check_fact(&self, fact: Fact) -> Checked {
        let reaches = |class, state| require(self.class(number_of(class))?.state() >= state, Miss::ClassNotInitialized);
        match fact {
            Fact::Initialized(class) => reaches(class, ClassState::Initialized),
            Fact::OnlyImplementor { implementor, .. } => reaches(implementor, ClassState::Linked),
            _ => Ok(()),
        }
    }

    fn check_entry(&self, class: Ptr<Class>, index: u16, uses: Use, outcome: Outcome) -> Checked {
        let entry = class.pool.resolved.get(usize::from(index)).ok_or(Miss::Damaged)?;
        let is_ready = || Use::from_bits_retain(entry.ready.load(Acquire)).contains(uses);
        let settle = |index: u16, is_settled: &dyn Fn() -> bool, uses| {
            if !is_settled() {
                self.thread.resolve_quietly(class, index, uses);
            }
            require(is_settled(), Miss::Unresolved)
        };
        match outcome {
            Outcome::Class(expected) => {
                let owner = class.pool.member(index).map_or(index, |member| member.owner);
                let found = || class.pool.resolved(owner).class();
                settle(owner, &|| found().is_some(), Use::CLASS)?;
                require(found() == Some(self.class(expected)?), Miss::OtherClass)?;
                settle(index, &|| is_ready() && entry.target.load(Acquire) != 0, uses)
            }
            Outcome::Adapter(expected) => {
                require(is_ready(), Miss::Unresolved)?;
                require(entry.method() == Some(self.method(expected)?), Miss::OtherClass)
            }
            Outcome::Bits(expected) => {
                require(is_ready(), Miss::Unresolved)?;
                require(entry.data() == expected, Miss::OtherValue)
            }
            Outcome::Any => settle(index, &is_ready, uses),
        }
    }

    fn check_constant(
        &self,
        place: Place,
        expected: Content,
        objects: &mut Vec<Handle>,
        changed: &dyn Fn(&Field, u64),
    ) -> Checked {
        let (holder, offset, basic_type) = self.locate(place, objects)?;
        let value = self.thread.get_value(holder, offset as usize, basic_type);
        let holds = match (expected, value) {
            (Content::Null, value) => return require(value.bits() == 0, Miss::OtherValue),
            (Content::Bits(bits), value) if value.bits() == bits => true,
            // A stable field may get its value later. So may a call site, and a handle its form.
            (_, value) if value.bits() == 0 => false,
            (Content::Bits(_), value) => {
                field_at(described(holder), offset).inspect(|field| changed(field, value.bits()));
                return Err(Miss::OtherValue);
            }
            (Content::Method(method), value) => value.bits() == u64::from(self.method(method)?.address()),
            (Content::Mirror(class), Value::Ref(Some(object))) => object.raw() == self.class(class)?.mirror(),
            (Content::SameObject(number), Value::Ref(Some(object))) => {
                objects.get(number as usize).is_some_and(|earlier| earlier.is(object))
            }
            (Content::NewObject { class, length }, Value::Ref(Some(object))) => {
                let is_new = !objects.iter().any(|earlier| earlier.is(object));
                objects.push(object);
                let class = self.class(class)?;
                is_new && object.class() == class && (!class.is_array() || object.length() == length)
            }
            _ => return Err(Miss::Damaged),
        };
        require(holds, Miss::ConstantNotSet)
    }

    /// The holder has the class and length that it had when the place was saved, so it has that place.
    fn locate(&self, place: Place, objects: &[Handle]) -> Checked<(Handle, u32, BasicType)> {
        let mirror = |class| self.thread.mirror_if_loaded(class).ok_or(Miss::ClassNotLoaded);
        Ok(match place {
            Place::InMirror { class, offset, basic_type } => (mirror(self.class(class)?)?, offset, basic_type),
            Place::InObject { object, offset, basic_type } => {
                (*objects.get(object as usize).ok_or(Miss::Damaged)?, offset, basic_type)
            }
            Place::Pool { class, index } => {
                let class = self.class(class)?;
                require(class.pool.tag(index).is_some() && holds_reference(class, index), Miss::Unresolved)?;
                let offset = class.pool.resolved(index).data() - class.mirror().address() as u64;
                (mirror(class)?, offset as u32, BasicType::Reference)
            }
        })
    }
}

/// Enough to find the object's fields.
pub fn described(object: Handle) -> Object {
    match object.class() {
        class if class.shape == Shape::Mirror => Object::Mirror(object.as_class()),
        class => Object::Other { id: ObjectId(0), class, length: 0 },
    }
}

impl Bindings {
    pub fn apply(mut self, mut compiled: CompiledMethod, maps: &Packed) -> Checked<CompiledMethod> {
        craton_maps::unpack(maps, &mut compiled.tier).map_err(|_| Miss::Damaged)?;
        rename(&mut compiled, &mut self)?;
        Ok(compiled)
    }
}

fn bind<T: Copy>(table: &[T], number: u32, place: &mut T) -> Checked {
    table.get(number as usize).map(|&bound| *place = bound).ok_or(Miss::Damaged)
}

impl Renamer for Bindings {
    type Error = Miss;

    fn class(&mut self, class: &mut Ptr<Class>) -> Checked {
        bind(&self.classes, number_of(*class), class)
    }

    fn method(&mut self, method: &mut Ptr<Method>) -> Checked {
        bind(&self.methods, number_of(*method), method)
    }

    fn object(&mut self, object: &mut ObjectId) -> Checked {
        bind(&self.objects, object.0, object)
    }
}
