//! Checks the premises of a record against the running program, and gives its code the addresses of this run.
//!
//! Invariant: nothing here reaches a safepoint or does what the program could notice, and code comes out only if all
//! its premises have held within one call. Premises cannot cease to hold; the facts that can are left to installation.

use std::sync::atomic::Ordering::Acquire;

use craton_abi::code::{Fact, ObjectId};
use craton_jit_protocol::Object;
use craton_layout::{BasicType, Class, ClassState, Field, Method, Ptr, Shape, Symbol, Use};
use craton_maps::PackedMethod;
use craton_runtime::{Handle, Thread, Value};

use crate::miss::Miss;
use crate::obstacle::{Obstacle, ready_bits};
use crate::record::{ClassNumber, Content, MethodName, MethodNumber, Outcome, Place, Premise, Record};
use crate::renaming::{Renamer, number_of, rename};
use crate::roster::{ClassName, Roster};
use crate::saving::holds_reference;
use crate::values::field_at;

type Checked<T = ()> = Result<T, Obstacle>;

const UNRESOLVED: Obstacle = Obstacle::Passing(Miss::Unresolved);

fn require(holds: bool, otherwise: impl Into<Obstacle>) -> Checked {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

pub struct Checker<'a> {
    thread: &'a Thread,
    record: &'a Record,
    classes: Vec<Ptr<Class>>,
}

/// What the numbers of a record stand for in this run. It lasts until the thread's handles are released.
pub struct Bindings {
    classes: Vec<Ptr<Class>>,
    methods: Vec<Ptr<Method>>,
    objects: Vec<ObjectId>,
}

fn find_class(thread: &Thread, roster: &Roster, name: ClassName) -> Checked<Ptr<Class>> {
    let base = roster.find(name.base).ok_or(Obstacle::Absent(name.base))?;
    require(base.next_version.get().is_none(), Miss::Redefined)?;
    let array_of = |element: Ptr<Class>| {
        let create = || thread.mirror_if_loaded(element).and_then(|_| thread.quietly(|| thread.array_class(element)));
        element.array_class.get().or_else(create)
    };
    (0..name.dimensions).try_fold(base, |element, _| array_of(element)).ok_or(Obstacle::Passing(Miss::ClassNotLoaded))
}

impl<'a> Checker<'a> {
    pub fn new(thread: &'a Thread, roster: &Roster, record: &'a Record) -> Checked<Checker<'a>> {
        let mut classes = Vec::with_capacity(record.classes.len());
        for &name in &record.classes {
            classes.push(find_class(thread, roster, name)?);
        }
        Ok(Checker { thread, record, classes })
    }

    /// `first` is the premise to try first, and becomes the one that fails. `changed` gets a field whose value is not the
    /// saved one.
    pub fn check(self, first: &mut usize, changed: &dyn Fn(&Field, u64)) -> Checked<Bindings> {
        let record = self.record;
        record.compiled.facts.iter().try_for_each(|&fact| self.check_fact(fact))?;
        for index in (*first..record.premises.len()).chain(0..*first) {
            self.check_premise(record.premises[index]).inspect_err(|_| *first = index)?;
        }
        let mut objects = Vec::new();
        for &(place, content) in &record.constants {
            self.check_constant(place, content, &mut objects, changed)?;
        }
        // The roster holds classes weakly, and code that merely waits must not keep them from being unloaded.
        self.classes.iter().filter(|it| it.is_unloadable()).for_each(|&class| _ = self.thread.mirror_if_loaded(class));
        Ok(Bindings {
            methods: (0..record.methods.len() as u32).map(|number| self.method(number)).collect::<Checked<_>>()?,
            objects: objects.into_iter().map(|object| self.thread.object_id(object)).collect(),
            classes: self.classes,
        })
    }

    fn check_premise(&self, premise: Premise) -> Checked {
        match premise {
            Premise::Entry { class, index, ready, outcome } => {
                self.check_entry(self.class(class)?, index, Use::from_bits_retain(ready), outcome)
            }
            Premise::Name { context, found } => {
                let (context, expected) = (self.class(context)?, self.class(found)?);
                let load = || self.thread.quietly(|| self.thread.load_class(context.loader, &expected.name))?;
                let found = context.loader.find_class(expected.name).or_else(load);
                require(found.ok_or(UNRESOLVED)? == expected, Miss::OtherClass)
            }
        }
    }

    fn class(&self, number: ClassNumber) -> Checked<Ptr<Class>> {
        Ok(*self.classes.get(number as usize).ok_or(Miss::Damaged)?)
    }

    fn method(&self, number: MethodNumber) -> Checked<Ptr<Method>> {
        match self.record.methods.get(number as usize).ok_or(Miss::Damaged)? {
            &MethodName::Declared { class, index } => {
                Ok(Ptr::to(self.class(class)?.methods.get(usize::from(index)).ok_or(Miss::Damaged)?))
            }
            MethodName::Linker { class, name, descriptor } => {
                let (class, name, descriptor) = (self.class(*class)?, Symbol::intern(name), Symbol::intern(descriptor));
                let link = || self.thread.link_method(None, class, name, descriptor, false);
                self.thread.quietly(link).ok_or(UNRESOLVED)
            }
        }
    }

    /// Waits for the facts that have yet to come true.
    fn check_fact(&self, fact: Fact) -> Checked {
        let (class, state) = match fact {
            Fact::Initialized(class) => (class, ClassState::Initialized),
            Fact::OnlyImplementor { implementor, .. } => (implementor, ClassState::Linked),
            _ => return Ok(()),
        };
        let class = self.class(number_of(class))?;
        require(class.state() >= state, Obstacle::Early(class, state))
    }

    fn check_entry(&self, class: Ptr<Class>, index: u16, uses: Use, outcome: Outcome) -> Checked {
        let entry = class.pool.resolved.get(usize::from(index)).ok_or(Miss::Damaged)?;
        let ready = ready_bits(class, index);
        let has_target = matches!(outcome, Outcome::Class(_) | Outcome::Member);
        let is_settled =
            |ready| Use::from_bits_retain(ready).contains(uses) && (!has_target || entry.target.load(Acquire) != 0);
        if !is_settled(ready) {
            // Only Java code links a call site or computes a constant.
            if !matches!(outcome, Outcome::Adapter(_) | Outcome::Bits(_)) {
                self.thread.resolve_quietly(class, index, uses);
            }
            let ready = ready_bits(class, index);
            require(is_settled(ready), Obstacle::Unready { class, index, ready })?;
        }
        match outcome {
            Outcome::Class(expected) => require(entry.class() == Some(self.class(expected)?), Miss::OtherClass),
            Outcome::Adapter(expected) => require(entry.method() == Some(self.method(expected)?), Miss::OtherClass),
            Outcome::Bits(expected) => require(entry.data() == expected, Miss::OtherValue),
            Outcome::Member | Outcome::Any => Ok(()),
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
                return Err(Miss::OtherValue.into());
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
            _ => return Err(Miss::Damaged.into()),
        };
        require(holds, Obstacle::Passing(Miss::ConstantNotSet))
    }

    /// The holder has the class and length that it had when the place was saved, so it has that place.
    fn locate(&self, place: Place, objects: &[Handle]) -> Checked<(Handle, u32, BasicType)> {
        Ok(match place {
            Place::InMirror { class, offset, basic_type } => (Handle::mirror(self.class(class)?), offset, basic_type),
            Place::InObject { object, offset, basic_type } => {
                (*objects.get(object as usize).ok_or(Miss::Damaged)?, offset, basic_type)
            }
            Place::Pool { class, index } => {
                let class = self.class(class)?;
                require(class.pool.tag(index).is_some() && holds_reference(class, index), UNRESOLVED)?;
                let offset = class.pool.resolved(index).data() - class.mirror().address() as u64;
                (Handle::mirror(class), offset as u32, BasicType::Reference)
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
    pub fn apply(mut self, compiled: &mut PackedMethod) -> Result<(), Miss> {
        rename(compiled, &mut self)
    }
}

fn bind<T: Copy>(table: &[T], number: u32, place: &mut T) -> Result<(), Miss> {
    table.get(number as usize).map(|&bound| *place = bound).ok_or(Miss::Damaged)
}

impl Renamer for Bindings {
    type Error = Miss;

    fn class(&mut self, class: &mut Ptr<Class>) -> Result<(), Miss> {
        bind(&self.classes, number_of(*class), class)
    }

    fn method(&mut self, method: &mut Ptr<Method>) -> Result<(), Miss> {
        bind(&self.methods, number_of(*method), method)
    }

    fn object(&mut self, object: &mut ObjectId) -> Result<(), Miss> {
        bind(&self.objects, object.0, object)
    }
}
