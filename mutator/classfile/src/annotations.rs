//! Walks annotations, to find those that the VM acts on or to renumber their constants.
//!
//! Invariant: malformed annotations end the search without an error; reflection reports them when asked.

use crate::{AttributeKind, ConstantPool, Reader, Truncated};

bitflags::bitflags! {
    /// As found in the file. HotSpot honours them only in classes of the boot and platform loaders and in privileged
    /// hidden classes, which is for the caller to decide.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct VmAnnotations: u32 {
        const STABLE = 1;
        const FORCE_INLINE = 1 << 1;
        const DONT_INLINE = 1 << 2;
        const HIDDEN = 1 << 3;
        const CONTENDED = 1 << 4;
        const INTRINSIC_CANDIDATE = 1 << 5;
        const CHANGES_CURRENT_THREAD = 1 << 6;
        const RESERVED_STACK_ACCESS = 1 << 7;
        const CALLER_SENSITIVE = 1 << 8;
        const SCOPED = 1 << 9;
        const LAMBDA_FORM_COMPILED = 1 << 10;
        const INJECTED_PROFILE = 1 << 11;
        const JVMTI_MOUNT_TRANSITION = 1 << 12;
        const VALUE_BASED = 1 << 13;
    }
}

impl VmAnnotations {
    fn of_type(descriptor: &[u8]) -> VmAnnotations {
        match descriptor {
            b"Ljdk/internal/vm/annotation/Stable;" => Self::STABLE,
            b"Ljdk/internal/vm/annotation/ForceInline;" => Self::FORCE_INLINE,
            b"Ljdk/internal/vm/annotation/DontInline;" => Self::DONT_INLINE,
            b"Ljdk/internal/vm/annotation/Hidden;" => Self::HIDDEN,
            b"Ljdk/internal/vm/annotation/Contended;" => Self::CONTENDED,
            b"Ljdk/internal/vm/annotation/IntrinsicCandidate;" => Self::INTRINSIC_CANDIDATE,
            b"Ljdk/internal/vm/annotation/ChangesCurrentThread;" => Self::CHANGES_CURRENT_THREAD,
            b"Ljdk/internal/vm/annotation/ReservedStackAccess;" => Self::RESERVED_STACK_ACCESS,
            b"Ljdk/internal/vm/annotation/JvmtiMountTransition;" => Self::JVMTI_MOUNT_TRANSITION,
            b"Ljdk/internal/reflect/CallerSensitive;" => Self::CALLER_SENSITIVE,
            b"Ljdk/internal/misc/ScopedMemoryAccess$Scoped;" => Self::SCOPED,
            b"Ljdk/internal/ValueBased;" => Self::VALUE_BASED,
            b"Ljava/lang/invoke/LambdaForm$Compiled;" => Self::LAMBDA_FORM_COMPILED,
            b"Ljava/lang/invoke/InjectedProfile;" => Self::INJECTED_PROFILE,
            _ => Self::empty(),
        }
    }

    /// Searches the contents of a `RuntimeVisibleAnnotations` attribute.
    pub(crate) fn find(pool: &ConstantPool, contents: &[u8]) -> VmAnnotations {
        let mut at = Reader::new(contents);
        let mut found = VmAnnotations::empty();
        for _ in 0..at.u16().unwrap_or(0) {
            let Ok(descriptor) = at.u16() else { break };
            if walk_values(&mut at, true, 0, &mut |_| ()).is_err() {
                break;
            }
            found |= VmAnnotations::of_type(pool.utf8(descriptor));
        }
        found
    }
}

/// Nesting beyond this counts as malformed, so that the native stack is safe.
const MAX_DEPTH: u32 = 32;

/// Is told where each constant-pool index is, by the number of bytes from there to the end.
type Visit<'v> = &'v mut dyn FnMut(usize);

fn walk_index(at: &mut Reader, visit: Visit) -> Result<(), Truncated> {
    let place = at.rest().len();
    at.u16().map(|_| visit(place))
}

/// The elements of an annotation, which are `named`, or of an array.
fn walk_values(at: &mut Reader, named: bool, depth: u32, visit: Visit) -> Result<(), Truncated> {
    for _ in 0..at.u16()? {
        if named {
            walk_index(at, visit)?;
        }
        walk_value(at, depth, visit)?;
    }
    Ok(())
}

fn walk_value(at: &mut Reader, depth: u32, visit: Visit) -> Result<(), Truncated> {
    match at.u8()? {
        b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => walk_index(at, visit),
        b'e' => walk_index(at, visit).and_then(|()| walk_index(at, visit)),
        b'[' if depth < MAX_DEPTH => walk_values(at, false, depth + 1, visit),
        b'@' if depth < MAX_DEPTH => walk_index(at, visit).and_then(|()| walk_values(at, true, depth + 1, visit)),
        _ => Err(Truncated),
    }
}

fn walk_annotations(at: &mut Reader, have_targets: bool, visit: Visit) -> Result<(), Truncated> {
    for _ in 0..at.u16()? {
        if have_targets {
            skip_target(at)?;
        }
        walk_index(at, visit)?;
        walk_values(at, true, 0, visit)?;
    }
    Ok(())
}

/// The target and path of a type annotation (JVMS 4.7.20).
fn skip_target(at: &mut Reader) -> Result<(), Truncated> {
    match at.u8()? {
        0x13..=0x15 => at.bytes(0),
        0x00 | 0x01 | 0x16 => at.bytes(1),
        0x10..=0x12 | 0x17 | 0x42..=0x46 => at.bytes(2),
        0x47..=0x4b => at.bytes(3),
        0x40 | 0x41 => at.table(6),
        _ => Err(Truncated),
    }?;
    let steps = at.u8()?;
    at.bytes(2 * usize::from(steps)).map(drop)
}

/// A copy of an attribute that holds annotations, with each constant-pool index replaced, up to any malformed part.
pub fn renumber_constants(kind: AttributeKind, contents: &[u8], mut renumber: impl FnMut(u16) -> u16) -> Vec<u8> {
    let mut copy = contents.to_vec();
    let visit = &mut |from_end: usize| {
        let place = &mut copy[contents.len() - from_end..][..2];
        place.copy_from_slice(&renumber(u16::from_be_bytes([place[0], place[1]])).to_be_bytes());
    };
    let at = &mut Reader::new(contents);
    let _ = match kind {
        AttributeKind::AnnotationDefault => walk_value(at, 0, visit),
        AttributeKind::RuntimeVisibleParameterAnnotations => {
            at.u8().and_then(|parameters| (0..parameters).try_for_each(|_| walk_annotations(at, false, visit)))
        }
        _ => walk_annotations(at, kind == AttributeKind::RuntimeVisibleTypeAnnotations, visit),
    };
    copy
}
