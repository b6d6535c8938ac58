//! The detail message of a `NullPointerException` that an instruction throws (JEP 358), word for word as in HotSpot.

mod expression;
mod sources;

use craton_bytecode::{BasicType, Bci, Instruction, StackEffect, decode};
use craton_classfile::{ClassFile, ConstantPool, mutf8};

use expression::Writer;
use sources::Sources;

/// The message for the instruction at `bci` of `class.methods[method]`. `None` if that instruction cannot fail for a
/// null operand, as when it calls the constructor of an explicit `new NullPointerException()`.
pub fn describe(class: &ClassFile, method: usize, bci: Bci) -> Option<String> {
    let (pool, method) = (&class.pool, class.methods.get(method)?);
    let code = method.code.as_ref()?;
    let instruction = decode(code.code, bci).ok()?.instruction;
    let mut message = failed_action(pool, &instruction)?;
    // The null is always the instruction's deepest operand.
    let depth = StackEffect::of(&instruction, pool)?.pops - 1;
    if let Some(sources) = Sources::up_to(bci, code, pool) {
        message += &Writer { pool, method, code, sources: &sources }.cause(bci, depth);
    }
    Some(message)
}

fn failed_action(pool: &ConstantPool, instruction: &Instruction) -> Option<String> {
    let elements = |element: BasicType| if element == BasicType::Byte { "byte/boolean" } else { element.name() };
    Some(match *instruction {
        Instruction::ArrayLoad(element) => format!("Cannot load from {} array", elements(element)),
        Instruction::ArrayStore(element) => format!("Cannot store to {} array", elements(element)),
        Instruction::ArrayLength => "Cannot read the array length".into(),
        Instruction::Throw => "Cannot throw exception".into(),
        Instruction::MonitorEnter => "Cannot enter synchronized block".into(),
        Instruction::MonitorExit => "Cannot exit synchronized block".into(),
        Instruction::GetField(index) => format!("Cannot read field \"{}\"", mutf8::to_str(pool.member(index)?.name)),
        Instruction::PutField(index) => format!("Cannot assign field \"{}\"", mutf8::to_str(pool.member(index)?.name)),
        Instruction::Invoke(kind, index) if kind.has_receiver() && pool.member(index)?.name != b"<init>" => {
            format!("Cannot invoke \"{}\"", expression::method_name(pool, index)?)
        }
        _ => return None,
    })
}
