//! Finds the annotations that the VM acts on.
//!
//! Invariant: malformed annotations end the search without an error; reflection reports them when asked.

use crate::{ConstantPool, Reader, Truncated};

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
            if skip_values(&mut at, true, 0).is_err() {
                break;
            }
            found |= VmAnnotations::of_type(pool.utf8(descriptor));
        }
        found
    }
}

/// Nesting beyond this counts as malformed, so that the native stack is safe.
const MAX_DEPTH: u32 = 32;

/// Skips the elements of an annotation, which are `named`, or of an array.
fn skip_values(at: &mut Reader, named: bool, depth: u32) -> Result<(), Truncated> {
    for _ in 0..at.u16()? {
        at.bytes(if named { 2 } else { 0 })?;
        match at.u8()? {
            b'B' | b'C' | b'D' | b'F' | b'I' | b'J' | b'S' | b'Z' | b's' | b'c' => _ = at.u16()?,
            b'e' => _ = at.u32()?,
            b'[' if depth < MAX_DEPTH => skip_values(at, false, depth + 1)?,
            b'@' if depth < MAX_DEPTH => at.u16().and_then(|_| skip_values(at, true, depth + 1))?,
            _ => return Err(Truncated),
        }
    }
    Ok(())
}
