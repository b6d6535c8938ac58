//! Which classes exist, and what follows from those that do not.
//!
//! Invariant: an answer that loading another class could falsify is recorded as a `Fact`.

use craton_abi::code::Fact;
use craton_jit_protocol::Observation;
use craton_layout::{Access, BasicType, Class, Method, Ptr, Symbol, root};

use crate::Oracle;
use crate::transcript::ClassQuestion;

impl Oracle<'_> {
    fn class_answer(&mut self, question: ClassQuestion) -> Option<Ptr<Class>> {
        self.recall(
            |it| &mut it.classes,
            question,
            |question| match question {
                ClassQuestion::ArrayOf(class) => class.array_class.get(),
                ClassQuestion::FirstSubclass(class) => class.first_subclass.get(),
                ClassQuestion::Implementor(class) => class.implementor.get(),
                ClassQuestion::Named(context, name) => {
                    let name = Symbol::find(name)?;
                    // No other loader may define a class under `java/`, short of the platform's in its own packages.
                    let in_boot = || root().boot_loader.get()?.find_class(name).filter(|_| name.starts_with(b"java/"));
                    context.loader.find_class(name).or_else(in_boot)
                }
            },
        )
    }

    pub fn boot_class(&mut self, name: &str) -> Option<Ptr<Class>> {
        let object = root().basic_class(BasicType::Reference);
        self.named_class(object, name.as_bytes())
    }

    fn named_class(&mut self, context: Ptr<Class>, name: &[u8]) -> Option<Ptr<Class>> {
        let found = self.class_answer(ClassQuestion::Named(context, name.into()))?;
        self.observe(Observation::Name { context, found });
        Some(found)
    }

    pub fn array_class(&mut self, element: Ptr<Class>) -> Option<Ptr<Class>> {
        self.class_answer(ClassQuestion::ArrayOf(element))
    }

    /// The class that a field descriptor in `context` stands for, if it is loaded.
    pub fn class_described(&mut self, context: Ptr<Class>, descriptor: &[u8]) -> Option<Ptr<Class>> {
        match descriptor {
            [b'[', element @ ..] => self.class_described(context, element).and_then(|class| self.array_class(class)),
            [b'L', name @ .., b';'] => self.named_class(context, name),
            &[letter] => Some(root().basic_class(BasicType::from_letter(letter)?)),
            _ => None,
        }
    }

    /// What a call of `method` runs on an instance of exactly `class`, unless that is abstract.
    pub fn select(&mut self, class: Ptr<Class>, method: Ptr<Method>) -> Option<Ptr<Method>> {
        let selected = self.recall(|it| &mut it.selections, (class, method), |_| class.select(method));
        selected.filter(|method| !method.is_abstract())
    }

    /// What a call of `method` runs, which differs once an agent has redefined it. Nothing is recorded.
    pub fn newest(&mut self, method: Ptr<Method>) -> Ptr<Method> {
        self.recall(|it| &mut it.newest, method, |_| method.newest())
    }

    /// The only concrete subtype of an interface or abstract class so far. Nothing is recorded.
    pub fn only_implementor(&mut self, supertype: Ptr<Class>) -> Option<Ptr<Class>> {
        self.class_answer(ClassQuestion::Implementor(supertype)).filter(|&class| class != supertype)
    }

    /// The class of every instance of `class`, which is no interface, if they all have the same.
    pub fn only_class(&mut self, class: Ptr<Class>) -> Option<Ptr<Class>> {
        if let Some(element) = class.element {
            return (element.is_primitive() || self.is_leaf(element)).then_some(class);
        }
        if !class.access.contains(Access::ABSTRACT) {
            return self.is_leaf(class).then_some(class);
        }
        let implementor = self.only_implementor(class).filter(|_| !class.is_interface())?;
        self.assume(Fact::OnlyImplementor { supertype: class, implementor });
        Some(implementor)
    }

    /// Whether `class` has no subtype but itself.
    pub fn is_leaf(&mut self, class: Ptr<Class>) -> bool {
        if let Some(element) = class.element {
            // An array of a class can exist before that class is linked, and so known as a subclass.
            let base = element.base_element();
            return base.is_primitive() || base.access.contains(Access::FINAL);
        }
        if class.access.contains(Access::FINAL) {
            return true;
        }
        let is_leaf = !class.is_interface() && self.class_answer(ClassQuestion::FirstSubclass(class)).is_none();
        if is_leaf {
            self.assume(Fact::NoSubclass(class));
        }
        is_leaf
    }

    /// What a call of `method` runs on every instance of `class`, which is no interface, if that is one method.
    pub fn only_target(&mut self, class: Ptr<Class>, method: Ptr<Method>) -> Option<Ptr<Method>> {
        if let Some(target) = self.select(class, method).filter(|target| !target.class.is_interface()) {
            if !target.is_dispatched() {
                return Some(target);
            }
            let ask = |_: &_| target.state().overridden.load(std::sync::atomic::Ordering::Acquire);
            if !self.recall(|it| &mut it.overridden, target, ask) {
                self.assume(Fact::NotOverridden(target));
                return Some(target);
            }
        }
        self.only_class(class).and_then(|class| self.select(class, method))
    }
}
