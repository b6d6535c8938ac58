//! Reads the text form of scalar code, before escape analysis. Anything that is left out has a plain default, so that
//! tests can be short: the type of a result, a state, a trap, the probabilities of edges, and the parts of an access.

use craton_abi::code::Slot;
use craton_layout::profile::Trap;
use craton_layout::{BasicType, Class, Field, Method, Ptr};
use rustc_hash::FxHashMap;

use super::TYPE_NAMES;
use crate::{
    Access, Barriers, Binary, Block, Callee, Cond, Const, Edge, FrameState, Function, Inst, ObjectStamp, Op, Order,
    Range, Speculations, Stamp, State, Type, Unary, Value,
};

/// The metadata that a text may name.
pub trait Names {
    fn class(&self, name: &str) -> Option<Ptr<Class>>;
    /// Of every state and call.
    fn method(&self) -> Ptr<Method>;
}

pub struct Parsed {
    pub function: Function,
    /// The instruction on each line, counting from zero.
    pub lines: Vec<(usize, Value)>,
}

type Outcome<T> = Result<T, String>;

/// The words of a line after its operation.
struct Words<'t>(Vec<&'t str>);

impl<'t> Words<'t> {
    fn get(&self, key: &str) -> Option<&'t str> {
        self.0.iter().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    fn has(&self, flag: &str) -> bool {
        self.0.contains(&flag)
    }
}

struct Parser<'t> {
    names: &'t dyn Names,
    function: Function,
    block: Block,
    blocks: FxHashMap<&'t str, Block>,
    values: FxHashMap<&'t str, Value>,
    states: FxHashMap<&'t str, State>,
}

/// A value has to be defined on an earlier line than its uses.
pub fn parse(text: &str, names: &dyn Names) -> Outcome<Parsed> {
    let (function, (blocks, values, states)) = (Function::new(names.method(), None), Default::default());
    let mut parser = Parser { names, function, block: Block::ENTRY, blocks, values, states };
    let mut lines = Vec::new();
    for (number, line) in text.lines().enumerate() {
        let code = line.split(';').next().unwrap_or_default().trim();
        let value = parser.line(code).map_err(|fault| format!("line {}: {fault}", number + 1))?;
        lines.extend(value.map(|value| (number, value)));
    }
    Ok(Parsed { function: parser.function, lines })
}

fn named<T: std::fmt::Debug + Copy>(choices: &[T], name: &str) -> Option<T> {
    choices.iter().copied().find(|choice| format!("{choice:?}") == name)
}

fn number<T: std::str::FromStr>(text: &str) -> Outcome<T> {
    text.parse().map_err(|_| format!("{text} is no number"))
}

fn type_named(name: &str) -> Outcome<Type> {
    TYPE_NAMES.iter().find(|row| row.1 == name).map(|row| row.0).ok_or(format!("{name} is no type"))
}

impl<'t> Parser<'t> {
    fn line(&mut self, code: &'t str) -> Outcome<Option<Value>> {
        if let Some((name, params)) = code.strip_suffix("):").and_then(|header| header.split_once('(')) {
            self.block = self.block_named(name);
            for (name, description) in params.split(", ").filter_map(|param| param.split_once(": ")) {
                let words = Words(description.split(' ').collect());
                let param = self.function.add_param(self.block, type_named(words.0[0])?, self.stamp(&words)?);
                self.values.insert(name, param);
            }
            return Ok(None);
        }
        match code.split_once(" = ") {
            _ if code.is_empty() => Ok(None),
            Some((name, definition)) if name.starts_with('s') => {
                let state = self.state(&Words(definition.split_whitespace().collect()))?;
                self.states.insert(name, state);
                Ok(None)
            }
            Some((result, definition)) => {
                let (name, ty) = result.split_once(": ").ok_or("a result needs a type")?;
                let value = self.inst(definition, type_named(ty)?)?;
                self.values.insert(name, value);
                Ok(Some(value))
            }
            None => self.inst(code, if code.starts_with("Guard") { Type::Token } else { Type::Void }).map(Some),
        }
    }

    fn block_named(&mut self, name: &'t str) -> Block {
        let is_first = self.blocks.is_empty();
        *self.blocks.entry(name).or_insert_with(|| if is_first { Block::ENTRY } else { self.function.add_block() })
    }

    fn class(&self, name: &str) -> Outcome<Ptr<Class>> {
        self.names.class(name).ok_or(format!("there is no class {name}"))
    }

    fn field(&self, name: &str) -> Outcome<Ptr<Field>> {
        let (class, field) = name.split_once('.').ok_or(format!("{name} is no field"))?;
        self.class(class)?.field(field).ok_or(format!("there is no field {name}"))
    }

    /// `None` if the word is no operand.
    fn value(&mut self, word: &str) -> Option<Outcome<Value>> {
        let constant = match word.split_at(word.len() - 1) {
            _ if word == "null" => Ok(Const::Null),
            _ if let Some(name) = word.strip_prefix("class:") => self.class(name).map(Const::Class),
            _ if word.starts_with('v') && word[1..].parse::<u32>().is_ok() => {
                return Some(self.values.get(word).copied().ok_or(format!("{word} is not defined")));
            }
            _ if !word.trim_start_matches('-').starts_with(|first: char| first.is_ascii_digit()) => return None,
            (digits, "L") => number(digits).map(Const::Long),
            (digits, "F") => number(digits).map(|value: f32| Const::Float(value.to_bits())),
            (digits, "D") => number(digits).map(|value: f64| Const::Double(value.to_bits())),
            _ => number(word).map(Const::Int),
        };
        Some(constant.map(|constant| self.function.constant(constant)))
    }

    fn stamp(&self, words: &Words<'_>) -> Outcome<Stamp> {
        if let Some((min, max)) = words.get("range").and_then(|range| range.split_once("..")) {
            return Ok(Range::new(number(min)?, number(max)?).into());
        }
        let class = words.get("exact").or(words.get("is")).map(|name| self.class(name)).transpose()?;
        let stamp = ObjectStamp { class, exact: words.get("exact").is_some(), non_null: words.has("non_null") };
        Ok(if stamp == ObjectStamp::default() { Stamp::Any } else { stamp.into() })
    }

    fn state(&mut self, words: &Words<'_>) -> Outcome<State> {
        let mut values = Vec::new();
        for (key, value) in words.0.iter().filter_map(|word| word.split_once('=')) {
            let slot = match key.split_at(1) {
                ("L", index) => Slot::Local(number(index)?),
                ("S", index) => Slot::Operand(number(index)?),
                _ => continue,
            };
            values.push((slot, self.value(value).ok_or(format!("{value} is no value"))??));
        }
        let bci = words.0.first().and_then(|place| place.split_once('@')).map_or(Ok(0), |place| number(place.1))?;
        let (stack_depth, in_call) = (words.get("depth").map_or(Ok(0), number)?, words.has("in_call"));
        let caller = words.get("caller").map(|name| self.state_named(name)).transpose()?;
        Ok(self.function.add_state(FrameState {
            method: self.names.method(),
            bci,
            stack_depth,
            in_call,
            caller,
            values,
            objects: Vec::new(),
        }))
    }

    fn state_named(&self, name: &str) -> Outcome<State> {
        self.states.get(name).copied().ok_or(format!("{name} is not defined"))
    }

    fn inst(&mut self, code: &'t str, ty: Type) -> Outcome<Value> {
        let (code, edges) = code.split_once(" -> ").unwrap_or((code, ""));
        let mut words = code.split_whitespace();
        let (name, words) = (words.next().ok_or("an operation is missing")?, Words(words.collect()));
        let args = words.0.iter().filter_map(|word| self.value(word)).collect::<Outcome<Vec<Value>>>()?;
        let op = self.op(name, &words)?;
        let mut inst = Inst::new(op, ty, &args).with_stamp(self.stamp(&words)?);
        inst.after = words.get("after").and_then(|token| self.value(token)).transpose()?;
        if op.is_safepoint() || op.has_restart_state() || matches!(op, Op::Deoptimize(_)) {
            inst.state = Some(match words.get("state") {
                Some(name) => self.state_named(name)?,
                None => self.state(&words)?,
            });
        }
        for edge in edges.split_whitespace() {
            let (target, probability) =
                edge.split_once(':').map_or((edge, None), |(target, share)| (target, Some(share)));
            let probability = probability.map_or(Ok(1.0 / edges.split_whitespace().count() as f32), number)?;
            let target = self.block_named(target);
            self.function[self.block].successors.push(Edge { target, probability });
        }
        Ok(self.function.append(self.block, inst))
    }

    fn op(&self, name: &str, words: &Words<'_>) -> Outcome<Op> {
        use Binary::*;
        use Unary::*;
        let binaries = [Add, Sub, Mul, Div, Rem, Min, Max, And, Or, Xor, Shl, Shr, UnsignedShr, RotateLeft];
        let unaries = [Neg, Abs, Sqrt, Convert, ZeroExtend, Reinterpret, ToByte, ToChar, ToShort];
        let plain = [
            Op::Anchor,
            Op::Refine,
            Op::Checkpoint,
            Op::Poll,
            Op::ClassOf,
            Op::ArrayLength,
            Op::New,
            Op::Lock,
            Op::Unlock,
            Op::Exception,
            Op::Jump,
            Op::Return,
        ];
        let first = words.0.first().copied().unwrap_or_default();
        let cond = || named(Cond::ALL, first).ok_or(format!("{first} is no condition"));
        let trap = words
            .get("trap")
            .and_then(|trap| named(&[Trap::Null, Trap::Bounds, Trap::DivideByZero, Trap::TypeCheck], trap));
        Ok(match name {
            "Test" => Op::Test(cond()?),
            "Select" => Op::Select(cond()?),
            "Branch" => Op::Branch(cond()?),
            "Guard" => Op::Guard(cond()?, trap.unwrap_or(Trap::Unreached)),
            "Deoptimize" => Op::Deoptimize(trap),
            "Compare" => Op::Compare(if words.has("nan_is_less") { -1 } else { 1 }),
            "LoopHead" => Op::LoopHead(Speculations {
                predicates: words.has("predicates"),
                limit: words.has("limit"),
                guesses: words.has("guesses"),
            }),
            "Load" => Op::Load(self.access(words)?),
            "Store" => Op::Store(self.access(words)?),
            "NewArray" => Op::NewArray(BasicType::Int),
            "Box" => Op::Box(self.class(first)?),
            "Call" => Op::Call(Callee::Direct(self.names.method())),
            _ => {
                let arithmetic = named(&binaries, name).map(Op::Binary).or(named(&unaries, name).map(Op::Unary));
                arithmetic.or(named(&plain, name)).ok_or(format!("{name} is no operation"))?
            }
        })
    }

    fn access(&self, words: &Words<'_>) -> Outcome<Access> {
        let alias = words.get("alias").ok_or("an access needs an alias")?;
        let mut elements = (4..12).filter_map(BasicType::from_array_code).chain([BasicType::Reference]);
        let access = match elements.find(|element| alias.strip_suffix("[]") == Some(element.name())) {
            Some(element) => Access::element(element),
            None => Access::field(self.field(alias)?),
        };
        Ok(Access {
            offset: words.get("offset").map_or(Ok(access.offset), number)?,
            order: words
                .get("order")
                .and_then(|order| named(&[Order::Opaque, Order::Ordered, Order::Volatile], order))
                .unwrap_or(access.order),
            barriers: Barriers { log: words.has("log"), card: words.has("card") },
            is_final: words.has("final"),
            ..access
        })
    }
}
