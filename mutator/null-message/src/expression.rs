//! Writes the Java expression that an operand came from.

use craton_bytecode::{BasicType, Bci, Constant, Instruction, InvokeKind, Kind, MethodDescriptor, Opcode, decode};
use craton_classfile::mutf8::to_str;
use craton_classfile::{Code, ConstantPool, Method, access};

use crate::sources::Sources;

/// How many dereferences are spelt out.
const MAX_DETAIL: u32 = 5;
/// Subscripts cost no detail, so this is what protects the native stack from `a[a[a[...]]]`.
const MAX_NESTING: u32 = 100;
const ABBREVIATED: [&str; 2] = ["java.lang.Object", "java.lang.String"];

pub(crate) struct Writer<'w> {
    pub pool: &'w ConstantPool<'w>,
    pub method: &'w Method<'w>,
    pub code: &'w Code<'w>,
    pub sources: &'w Sources,
}

impl Writer<'_> {
    /// The clause about the operand `depth` slots below the top at `bci`; empty if its source is unknown.
    pub fn cause(&self, bci: Bci, depth: usize) -> String {
        let Some(source) = self.sources.before(bci).and_then(|state| state.source(depth)) else { return String::new() };
        let is_call = decode(self.code.code, source).is_ok_and(|at| matches!(at.instruction, Instruction::Invoke(..)));
        match self.expression(bci, depth, MAX_DETAIL, 0) {
            Some(call) if is_call => format!(" because the return value of \"{call}\" is null"),
            Some(expression) => format!(" because \"{expression}\" is null"),
            // HotSpot leaves its sentence unfinished, as for a null from `invokedynamic`.
            None => " because \"".into(),
        }
    }

    fn expression(&self, bci: Bci, depth: usize, detail: u32, nesting: u32) -> Option<String> {
        let state = self.sources.before(bci).filter(|_| detail > 0 && nesting < MAX_NESTING)?;
        let at = decode(self.code.code, state.source(depth)?).ok()?;
        let operand = |depth, detail| self.expression(at.bci, depth, detail, nesting + 1);
        Some(match at.instruction {
            Instruction::Load(Kind::Int | Kind::Reference, local) => {
                self.local(local, at.bci, state.has_written(local))
            }
            Instruction::Const(Constant::Null) => "null".into(),
            Instruction::Const(Constant::Int(value)) if at.opcode == Opcode::Sipush => (value as u16).to_string(),
            Instruction::Const(Constant::Int(value)) => value.to_string(),
            Instruction::ArrayLoad(BasicType::Int | BasicType::Reference) => {
                let (array, index) = (operand(1, detail - 1), operand(0, detail));
                format!("{}[{}]", array.as_deref().unwrap_or("<array>"), index.as_deref().unwrap_or("..."))
            }
            Instruction::GetStatic(index) => qualified_name(self.pool, index)?,
            Instruction::GetField(index) => {
                let name = to_str(self.pool.member(index)?.name);
                operand(0, detail - 1).map_or(name.to_string(), |object| format!("{object}.{name}"))
            }
            Instruction::Invoke(kind, index) if kind != InvokeKind::Dynamic => method_name(self.pool, index)?,
            _ => return None,
        })
    }

    fn local(&self, slot: u16, bci: Bci, is_overwritten: bool) -> String {
        let in_scope =
            |start: u16, length: u16| (Bci::from(start)..=Bci::from(start) + Bci::from(length)).contains(&bci);
        let mut variables = self.code.local_variables(self.pool);
        if let Some(variable) =
            variables.find(|variable| variable.slot == slot && in_scope(variable.start, variable.length))
        {
            return to_str(self.pool.utf8(variable.name_index)).into();
        }
        let mut end = usize::from(self.method.access_flags & access::STATIC == 0);
        if usize::from(slot) < end && !is_overwritten {
            return "this".into();
        }
        let mut parameters =
            MethodDescriptor::parse(self.method.descriptor).into_iter().flat_map(|method| method.parameters());
        let position = parameters.position(|parameter| {
            end += parameter.kind.slots();
            usize::from(slot) < end
        });
        match position {
            Some(position) if !is_overwritten => format!("<parameter{}>", position + 1),
            _ => format!("<local{slot}>"),
        }
    }
}

/// Such as `String.valueOf(char[], int, int)`.
pub(crate) fn method_name(pool: &ConstantPool, index: u16) -> Option<String> {
    let parameters = MethodDescriptor::parse(pool.member(index)?.descriptor)?.parameters().map(|parameter| {
        let name = to_str(&parameter.source_name()).into_owned();
        // HotSpot tests only the start of a parameter's name, so `StringBuilder` is shortened too.
        if ABBREVIATED.iter().any(|prefix| name.starts_with(prefix)) { abbreviate(&name) } else { name }
    });
    Some(format!("{}({})", qualified_name(pool, index)?, parameters.collect::<Vec<_>>().join(", ")))
}

fn qualified_name(pool: &ConstantPool, index: u16) -> Option<String> {
    let member = pool.member(index)?;
    let class = to_str(pool.class_name(member.class)).replace('/', ".");
    let class = if ABBREVIATED.contains(&class.as_str()) { abbreviate(&class) } else { class };
    Some(format!("{class}.{}", to_str(member.name)))
}

fn abbreviate(name: &str) -> String {
    name["java.lang.".len()..].into()
}
