//! Prints the reachable part of a function.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntitySet;
use craton_abi::code::Slot;

use super::TYPE_NAMES;
use crate::{Access, Alias, Block, Callee, Cfg, Const, Function, Op, Order, Stamp, State, Type, Value};

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Vector(lanes) => write!(out, "{}*{}", lanes.element.name(), lanes.count),
            _ => out.write_str(TYPE_NAMES.iter().find(|row| row.0 == *self).map_or("", |row| row.1)),
        }
    }
}

impl Display for Const {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Const::Int(value) => write!(out, "{value}"),
            Const::Long(value) => write!(out, "{value}L"),
            Const::Float(bits) => write!(out, "{:?}F", f32::from_bits(bits)),
            Const::Double(bits) => write!(out, "{:?}D", f64::from_bits(bits)),
            Const::Null => write!(out, "null"),
            Const::Object { id, class, length } => write!(out, "object:{}:{length}:{}", id.0, class.name),
            Const::Mirror(class) => write!(out, "mirror:{}", class.name),
            Const::Class(class) => write!(out, "class:{}", class.name),
            Const::Method(method) => write!(out, "method:{}.{}", method.class.name, method.name),
        }
    }
}

impl Display for Stamp {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Stamp::Any => Ok(()),
            Stamp::Range(range) => write!(out, " range={}..{}", range.min, range.max),
            Stamp::Object(stamp) => {
                if let Some(class) = stamp.class {
                    write!(out, " {}={}", if stamp.exact { "exact" } else { "is" }, class.name)?;
                }
                out.write_str(if stamp.non_null { " non_null" } else { "" })
            }
        }
    }
}

impl Display for Access {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self.alias {
            Alias::Field(field) => write!(out, " alias={}.{}", field.class.name, field.name)?,
            Alias::Element(element) => write!(out, " alias={}[]", element.name())?,
            other => write!(out, " alias={other:?}")?,
        }
        write!(out, " type={} offset={} scale={}", self.basic_type.name(), self.offset, self.scale)?;
        if self.order != Order::Plain {
            write!(out, " order={:?}", self.order)?;
        }
        let flags = [(self.barriers.log, " log"), (self.barriers.card, " card"), (self.is_final, " final")];
        flags.iter().filter(|flag| flag.0).try_for_each(|flag| out.write_str(flag.1))
    }
}

/// A variant, then what it holds.
fn words(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").replace('(', " ").replace(')', "")
}

struct Printer<'a, 'b> {
    function: &'a Function,
    out: &'a mut Formatter<'b>,
    printed_states: EntitySet<State>,
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut printer = Printer { function: self, out, printed_states: EntitySet::new() };
        let order = if self.layout.is_empty() { Cfg::new(self).order } else { self.layout.clone() };
        order.into_iter().try_for_each(|block| printer.block(block))
    }
}

impl Printer<'_, '_> {
    fn name(&self, value: Value) -> String {
        self.function.as_constant(value).map_or_else(|| value.to_string(), |constant| constant.to_string())
    }

    fn block(&mut self, block: Block) -> fmt::Result {
        let function = self.function;
        let param = |&param: &Value| format!("{param}: {}{}", function[param].ty, function[param].stamp);
        let params: Vec<String> = function[block].params.iter().map(param).collect();
        writeln!(self.out, "{block}({}): ; {:.3}", params.join(", "), function[block].frequency)?;
        for (index, &value) in function[block].insts.iter().enumerate() {
            self.inst(value)?;
            if index + 1 == function[block].insts.len() && !function[block].successors.is_empty() {
                write!(self.out, " ->")?;
                for edge in &function[block].successors {
                    write!(self.out, " {}:{}", edge.target, edge.probability)?;
                }
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn inst(&mut self, value: Value) -> fmt::Result {
        let inst = &self.function[value];
        inst.state.map_or(Ok(()), |state| self.state(state))?;
        write!(self.out, "    ")?;
        if inst.ty != Type::Void {
            write!(self.out, "{value}: {} = ", inst.ty)?;
        }
        let (name, details) = self.describe(inst.op);
        write!(self.out, "{name}")?;
        for &operand in &inst.args {
            write!(self.out, " {}", self.name(operand))?;
        }
        write!(self.out, "{details}")?;
        inst.after.map_or(Ok(()), |token| write!(self.out, " after={token}"))?;
        inst.state.map_or(Ok(()), |state| write!(self.out, " state={state}"))?;
        write!(self.out, "{}", inst.stamp)
    }

    /// What comes before the operands, and after them.
    fn describe(&self, op: Op) -> (String, String) {
        let with = |name: &str, details: String| (name.to_owned(), details);
        match op {
            Op::Binary(op) => (format!("{op:?}"), String::new()),
            Op::Unary(op) => (format!("{op:?}"), String::new()),
            Op::Vector(op) => (words(op), String::new()),
            Op::Guard(cond, trap) => (format!("Guard {cond:?}"), format!(" trap={trap:?}")),
            Op::Deoptimize(trap) => with("Deoptimize", trap.map_or(String::new(), |trap| format!(" trap={trap:?}"))),
            Op::LoopHead(allowed) => {
                let flags =
                    [(allowed.predicates, " predicates"), (allowed.limit, " limit"), (allowed.guesses, " guesses")];
                with("LoopHead", flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect())
            }
            Op::Load(access) => with("Load", access.to_string()),
            Op::Store(access) => with("Store", access.to_string()),
            Op::StoreIf(cond, access) => (format!("StoreIf {cond:?}"), access.to_string()),
            Op::Atomic(atomic, access) => (format!("Atomic {atomic:?}"), access.to_string()),
            Op::Box(class) => (format!("Box {}", class.name), String::new()),
            Op::Call(Callee::Direct(method)) => with("Call", format!(" direct={}.{}", method.class.name, method.name)),
            Op::Call(Callee::Virtual(method)) => {
                with("Call", format!(" virtual={}.{}", method.class.name, method.name))
            }
            Op::Call(Callee::Interface(method)) => {
                with("Call", format!(" interface={}.{}", method.class.name, method.name))
            }
            Op::Call(Callee::Indirect) => with("Call", String::new()),
            Op::Switch(table) => {
                let cases = self.function.switch_tables[table].iter();
                with("Switch", cases.map(|(key, successor)| format!(" case={key}:{successor}")).collect())
            }
            other => (words(other), String::new()),
        }
    }

    fn state(&mut self, state: State) -> fmt::Result {
        if !self.printed_states.insert(state) {
            return Ok(());
        }
        let data = &self.function[state];
        data.caller.map_or(Ok(()), |caller| self.state(caller))?;
        let method = data.method;
        write!(
            self.out,
            "    {state} = {}.{}@{} depth={}",
            method.class.name, method.name, data.bci, data.stack_depth
        )?;
        self.out.write_str(if data.in_call { " in_call" } else { "" })?;
        data.caller.map_or(Ok(()), |caller| write!(self.out, " caller={caller}"))?;
        for &(slot, value) in &data.values {
            let value = self.name(value);
            match slot {
                Slot::Local(index) => write!(self.out, " L{index}={value}")?,
                Slot::Operand(index) => write!(self.out, " S{index}={value}")?,
                other => write!(self.out, " {other:?}={value}")?,
            }
        }
        for object in &data.objects {
            let kind = if object.is_cached_box { "box" } else { "virtual" };
            write!(self.out, " {kind}={}:{}:{}", object.identity, object.length, object.class.name)?;
            for &(offset, basic_type, value) in &object.fields {
                write!(self.out, " field={offset}:{}:{}", basic_type.name(), self.name(value))?;
            }
        }
        writeln!(self.out)
    }
}
