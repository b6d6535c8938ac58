//! What each instruction needs and makes (JVMS 4.10.1.9), for both algorithms. They follow the jumps themselves.

use craton_bytecode::{BasicType, Bci, Decoded, Instruction, Kind, MethodDescriptor, Opcode, Switch};
use craton_classfile::mutf8::to_str;
use craton_classfile::{ClassFile, Code, Method, Tag, access};

use crate::constants::Constants;
use crate::fault::{Checked, Fault, broken, require};
use crate::frame::{Frame, not_a};
use crate::subtyping::Classes;
use crate::types::{Name, Type};

const MAX_DIMENSIONS: usize = 255;

/// The state of a class's verification, at one instruction of one method.
pub(crate) struct Verifier<'a> {
    pub class: &'a ClassFile<'a>,
    pub classes: Classes<'a>,
    pub constants: Constants<'a>,
    pub frame: Frame,
    pub code: &'a [u8],
    /// Where a fault is reported, if at an instruction.
    pub bci: Option<Bci>,
    result: Option<Type>,
    in_constructor: bool,
}

impl<'a> Verifier<'a> {
    pub fn new(class: &'a ClassFile<'a>, classes: Classes<'a>, constants: Constants<'a>) -> Self {
        Verifier {
            class,
            classes,
            constants,
            frame: Frame::default(),
            code: &[],
            bci: None,
            result: None,
            in_constructor: false,
        }
    }

    /// Sets the frame to that on entry to `method`.
    pub fn begin(&mut self, method: &Method<'a>, code: &Code<'a>) -> Checked {
        (self.code, self.bci, self.in_constructor) = (code.code, None, method.name == b"<init>");
        let Some(descriptor) = MethodDescriptor::parse(method.descriptor) else { return broken("Illegal signature") };
        let (frame, names) = (&mut self.frame, &mut self.classes.names);
        (frame.max_locals, frame.max_stack) = (code.max_locals.into(), code.max_stack.into());
        frame.locals.clear();
        frame.stack.clear();
        frame.this_is_uninitialized = self.in_constructor && self.class.super_name.is_some();
        if method.access_flags & access::STATIC == 0 {
            let this = Type::Object(self.classes.current);
            frame.locals.push(if frame.this_is_uninitialized { Type::UninitializedThis } else { this });
        }
        descriptor.parameters().for_each(|parameter| names.type_of(parameter).append_to(&mut frame.locals));
        self.result = descriptor.result().map(|result| names.type_of(result));
        Ok(())
    }

    /// Moves the frame past an instruction.
    #[inline]
    pub fn step(&mut self, at: &Decoded) -> Checked {
        use Instruction::*;
        let frame = &mut self.frame;
        let pushed = match at.instruction {
            Nop | Goto(_) => return Ok(()),
            Const(constant) if constant.kind() == Kind::Reference => Type::Null,
            Const(constant) => Type::of(constant.kind()),
            Ldc(index) => self.loadable(index, false)?,
            Ldc2(index) => self.loadable(index, true)?,
            Load(kind, local) => frame.local(kind, local)?,
            Store(kind, local) => {
                let address =
                    frame.stack.pop_if(|top| kind == Kind::Reference && matches!(top, Type::ReturnAddress(_)));
                let value = address.map_or_else(|| frame.pop(kind), Ok)?;
                return frame.store(local, value);
            }
            Increment(local, _) => return frame.local(Kind::Int, local).map(drop),
            Stack(op) => return frame.shuffle(op),
            Binary(kind, op) => frame.pop(op.right_kind(kind)).and_then(|_| frame.pop(kind))?,
            Negate(kind) => frame.pop(kind)?,
            Convert(from, to) => frame.pop(from).map(|_| to.kind().map_or(Type::Top, Type::of))?,
            Compare(kind, _) => frame.pop(kind).and_then(|_| frame.pop(kind)).map(|_| Type::Int)?,
            IfZero(kind, ..) => return frame.pop(kind).map(drop),
            If(kind, ..) => return frame.pop(kind).and_then(|_| frame.pop(kind)).map(drop),
            MonitorEnter | MonitorExit => return frame.pop_reference().map(drop),
            Jsr(_) | Ret(_) => return broken(format_args!("Bad instruction: {:02x}", at.opcode as u8)),
            Switch(switch) => return self.switch(at, switch),
            Return(kind) => return self.leave(kind),
            Throw => return self.pop_assignable(Type::Object(Name::THROWABLE)).map(drop),
            ArrayLoad(element) => self.pop_element(element)?,
            ArrayStore(element) => {
                match element.kind() {
                    Some(Kind::Reference) | None => self.pop_assignable(Type::Object(Name::OBJECT))?,
                    Some(primitive) => frame.pop(primitive)?,
                };
                return self.pop_element(element).map(drop);
            }
            ArrayLength => match frame.pop_reference()? {
                Type::Null => Type::Int,
                Type::Object(name) if self.classes.names.is_array(name) => Type::Int,
                found => return Fault::Operand { found, expected: None }.raise(),
            },
            GetStatic(index) | PutStatic(index) | GetField(index) | PutField(index) => {
                return self.field(at.opcode, index);
            }
            Invoke(kind, index) => return self.invoke(at, kind, index),
            New(index) => {
                let class = self.class_constant(index)?;
                require!(!self.classes.names.is_array(class), "Illegal new instruction");
                Type::Uninitialized(at.bci)
            }
            NewArray(element) => {
                frame.pop(Kind::Int)?;
                Type::Object(self.classes.names.intern(vec![b'[', element.letter()]))
            }
            NewReferenceArray(index) => self.new_reference_array(index)?,
            NewMultiArray(index, dimensions) => self.new_multi_array(index, dimensions)?,
            CheckCast(index) | InstanceOf(index) => {
                let class = self.class_constant(index)?;
                self.pop_assignable(Type::Object(Name::OBJECT))?;
                if at.opcode == Opcode::Checkcast { Type::Object(class) } else { Type::Int }
            }
        };
        self.frame.push(pushed)
    }

    /// Pops a value that is assignable to `expected`, and gives its own type.
    #[inline]
    pub fn pop_assignable(&mut self, expected: Type) -> Checked<Type> {
        pop_assignable(&mut self.frame, &mut self.classes, expected)
    }

    /// Checks that `index` is in the pool, and has a tag that `accepts` takes.
    #[inline]
    pub fn check_tag(&self, index: u16, accepts: impl Fn(Tag) -> bool) -> Checked<Tag> {
        let tag = self.class.pool.tag(index);
        if accepts(tag) { Ok(tag) } else { self.bad_constant(index) }
    }

    #[cold]
    fn bad_constant<T>(&self, index: u16) -> Checked<T> {
        let class = to_str(self.class.name).replace('/', ".");
        require!((1..self.class.pool.count()).contains(&index), "Illegal constant pool index {index} in class {class}");
        broken(format_args!("Illegal type at constant pool entry {index} in class {class}"))
    }

    #[inline]
    pub fn class_constant(&mut self, index: u16) -> Checked<Name> {
        self.check_tag(index, |tag| tag == Tag::Class)?;
        Ok(self.constants.class(index, &mut self.classes.names))
    }

    fn loadable(&mut self, index: u16, two_slots: bool) -> Checked<Type> {
        let value = match self.class.pool.tag(index) {
            Tag::Integer => Some(Type::Int),
            Tag::Float => Some(Type::Float),
            Tag::Long => Some(Type::Long),
            Tag::Double => Some(Type::Double),
            Tag::String => Some(Type::Object(Name::STRING)),
            Tag::Class if self.class.major_version >= 49 => Some(Type::Object(Name::CLASS)),
            Tag::MethodHandle => Some(Type::Object(Name::METHOD_HANDLE)),
            Tag::MethodType => Some(Type::Object(Name::METHOD_TYPE)),
            Tag::Dynamic => self.constants.member(index, &mut self.classes.names)?.value,
            _ => None,
        };
        value.filter(|value| value.second().is_some() == two_slots).map_or_else(|| self.bad_constant(index), Ok)
    }

    fn switch(&mut self, at: &Decoded, switch: Switch) -> Checked {
        let padding = &self.code[at.bci as usize + 1..][..3 - at.bci as usize % 4];
        let may_pad_freely = self.class.major_version >= 51;
        require!(
            may_pad_freely || padding.iter().all(|&byte| byte == 0),
            "Nonzero padding byte in lookupswitch or tableswitch"
        );
        self.frame.pop(Kind::Int)?;
        let is_sorted = switch.low().is_some() || switch.cases().is_sorted_by(|left, right| left.0 < right.0);
        require!(is_sorted, "Bad lookupswitch instruction");
        Ok(())
    }

    fn leave(&mut self, kind: Option<Kind>) -> Checked {
        let Some(kind) = kind else {
            require!(self.result.is_none(), "Method expects a return value");
            let is_early = self.in_constructor && self.frame.this_is_uninitialized;
            require!(!is_early, "Constructor must call super() or this() before return");
            return Ok(());
        };
        let value =
            if kind == Kind::Reference { self.frame.pop_reference()? } else { self.pop_assignable(Type::of(kind))? };
        let Some(result) = self.result else { return broken("Method does not expect a return value") };
        require!(self.classes.is_assignable(value, result)?, "Bad return type");
        Ok(())
    }

    /// Pops an index and an array of `element`s, and gives the type of an element once loaded.
    fn pop_element(&mut self, element: BasicType) -> Checked<Type> {
        self.frame.pop(Kind::Int)?;
        let primitive = element.kind().filter(|&kind| kind != Kind::Reference).map(Type::of);
        let found = self.frame.pop_reference()?;
        let names = &mut self.classes.names;
        let loaded = match (found, primitive) {
            (Type::Null, _) => Some(primitive.unwrap_or(Type::Null)),
            (Type::Object(array), None) => names.component(array).map(Type::Object),
            (Type::Object(array), Some(_)) => match *names.text(array) {
                [b'[', letter] if letter == element.letter() || (letter, element) == (b'Z', BasicType::Byte) => {
                    primitive
                }
                _ => None,
            },
            _ => None,
        };
        loaded.map_or_else(|| Fault::Operand { found, expected: None }.raise(), Ok)
    }

    fn new_reference_array(&mut self, index: u16) -> Checked<Type> {
        let component = self.class_constant(index)?;
        self.frame.pop(Kind::Int)?;
        let fits = self.classes.names.dimensions(component) < MAX_DIMENSIONS;
        require!(fits, "Illegal anewarray instruction, array has more than 255 dimensions");
        Ok(Type::Object(self.classes.names.array_of(component)))
    }

    fn new_multi_array(&mut self, index: u16, dimensions: u8) -> Checked<Type> {
        let array = self.class_constant(index)?;
        let available = self.classes.names.dimensions(array);
        require!(available > 0, "Illegal constant pool index in multianewarray instruction");
        require!(
            (1..=available).contains(&dimensions.into()),
            "Illegal dimension in multianewarray instruction: {dimensions}"
        );
        (0..dimensions).try_for_each(|_| self.frame.pop_primitive(Type::Int))?;
        Ok(Type::Object(array))
    }
}

#[inline]
pub(crate) fn pop_assignable(frame: &mut Frame, classes: &mut Classes, expected: Type) -> Checked<Type> {
    if !matches!(expected, Type::Object(_)) {
        return frame.pop_primitive(expected).map(|()| expected);
    }
    let found = frame.pop_slot()?;
    if classes.is_assignable(found, expected)? { Ok(found) } else { not_a(expected, found) }
}
