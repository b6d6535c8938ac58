//! Words a fault as HotSpot's verifier for each algorithm does.

use craton_bytecode::{BasicType, Decoded, FieldType, Instruction, Kind, MethodDescriptor, decode};
use craton_classfile::Method;
use craton_classfile::mutf8::to_str;

use crate::fault::Fault;
use crate::rules::Verifier;
use crate::types::Type;
use crate::{Algorithm, VerifyError};

/// How type inference words the rules whose type-checking message starts as in the first column.
const INFERENCE_WORDING: &[(&str, &str)] = &[
    ("Operand stack underflow", "Unable to pop operand off an empty stack"),
    ("Operand stack overflow", "Stack size too large"),
    ("Local variable table overflow", "Illegal local variable number"),
    ("Illegal constant pool index in multianewarray", "Illegal dimension argument"),
    ("Illegal dimension in", "Illegal dimension argument"),
    ("Illegal constant pool index", "Illegal constant pool index"),
    ("Illegal type at", "Illegal type in constant pool"),
    ("Illegal new instruction", "Illegal creation of multi-dimensional array"),
    ("Illegal newarray", "Bad type passed to newarray"),
    ("Illegal anewarray", "Array with too many dimensions"),
    ("Nonzero padding", "Non zero padding bytes in switch"),
    ("Bad lookupswitch", "Unsorted lookup switch"),
    ("Method expects", "Wrong return type in function"),
    ("Method does not expect", "Wrong return type in function"),
    ("Bad return type", "Wrong return type in function"),
    ("Constructor must call", "Constructor must call super() or this()"),
    ("Bad access to protected", "Bad access to protected data"),
    ("Inconsistent args count", "Inconsistent args_size for invokeinterface"),
    ("Bad invokespecial", "Illegal use of nonvirtual function call"),
    ("Bad <init> method call", "Call to wrong initialization method"),
    ("Call to wrong <init>", "Call to wrong initialization method"),
    ("Bad operand type when", "Expecting to find uninitialized object on stack"),
    ("Catch type", "catch_type not a subclass of Throwable"),
];

#[cold]
pub(crate) fn report(fault: Fault, algorithm: Algorithm, verifier: &Verifier, method: &Method) -> VerifyError<()> {
    let at = verifier.bci.and_then(|bci| decode(verifier.code, bci).ok());
    let [class, name, descriptor] = [verifier.class.name, method.name, method.descriptor].map(to_str);
    let message = match (fault, algorithm) {
        (Fault::Loading, _) => return VerifyError::Loading(()),
        (Fault::Table(what), _) => {
            return VerifyError::ClassFormat(format!(
                "{what} in method '{}'",
                declaration(verifier.class.name, method)
            ));
        }
        (Fault::StackMapFormat(what), _) => {
            return VerifyError::ClassFormat(format!("StackMapTable format error: {what}"));
        }
        (fault, Algorithm::TypeInference) => {
            format!("(class: {class}, method: {name} signature: {descriptor}) {}", inference_summary(fault, at))
        }
        (fault, Algorithm::TypeChecking) => {
            let mnemonic = at.map_or("<invalid>", |at| at.opcode.name());
            let (summary, reason) = summary_and_reason(fault, mnemonic, verifier);
            let place = verifier.bci.map(|bci| format!(" @{bci}: {mnemonic}")).unwrap_or_default();
            let reason = reason.map(|reason| format!("  Reason:\n    {reason}\n")).unwrap_or_default();
            format!("{summary}\nException Details:\n  Location:\n    {class}.{name}{descriptor}{place}\n{reason}")
        }
    };
    VerifyError::Verify(message)
}

fn summary_and_reason(fault: Fault, mnemonic: &str, verifier: &Verifier) -> (String, Option<String>) {
    let show = |value| type_name(value, verifier);
    match fault {
        Fault::Operand { found, expected } => {
            let place = format!("(current frame, stack[{}])", verifier.frame.stack.len());
            match expected {
                Some(Type::Top) => {
                    ("Bad type on operand stack".into(), Some(format!("Type {} is not of category 1", show(found))))
                }
                Some(expected) => {
                    let reason = format!("Type {} {place} is not assignable to {}", show(found), show(expected));
                    ("Bad type on operand stack".into(), Some(reason))
                }
                None => (
                    format!("Bad type on operand stack in {mnemonic}"),
                    Some(format!("Invalid type: {} {place}", show(found))),
                ),
            }
        }
        Fault::Local { index, found, kind } => {
            let expected = if kind == Kind::Reference { "reference type".into() } else { show(Type::of(kind)) };
            let reason =
                format!("Type {} (current frame, locals[{index}]) is not assignable to {expected}", show(found));
            ("Bad local variable type".into(), Some(reason))
        }
        Fault::Rule(rule) => (rule, None),
        other => (format!("{other:?}"), None),
    }
}

fn inference_summary(fault: Fault, at: Option<Decoded>) -> String {
    let expecting = |what: &str| format!("Expecting to find {what} on stack");
    match (fault, at.map(|at| at.instruction)) {
        (Fault::Rule(rule), _) => {
            INFERENCE_WORDING.iter().find(|row| rule.starts_with(row.0)).map_or(rule, |row| row.1.into())
        }
        (Fault::Local { index, found: Type::Top, .. }, _) => {
            format!("Accessing value from uninitialized register {index}")
        }
        (Fault::Local { index, kind: Kind::Long | Kind::Double, .. }, _) => {
            format!("Register pair {index}/{} contains wrong type", index + 1)
        }
        (Fault::Local { index, .. }, _) => format!("Register {index} contains wrong type"),
        (_, Some(Instruction::Stack(_))) => "Attempt to split long or double on the stack".into(),
        (Fault::Operand { found, expected }, instruction) => match (expected, instruction) {
            (Some(Type::Int), _) => expecting("integer"),
            (Some(Type::Float), _) => expecting("float"),
            (Some(Type::Long | Type::LongSecond), _) => expecting("long"),
            (Some(Type::Double | Type::DoubleSecond), _) => expecting("double"),
            _ if !matches!(found, Type::Object(_)) => expecting("object/array"),
            (_, Some(Instruction::ArrayLoad(element) | Instruction::ArrayStore(element))) => match element {
                BasicType::Reference => expecting("array of objects or arrays"),
                BasicType::Byte => expecting("array of bytes or Booleans"),
                _ => expecting(&format!("array of {}s", element.name())),
            },
            (_, Some(Instruction::ArrayLength)) => expecting("array"),
            (_, Some(Instruction::Throw)) => "Can only throw Throwable objects".into(),
            (_, Some(Instruction::Invoke(..))) => "Incompatible argument to function".into(),
            (Some(_), Some(Instruction::PutField(_) | Instruction::PutStatic(_))) => {
                "Bad type in putfield/putstatic".into()
            }
            _ => "Incompatible type for getting or setting field".into(),
        },
        (other, _) => format!("{other:?}"),
    }
}

fn type_name(value: Type, verifier: &Verifier) -> String {
    match value {
        Type::Object(name) => format!("'{}'", to_str(verifier.classes.names.text(name))),
        Type::Uninitialized(bci) => format!("uninitialized {bci}"),
        Type::ReturnAddress(_) => "returnAddress".into(),
        Type::UninitializedThis => "uninitializedThis".into(),
        Type::Int => "integer".into(),
        Type::LongSecond => "long_2nd".into(),
        Type::DoubleSecond => "double_2nd".into(),
        Type::Top | Type::Float | Type::Long | Type::Double | Type::Null => format!("{value:?}").to_lowercase(),
    }
}

/// Such as `int java.lang.String.indexOf(java.lang.String, int)`.
fn declaration(class: &[u8], method: &Method) -> String {
    let Some(descriptor) = MethodDescriptor::parse(method.descriptor) else { return to_str(method.name).into() };
    let source_name = |value: FieldType| to_str(&value.source_name()).into_owned();
    let parameters: Vec<String> = descriptor.parameters().map(source_name).collect();
    let result = descriptor.result().map_or("void".into(), source_name);
    format!("{result} {}.{}({})", to_str(class).replace('/', "."), to_str(method.name), parameters.join(", "))
}
