//! The current thread, the caller, and what the JDK asks the compiler about its own work.

use std::mem::offset_of;

use craton_abi::thread::ThreadBlock;
use craton_ir::{Access, Alias, Const, Inst, ObjectStamp, Op, Stamp, Type};
use craton_layout::{BasicType, MethodFlags};

use super::{Expansion, Invocation, Row, Unfinished, decline_unless};
use crate::parser::Parser;

const THREAD: &[&str] = &["java/lang/Thread"];
const HANDLES: &[&str] = &["java/lang/invoke/MethodHandleImpl"];
const REFLECTION: &[&str] = &["jdk/internal/reflect/Reflection"];

pub const ROWS: &[Row] = &[
    (THREAD, "currentThread", "", |p, i| thread_field(p, i, offset_of!(ThreadBlock, current_thread), true)),
    (THREAD, "currentCarrierThread", "", |p, i| thread_field(p, i, offset_of!(ThreadBlock, carrier_thread), true)),
    (THREAD, "scopedValueCache", "", |p, i| thread_field(p, i, offset_of!(ThreadBlock, scoped_value_cache), false)),
    (THREAD, "onSpinWait", "", pause),
    (HANDLES, "isCompileConstant", "", is_constant),
    (HANDLES, "profileBoolean", "", without_counting),
    (REFLECTION, "getCallerClass", "()", caller_class),
];

fn thread_field(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>, offset: usize, non_null: bool) -> Expansion {
    let stamp = invocation.call.stamp.intersection(Stamp::Object(ObjectStamp { non_null, ..ObjectStamp::default() }));
    let (access, thread) = (Access::new(Alias::Native, BasicType::Reference, offset as i32), parser.thread());
    Ok(Some(parser.ir.load(access, thread, None, None, stamp)))
}

fn pause(parser: &mut Parser<'_, '_>, _: &Invocation<'_>) -> Expansion {
    parser.ir.emit(Inst::new(Op::Pause, Type::Void, &[]));
    Ok(None)
}

fn is_constant(parser: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    let is_constant = parser.as_object(invocation.call.arguments[0]).is_some();
    Ok(Some(parser.ir.int(is_constant.into())))
}

/// Only a compiler reads the counts.
fn without_counting(_: &mut Parser<'_, '_>, invocation: &Invocation<'_>) -> Expansion {
    Ok(Some(invocation.call.arguments[0]))
}

/// The frames of reflection and of method handles do not count as callers; the runtime looks past those.
fn caller_class(parser: &mut Parser<'_, '_>, _: &Invocation<'_>) -> Expansion {
    decline_unless(parser.scope.method.flags.contains(MethodFlags::CALLER_SENSITIVE))?;
    let caller = parser.callers.last().ok_or(Unfinished::Declined)?.method;
    let package = caller.class.package.name;
    decline_unless(
        !["java/lang/invoke", "java/lang/reflect", "jdk/internal/reflect"].iter().any(|name| package == *name),
    )?;
    decline_unless(!caller.flags.intersects(MethodFlags::LAMBDA_FORM | MethodFlags::HIDDEN))?;
    Ok(Some(parser.ir.constant(Const::Mirror(caller.class))))
}
