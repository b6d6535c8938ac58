//! Checks a compiled method before the runtime follows anything in it.
//!
//! Invariant: what passes can be installed, walked and deoptimized without an access outside its own tables, its frame
//! or real metadata. Whether the machine code does what the bytecode says is beyond these checks.

use std::mem::offset_of;
use std::ops::Range;

use craton_abi::code::{
    BaselineMaps, CompiledMethod, Constant, Fact, Location, OptimizedMaps, Scope, Site, Slot, Target, Tier, Value,
    VirtualObject,
};
use craton_abi::registers::{RSP, THREAD};
use craton_jit_protocol::{Answer, Object, Observation, Task};
use craton_layout::object::{ARRAY_DATA_OFFSET, HEADER_BYTES, array_size};
use craton_layout::{Arena, BasicType, Class, Method, Ptr, Shape};

const MAX_CODE_BYTES: usize = 16 << 20;
/// `Location` cannot reach further.
const MAX_FRAME_BYTES: u32 = 8 << 16;
const REGISTERS: u8 = 16;

/// The error names what is wrong.
type Checked = Result<(), &'static str>;

fn require(holds: bool, what: &'static str) -> Checked {
    holds.then_some(()).ok_or(what)
}

/// The word at `offset` of a `T` at `address`, if the arena has handed out room for one there.
fn word_of<T>(arena: Arena, address: u32, offset: usize) -> Option<u32> {
    let (address, used) = (address as usize, arena.used());
    let fits = address.is_multiple_of(align_of::<T>()) && used.start <= address && address + size_of::<T>() <= used.end;
    // SAFETY: the word is aligned and mapped, and any bits are a `u32`.
    fits.then(|| unsafe { ((address + offset) as *const u32).read_volatile() })
}

/// No other record holds its own address at that place. A class without a mirror is still being defined.
pub fn is_class(class: Ptr<Class>) -> bool {
    let word = |offset| word_of::<Class>(Arena::Mutable, class.address(), offset);
    word(offset_of!(Class, this)) == Some(class.address()) && word(offset_of!(Class, mirror)) != Some(0)
}

/// The arena holds nothing else; a record is zero until it is written.
fn is_method(method: Ptr<Method>) -> bool {
    word_of::<Method>(Arena::Methods, method.address(), offset_of!(Method, class)).is_some_and(|class| class != 0)
}

pub fn check(task: Task, compiled: &CompiledMethod) -> Checked {
    let size = compiled.code.len();
    require((1..=MAX_CODE_BYTES).contains(&size), "code size")?;
    for relocation in &compiled.relocations {
        require(relocation.offset as usize + 4 <= size, "relocation offset")?;
        require(is_target(relocation.target), "relocation target")?;
    }
    require(compiled.facts.iter().all(|&fact| is_fact(fact)), "fact")?;
    match (task, &compiled.tier) {
        (Task::Baseline(method), Tier::Baseline(maps)) if method == compiled.method => {
            check_baseline(&method, maps, size as u32)
        }
        (Task::Optimize { method, osr_bci }, Tier::Optimized(maps))
            if method == compiled.method && osr_bci == maps.osr_bci =>
        {
            Optimized { method, maps, size: size as u32 }.check()
        }
        _ => Err("method or tier"),
    }
}

/// Saving code follows the classes that these name.
pub fn check_observations(observations: &[Observation]) -> Checked {
    let is_object = |(Object::Mirror(class) | Object::Other { class, .. })| is_class(class);
    let is_sound = |observation: &Observation| match *observation {
        Observation::Entry { class, .. } => is_class(class),
        Observation::Name { context, found } => is_class(context) && is_class(found),
        Observation::Value(read, Answer::Object(value)) => is_object(read.object) && is_object(value),
        Observation::Value(read, _) => is_object(read.object),
        Observation::Unrepeatable => true,
    };
    require(observations.iter().all(is_sound), "observation")
}

fn is_target(target: Target) -> bool {
    match target {
        Target::Class(class) | Target::Mirror(class) | Target::Resolved(class) => is_class(class),
        Target::Method(method) | Target::Profile(method) => is_method(method),
        // Installation looks ids up with care.
        Target::ObjectSlot(_) | Target::Code => true,
    }
}

fn is_fact(fact: Fact) -> bool {
    match fact {
        Fact::NotOverridden(method) | Fact::Inlined(method) => is_method(method),
        Fact::NoSubclass(class) | Fact::Initialized(class) => is_class(class),
        Fact::OnlyImplementor { supertype, implementor } => is_class(supertype) && is_class(implementor),
        Fact::CallSiteTarget { .. } => true,
    }
}

fn check_baseline(method: &Method, maps: &BaselineMaps, size: u32) -> Checked {
    let is_pair = |offset: u32, bci: u16| offset < size && usize::from(bci) < method.code.len();
    require(maps.calls.is_sorted_by(|a, b| a.0 < b.0), "order of calls")?;
    // A call that never returns may end the code.
    require(maps.calls.iter().all(|&(offset, bci)| is_pair(offset.wrapping_sub(1), bci)), "call")?;
    require(maps.entries.is_sorted_by(|a, b| a.0 < b.0), "order of entries")?;
    require(maps.entries.iter().all(|&(bci, offset)| is_pair(offset, bci)), "entry")
}

fn run_of<'a, T>(pool: &'a [T], range: &Range<u32>) -> Result<&'a [T], &'static str> {
    pool.get(range.start as usize..range.end as usize).ok_or("range")
}

struct Optimized<'a> {
    method: Ptr<Method>,
    maps: &'a OptimizedMaps,
    size: u32,
}

impl Optimized<'_> {
    fn check(&self) -> Checked {
        let maps = self.maps;
        require(maps.frame_size.is_multiple_of(8) && maps.frame_size <= MAX_FRAME_BYTES, "frame size")?;
        require(maps.sites.is_sorted_by(|a, b| a.offset < b.offset), "order of sites")?;
        require(maps.null_faults.is_sorted_by_key(|fault| fault.0), "order of null faults")?;
        require(maps.null_faults.iter().all(|&(from, to)| from.max(to) < self.size), "null fault")?;
        require(maps.references.iter().all(|&location| self.is_location(location)), "reference location")?;
        require(maps.values.iter().all(|entry| self.is_value(entry.value)), "value")?;
        let is_constant = |constant: &Constant| !matches!(*constant, Constant::Mirror(class) if !is_class(class));
        require(maps.constants.iter().all(is_constant), "constant")?;
        require(maps.kernels.iter().all(|kernel| kernel.is_well_formed()), "kernel")?;
        maps.sites.iter().try_for_each(|site| self.check_site(site))?;
        maps.scopes.iter().enumerate().try_for_each(|(index, scope)| self.check_scope(index, scope))?;
        maps.virtual_objects.iter().try_for_each(|object| self.check_virtual(object))
    }

    fn check_site(&self, site: &Site) -> Checked {
        run_of(&self.maps.references, &site.references)?;
        require(site.offset < self.size && site.landing_pad.is_none_or(|pad| pad < self.size), "site offset")?;
        require(site.scope.is_none_or(|scope| (scope as usize) < self.maps.scopes.len()), "scope of a site")
    }

    fn check_scope(&self, index: usize, scope: &Scope) -> Checked {
        let method = scope.method;
        require(is_method(method) && usize::from(scope.bci) < method.code.len(), "method or bci of a scope")?;
        require(scope.caller.map_or(method == self.method, |caller| (caller as usize) < index), "caller of a scope")?;
        // A frame has one spare operand slot.
        require(scope.stack_depth <= method.max_stack.saturating_add(1), "stack depth")?;
        let is_slot = |slot| match slot {
            Slot::Local(index) => index < method.max_locals,
            Slot::Operand(index) => index <= method.max_stack,
            Slot::MethodLock | Slot::ElidedLock => true,
        };
        require(run_of(&self.maps.values, &scope.values)?.iter().all(|entry| is_slot(entry.slot)), "slot")
    }

    fn check_virtual(&self, object: &VirtualObject) -> Checked {
        let class = object.class;
        require(is_class(class) && class.shape != Shape::Mirror, "class of a virtual object")?;
        let data = match class.is_array() {
            true => ARRAY_DATA_OFFSET as usize..array_size(class.element_shift, object.length),
            false => HEADER_BYTES as usize..class.instance_size as usize,
        };
        let is_field = |&(offset, basic_type, value): &(u32, BasicType, Value)| {
            let mut holds_reference = class.shape == Shape::ReferenceArray;
            class.for_each_reference_offset(|other| holds_reference |= other == offset);
            data.contains(&(offset as usize))
                && offset.trailing_zeros() >= basic_type.size_shift().into()
                && holds_reference == (basic_type == BasicType::Reference)
                && self.is_value(value)
        };
        require(object.fields.iter().all(is_field), "field of a virtual object")
    }

    fn is_location(&self, location: Location) -> bool {
        match location {
            Location::Register(number) | Location::WideRegister(number) => is_saved(number),
            Location::Stack(word) | Location::WideStack(word) => self.is_in_frame(word),
        }
    }

    fn is_value(&self, value: Value) -> bool {
        match value {
            Value::General(_, number) => is_saved(number),
            Value::Float(_, number) => number < REGISTERS,
            Value::Stack(_, word) => self.is_in_frame(word),
            Value::Small(_) => true,
            Value::Constant(index) => usize::from(index) < self.maps.constants.len(),
            Value::Virtual(index) => usize::from(index) < self.maps.virtual_objects.len(),
        }
    }

    fn is_in_frame(&self, word: u16) -> bool {
        8 * u32::from(word) < self.maps.frame_size
    }
}

fn is_saved(register: u8) -> bool {
    register < REGISTERS && register != RSP && register != THREAD
}

#[cfg(test)]
mod tests {
    use craton_abi::code::{Relocation, SlotValue};
    use craton_layout::{Access, Kind, MethodFlags, Slice, Symbol, mapping};

    use super::*;

    fn pointer<T: 'static>(address: u32) -> Ptr<T> {
        // SAFETY: the checks do not follow a pointer that they refuse, nor a method's class.
        unsafe { Ptr::from_address(address) }.unwrap()
    }

    fn sound_code() -> (Task, CompiledMethod) {
        mapping::create_metadata().unwrap();
        let name = Symbol::intern(b"name");
        let method = Arena::Methods.allocate(Method {
            class: pointer(64),
            name,
            descriptor: name,
            code: Arena::Immutable.copy(&[0; 10]),
            resolved: None,
            frame_size: 56,
            max_locals: 2,
            max_stack: 1,
            access: Access::STATIC,
            flags: MethodFlags::empty(),
            handlers: Slice::EMPTY,
            table_offset: 0,
            argument_slots: 0,
            result: BasicType::Void,
            float_arguments: 0,
            lines: Slice::EMPTY,
            version: pointer(64),
        });
        let site = Site { offset: 15, references: 0..1, scope: Some(0), in_call: false, trap: None, landing_pad: None };
        let maps = OptimizedMaps {
            frame_size: 24,
            sites: vec![site],
            references: vec![Location::Stack(2)],
            scopes: vec![Scope { method, bci: 9, stack_depth: 0, caller: None, values: 0..1 }],
            values: vec![SlotValue { slot: Slot::Local(1), value: Value::Stack(Kind::Reference, 2) }],
            ..OptimizedMaps::default()
        };
        let relocations = vec![Relocation { offset: 12, target: Target::Method(method) }];
        let (code, facts, tier) = (vec![0; 16], vec![Fact::Inlined(method)], Tier::Optimized(maps));
        (Task::Optimize { method, osr_bci: None }, CompiledMethod { method, code, relocations, facts, tier })
    }

    fn maps(compiled: &mut CompiledMethod) -> &mut OptimizedMaps {
        let Tier::Optimized(maps) = &mut compiled.tier else { unreachable!() };
        maps
    }

    #[test]
    fn each_step_beyond_a_bound_is_refused() {
        type Damage = fn(&mut CompiledMethod);
        let cases: &[(&str, Damage)] = &[
            ("code size", |c| c.code.clear()),
            ("relocation offset", |c| c.relocations[0].offset += 1),
            ("relocation target", |c| c.relocations[0].target = Target::Method(pointer(c.method.address() + 4))),
            ("relocation target", |c| c.relocations[0].target = Target::Class(pointer(c.method.address()))),
            ("fact", |c| c.facts[0] = Fact::Inlined(pointer(c.method.address() + 64))),
            ("fact", |c| c.facts[0] = Fact::NoSubclass(pointer(Arena::Mutable.allocate_bytes(4096, 64) as u32))),
            ("method or tier", |c| maps(c).osr_bci = Some(0)),
            ("method or tier", |c| c.tier = Tier::Baseline(BaselineMaps::default())),
            ("site offset", |c| maps(c).sites[0].offset += 1),
            ("site offset", |c| maps(c).sites[0].landing_pad = Some(16)),
            ("range", |c| maps(c).sites[0].references.end += 1),
            ("scope of a site", |c| maps(c).sites[0].scope = Some(1)),
            ("null fault", |c| maps(c).null_faults.push((0, 16))),
            ("reference location", |c| maps(c).references[0] = Location::Stack(3)),
            ("reference location", |c| maps(c).references[0] = Location::Register(RSP)),
            ("method or bci of a scope", |c| maps(c).scopes[0].bci += 1),
            ("caller of a scope", |c| maps(c).scopes[0].caller = Some(0)),
            ("slot", |c| maps(c).values[0].slot = Slot::Local(2)),
            ("value", |c| maps(c).values[0].value = Value::Virtual(0)),
        ];
        let (task, sound) = sound_code();
        assert_eq!(check(task, &sound), Ok(()));
        for (expected, damage) in cases {
            let mut damaged = sound.clone();
            damage(&mut damaged);
            assert_eq!(check(task, &damaged), Err(*expected));
        }
    }
}
