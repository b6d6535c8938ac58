//! Verification by type inference (JVMS 4.10.2), for class files without stack maps.
//!
//! It runs on the graph that the compilers and the collector use, in which each call of a subroutine has its own copy
//! of it. So `jsr` and `ret` are plain jumps, and whatever passes has reference maps.

use craton_bytecode::{
    Analysis, Block, BlockId, CodeError, ControlFlow, Decoded, Fault as CodeFault, Instruction, Kind, decode,
};
use craton_classfile::{Code, Method};

use crate::fault::{Checked, Fault, broken, require};
use crate::frame::FrameView;
use crate::outline::Outline;
use crate::rules::Verifier;
use crate::subtyping::Classes;
use crate::types::{Name, Type};

/// The types on entry to a block.
struct Entry {
    locals: Vec<Type>,
    stack: Vec<Type>,
    this_is_uninitialized: bool,
    has_changed: bool,
}

struct Entries(Vec<Option<Entry>>);

pub(crate) fn infer<'a>(verifier: &mut Verifier<'a>, method: &Method<'a>, code: &Code<'a>) -> Checked {
    Outline::default().read(verifier, code)?;
    let Some(body) = method.body() else { return Ok(()) };
    let body = body.as_code();
    let mut flow = &ControlFlow::new(body.code, body.handlers).or_else(|error| ill_formed(body.code, error))?;
    let analysis;
    if flow.has_subroutines() {
        analysis = Analysis::new(&body, &verifier.class.pool).or_else(|error| ill_formed(body.code, error))?;
        flow = analysis.flow();
    }
    let mut entries = Entries(flow.blocks().iter().map(|_| None).collect());
    entries.reach(&mut verifier.classes, BlockId::ENTRY, verifier.frame.view())?;
    loop {
        let mut is_settled = true;
        for &id in flow.reverse_postorder() {
            let Some(entry) = entries.0[id.index()].as_mut().filter(|entry| entry.has_changed) else { continue };
            (entry.has_changed, is_settled) = (false, false);
            let Entry { locals, stack, this_is_uninitialized, .. } = entry;
            verifier.frame.set(FrameView { locals, stack, this_is_uninitialized: *this_is_uninitialized });
            entries.run(verifier, flow.block(id))?;
        }
        if is_settled {
            return Ok(());
        }
    }
}

impl Entries {
    fn run(&mut self, verifier: &mut Verifier, block: &Block) -> Checked {
        let mut version_thrown = None;
        for at in block.instructions(verifier.code) {
            verifier.bci = Some(at.bci);
            let this_was_uninitialized = verifier.frame.this_is_uninitialized;
            self.throw(verifier, block, this_was_uninitialized, &mut version_thrown)?;
            step(verifier, &at)?;
            if let Instruction::Invoke(..) = at.instruction {
                // An object whose constructor throws is neither initialized nor fit to be constructed again.
                self.throw(verifier, block, this_was_uninitialized, &mut version_thrown)?;
            }
        }
        block.successors.iter().try_for_each(|&next| self.reach(&mut verifier.classes, next, verifier.frame.view()))
    }

    /// Passes the locals to the block's handlers, unless they have seen this `version` of them.
    fn throw(
        &mut self,
        verifier: &mut Verifier,
        block: &Block,
        this_is_uninitialized: bool,
        version: &mut Option<u64>,
    ) -> Checked {
        if version.replace(verifier.frame.version) == Some(verifier.frame.version) {
            return Ok(());
        }
        for edge in &block.handlers {
            require!(verifier.frame.max_stack > 0, "Operand stack overflow");
            let caught =
                if edge.catch_type == 0 { Name::THROWABLE } else { verifier.class_constant(edge.catch_type)? };
            let thrown =
                FrameView { locals: &verifier.frame.locals, stack: &[Type::Object(caught)], this_is_uninitialized };
            self.reach(&mut verifier.classes, edge.target, thrown)?;
        }
        Ok(())
    }

    fn reach(&mut self, classes: &mut Classes, block: BlockId, new: FrameView) -> Checked {
        let FrameView { locals, stack, this_is_uninitialized } = new;
        let Some(entry) = &mut self.0[block.index()] else {
            self.0[block.index()] =
                Some(Entry { locals: locals.into(), stack: stack.into(), this_is_uninitialized, has_changed: true });
            return Ok(());
        };
        require!(
            entry.stack.len() == stack.len(),
            "Inconsistent stack height {} != {}",
            stack.len(),
            entry.stack.len()
        );
        entry.has_changed |= locals.len() < entry.locals.len() || this_is_uninitialized && !entry.this_is_uninitialized;
        entry.this_is_uninitialized |= this_is_uninitialized;
        entry.locals.truncate(locals.len());
        for (known, &new) in entry.stack.iter_mut().zip(stack).chain(entry.locals.iter_mut().zip(locals)) {
            let merged = classes.merge(*known, new)?;
            entry.has_changed |= merged != std::mem::replace(known, merged);
        }
        require!(!entry.stack.contains(&Type::Top), "Mismatched stack types");
        Ok(())
    }
}

fn step(verifier: &mut Verifier, at: &Decoded) -> Checked {
    let frame = &mut verifier.frame;
    match at.instruction {
        Instruction::Jsr(_) => return frame.push(Type::ReturnAddress(at.next)),
        Instruction::Ret(local) => {
            let index = usize::from(local);
            match frame.locals.get(index).copied().unwrap_or(Type::Top) {
                address @ Type::ReturnAddress(_) => frame.replace(address, Type::Top),
                found => return Fault::Local { index, found, kind: Kind::Reference }.raise(),
            }
            return Ok(());
        }
        // An earlier object from this instruction must not count as initialized along with the new one.
        Instruction::New(_) => {
            require!(
                !frame.stack.contains(&Type::Uninitialized(at.bci)),
                "Uninitialized object on stack at creating point"
            );
            frame.replace(Type::Uninitialized(at.bci), Type::Top);
        }
        _ => {}
    }
    verifier.step(at)
}

fn ill_formed<T>(code: &[u8], error: CodeError) -> Checked<T> {
    if let (CodeFault::ReturnAddress, Ok(Instruction::Ret(local))) =
        (error.fault, decode(code, error.bci).map(|at| at.instruction))
    {
        return broken(format_args!("Register {local} contains wrong type"));
    }
    match error.fault {
        CodeFault::Target => broken("Illegal target of jump or branch"),
        CodeFault::FallsOff => broken("Falling off the end of the code"),
        CodeFault::ElementType => broken("Illegal newarray instruction"),
        CodeFault::Local => broken("Illegal local variable number"),
        CodeFault::Underflow => broken("Operand stack underflow"),
        CodeFault::Overflow => broken("Operand stack overflow"),
        CodeFault::Constant => broken("Illegal type in constant pool"),
        CodeFault::StackDepth => broken("Inconsistent stack height"),
        _ => broken(error),
    }
}
