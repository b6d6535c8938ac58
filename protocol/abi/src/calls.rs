//! The three ways from generated code to shared code, each a `call [slot]` through a table at a fixed address.
//!
//! Invariant: only a runtime call can reach a safepoint, throw, or look at the stack.

use craton_layout::address_map::CALL_TABLES;
use craton_layout::{LoaderKind, Method};

use crate::registers::SavedRegisters;
use crate::thread::ThreadBlock;

macro_rules! call_table {
    ($(#[$doc:meta])* $name:ident at $base:literal { $($(#[$row_doc:meta])* $row:ident,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(u32)]
        pub enum $name {
            $($(#[$row_doc])* $row,)*
        }

        impl $name {
            pub const ALL: &[$name] = &[$($name::$row,)*];

            /// The address of the 8-byte table entry.
            pub const fn slot(self) -> u32 {
                CALL_TABLES.start as u32 + $base + 8 * self as u32
            }
        }
    };
}

call_table! {
    /// A call of the runtime proper. It takes `ThreadBlock::arguments`, gives `ThreadBlock::result`, and preserves
    /// `SavedRegisters` but not the flags. `rsp` is that of the calling frame, and the return address is a site.
    RuntimeCall at 0x0000 {
        /// Stops for a safepoint, if one is wanted.
        Poll,
        /// Jumped to with no frame, so that the return address on the stack is that of the Java call.
        StackOverflow,
        /// From a standard frame whose `countdown` is negative, before the first instruction (with the method's lock
        /// taken) or before the target of a back edge. The runtime resets the count. It may resume the frame in
        /// baseline code, or replace it with optimized code.
        Hot,
        /// From a standard frame: resolves the current instruction's pool entry, and initializes what it needs.
        Resolve,
        /// (class)
        InitializeClass,
        /// (initialized class) -> object
        NewInstance,
        /// (array class, length) -> array
        NewArray,
        /// (array class, dimensions) -> array. The lengths, outermost first, are in `overflow_arguments` from index 0.
        NewMultiArray,
        /// (object) -> object
        MonitorEnter,
        /// (object). It throws only if the thread does not own the lock.
        MonitorExit,
        /// From the standard frame of a native or abstract method: runs it -> its result's bits. It alone preserves
        /// no register.
        InvokeNative,
        /// (exception); `null` throws `NullPointerException`.
        Throw,
        /// (exception), from optimized code whose own handlers have all declined it and whose scopes have released
        /// their locks: unwinding starts at the caller.
        Rethrow,
        ThrowNullPointer,
        ThrowDivideByZero,
        /// (index, length)
        ThrowIndexOutOfBounds,
        /// (object, class)
        ThrowClassCast,
        /// (value)
        ThrowArrayStore,
        /// (receiver, interface): the receiver of an interface call does not implement it.
        ThrowIncompatibleReceiver,
        /// From optimized code: continues in the interpreter, in the site's state.
        Deoptimize,
        /// Entered by a frame that returns into invalidated code; no code calls it.
        Invalidated,
        /// (index into `OptimizedMaps::kernels`) -> 1 if the GPU has run the loop, or 0 if nothing has changed. The
        /// other arguments are in `overflow_arguments`; see `craton_gpu_protocol::Kernel`.
        LaunchKernel,
        /// (method, object, object) -> 1 if the calling code should make way for new code, else 0. From a loop that
        /// has run down `context_countdown`, which this resets. `overflow_arguments[0]` is a `SampledLoop`.
        SampleContext,
    }
}

call_table! {
    /// Generated code that all tiers share.
    Stub at 0x1000 {
        /// A `CallJava`.
        CallJava,
        /// Not called: the return address inside `CallJava`, which ends a run of Java frames. An exception leaves
        /// Java by resuming here, with `rsp` as after a return.
        CallJavaReturn,
        /// Not called: continues the standard frame at `rsp` before the instruction at `frame::POSITION`.
        InterpreterResume,
        /// Not called: a return address for a standard frame whose `frame::POSITION` is any resolved invoke, and whose
        /// `frame::STACK_TOP` excludes the arguments. It pushes the result and goes on after the invoke.
        InterpreterReturn,
        /// Not called: the entry of a method that has a `replacement`.
        Forward,
        /// `push reference; call [slot]` logs a non-null reference for the marker and pops it. It preserves
        /// `SavedRegisters`, and needs no stack alignment.
        LogOverwritten,
        /// `push address; call [slot]; pop reference` reads a referent or a weak root, as null if it is about to be
        /// cleared. It preserves `SavedRegisters`, and needs no stack alignment.
        ReadWeakly,

        // The rest serve standard frames only. Those that can end in a runtime call jump to it, so their own return
        // address is the site.
        /// A prologue's `rsp` is below the limit, or its countdown is negative: overflows, polls or reports it as hot.
        CheckEntry,
        /// The same where the stack cannot overflow, as on a back edge.
        CheckLoop,
        /// This and the next four zero the operand stack, which therefore need not be in the frame, and throw.
        FailNull,
        FailDivide,
        /// `rbx`: the array's address; `rbp`: the index.
        FailBounds,
        /// `rbx`: the object; `rbp`: the class.
        FailCast,
        /// `rbx`: the value.
        FailStore,
        /// `rbx`: the class; `rdx`: its `allocation_size` -> `ThreadBlock::result`. This and the next three preserve
        /// only `r12` to `r15`.
        AllocateInstance,
        /// `rbx`: the class; `rbp`: the length, zero-extended -> `ThreadBlock::result`.
        AllocateArray,
        /// `rbx`: the object -> `ThreadBlock::result`.
        Lock,
        /// `rbx`: the object.
        Unlock,
        /// Logs the reference at address `rbx`, if any. It preserves all registers.
        LogSlot,
        /// Sets the zero flag if class `rbx` is a subtype of class `rbp`. It preserves all registers.
        IsSubtype,
        /// Moves `rbp` from the first row of a type profile to 4 bytes before the count for class `rbx`.
        FindTypeRow,
        /// With the arguments in place and a `Resolved` in `rbp`: adds any appendix, and gives the callee in `rbx`.
        SelectVirtual,
        /// The same for `invokeinterface`.
        SelectInterface,
        /// With the receiver's class in `rbx`: gives its table for the interface `r12` in `rax`, or throws.
        FindInterface,
    }
}

call_table! {
    /// A Rust function with the C calling convention. `thread` is the `ThreadBlock`; references stay compressed.
    Leaf at 0x2000 {
        /// A `RuntimeEntry`; only the runtime call stubs use it.
        RuntimeEntry,
        /// (thread): makes room in the marking log.
        FlushLog,
        /// (thread, address) -> reference: serves `Stub::ReadWeakly`.
        ReadWeakly,
        /// (to, from, bytes): copies between addresses that may overlap, without tearing aligned elements.
        CopyBytes,
        /// (thread, to, from, count): the same for references, with both barriers and no type checks.
        CopyReferences,
        /// (thread, source, position, target, position, length) -> 1 if it has done all of `System.arraycopy`, or 0,
        /// having changed nothing, if that might throw.
        ArrayCopy,
        /// (object) -> its identity hash, which it assigns if there is none.
        IdentityHash,
        /// (class, holder, pool index) -> 1 if the class or a superclass has the name of that unresolved class entry.
        MayBeSubclass,
        FloatRemainder,
        DoubleRemainder,
        NanoTime,
        CurrentTimeMillis,
        NanosSince,
        Sin,
        Cos,
        Tan,
        Exp,
        Log,
        Log10,
        Pow,
        Cbrt,
        Tanh,
        ArrayHashCode,
        EqualBytes,
        IndexOfByte,
        IndexOfBytes,
        CountPositives,
        InflateToChars,
        InflateToBytes,
        CompressChars,
        CompressBytes,
        EncodeAscii,
        AesEncrypt,
        AesDecrypt,
        AesCounterMode,
        AesEncryptBlocks,
        AesDecryptBlocks,
        AesEncryptChain,
        AesDecryptChain,
        GaloisHash,
        ChaCha20,
        Poly1305,
        Sha1,
        Sha256,
        Sha512,
        Crc32,
        Crc32c,
        BigMultiply,
        BigSquare,
        MontgomeryMultiply,
        MontgomerySquare,
        CopyMemory,
        SetMemory,
        CompareChars,
        IndexOfChars,
        IndexOfCharsFrom,
        IndexOfLatin1InChars,
        IndexOfLatin1InCharsFrom,
        Base64Encode,
        Base64Decode,
        Md5,
        Adler32,
        Adler32Direct,
        Crc32Direct,
        Crc32cDirect,
        SortInts,
        SortLongs,
        SortFloats,
        SortDoubles,
    }
}

type LeafMethod = (&'static str, &'static str, &'static str, Leaf);

/// Methods of the JDK that every tier replaces with a leaf, which takes the same arguments (at most six that are not
/// floating-point), any receiver first: class, name, descriptor.
const LEAF_METHODS: &[LeafMethod] = &[
    ("java/lang/System", "nanoTime", "()J", Leaf::NanoTime),
    ("java/lang/System", "currentTimeMillis", "()J", Leaf::CurrentTimeMillis),
    ("jdk/internal/misc/VM", "getNanoTimeAdjustment", "(J)J", Leaf::NanosSince),
    ("java/lang/Math", "sin", "(D)D", Leaf::Sin),
    ("java/lang/Math", "cos", "(D)D", Leaf::Cos),
    ("java/lang/Math", "tan", "(D)D", Leaf::Tan),
    ("java/lang/Math", "exp", "(D)D", Leaf::Exp),
    ("java/lang/Math", "log", "(D)D", Leaf::Log),
    ("java/lang/Math", "log10", "(D)D", Leaf::Log10),
    ("java/lang/Math", "pow", "(DD)D", Leaf::Pow),
    ("java/lang/Math", "cbrt", "(D)D", Leaf::Cbrt),
    ("java/lang/Math", "tanh", "(D)D", Leaf::Tanh),
    ("jdk/internal/util/ArraysSupport", "vectorizedHashCode", "(Ljava/lang/Object;IIII)I", Leaf::ArrayHashCode),
    ("jdk/internal/misc/Unsafe", "copyMemory0", "(Ljava/lang/Object;JLjava/lang/Object;JJ)V", Leaf::CopyMemory),
    ("jdk/internal/misc/Unsafe", "setMemory0", "(Ljava/lang/Object;JJB)V", Leaf::SetMemory),
];

/// Methods whose entry first tries a leaf. That takes the first six arguments, which are integers or references,
/// and gives the result as an `i64`, or `Leaf::DECLINED`, having changed nothing. If the method has fewer than six
/// argument slots and no `long`, the leaf may take the thread after them.
const ATTEMPTED_METHODS: &[LeafMethod] = &[
    ("java/lang/StringLatin1", "equals", "([B[B)Z", Leaf::EqualBytes),
    ("java/lang/StringLatin1", "indexOfChar", "([BIII)I", Leaf::IndexOfByte),
    ("java/lang/StringLatin1", "indexOf", "([BI[BII)I", Leaf::IndexOfBytes),
    ("java/lang/StringLatin1", "inflate", "([BI[CII)V", Leaf::InflateToChars),
    ("java/lang/StringLatin1", "inflate", "([BI[BII)V", Leaf::InflateToBytes),
    ("java/lang/StringUTF16", "compress", "([CI[BII)I", Leaf::CompressChars),
    ("java/lang/StringUTF16", "compress", "([BI[BII)I", Leaf::CompressBytes),
    ("java/lang/StringCoding", "countPositives", "([BII)I", Leaf::CountPositives),
    ("java/lang/StringCoding", "implEncodeISOArray", "([BI[BII)I", Leaf::CompressBytes),
    ("java/lang/StringCoding", "implEncodeAsciiArray", "([CI[BII)I", Leaf::EncodeAscii),
    ("com/sun/crypto/provider/AESCrypt", "implEncryptBlock", "([BI[BI)V", Leaf::AesEncrypt),
    ("com/sun/crypto/provider/AESCrypt", "implDecryptBlock", "([BI[BI)V", Leaf::AesDecrypt),
    ("com/sun/crypto/provider/CounterMode", "implCrypt", "([BII[BI)I", Leaf::AesCounterMode),
    ("com/sun/crypto/provider/ElectronicCodeBook", "implECBEncrypt", "([BII[BI)I", Leaf::AesEncryptBlocks),
    ("com/sun/crypto/provider/ElectronicCodeBook", "implECBDecrypt", "([BII[BI)I", Leaf::AesDecryptBlocks),
    ("com/sun/crypto/provider/CipherBlockChaining", "implEncrypt", "([BII[BI)I", Leaf::AesEncryptChain),
    ("com/sun/crypto/provider/CipherBlockChaining", "implDecrypt", "([BII[BI)I", Leaf::AesDecryptChain),
    ("com/sun/crypto/provider/ChaCha20Cipher", "implChaCha20Block", "([I[B)I", Leaf::ChaCha20),
    ("com/sun/crypto/provider/Poly1305", "processMultipleBlocks", "([BII[J[J)V", Leaf::Poly1305),
    ("com/sun/crypto/provider/GHASH", "processBlocks", "([BII[J[J)V", Leaf::GaloisHash),
    ("sun/security/provider/SHA", "implCompress0", "([BI)V", Leaf::Sha1),
    ("sun/security/provider/SHA2", "implCompress0", "([BI)V", Leaf::Sha256),
    ("sun/security/provider/SHA5", "implCompress0", "([BI)V", Leaf::Sha512),
    ("java/util/zip/CRC32", "updateBytes0", "(I[BII)I", Leaf::Crc32),
    ("java/util/zip/CRC32C", "updateBytes", "(I[BII)I", Leaf::Crc32c),
    ("java/util/zip/CRC32", "updateByteBuffer0", "(IJII)I", Leaf::Crc32Direct),
    ("java/util/zip/CRC32C", "updateDirectByteBuffer", "(IJII)I", Leaf::Crc32cDirect),
    ("java/util/zip/Adler32", "updateBytes", "(I[BII)I", Leaf::Adler32),
    ("java/util/zip/Adler32", "updateByteBuffer", "(IJII)I", Leaf::Adler32Direct),
    ("sun/security/provider/MD5", "implCompress0", "([BI)V", Leaf::Md5),
    ("java/util/Base64$Encoder", "encodeBlock", "([BII[BIZ)V", Leaf::Base64Encode),
    ("java/util/Base64$Decoder", "decodeBlock", "([BII[BIZZ)I", Leaf::Base64Decode),
    ("java/lang/StringUTF16", "compareTo", "([B[B)I", Leaf::CompareChars),
    ("java/lang/StringUTF16", "indexOf", "([B[B)I", Leaf::IndexOfChars),
    ("java/lang/StringUTF16", "indexOf", "([BI[BII)I", Leaf::IndexOfCharsFrom),
    ("java/lang/StringUTF16", "indexOfLatin1", "([B[B)I", Leaf::IndexOfLatin1InChars),
    ("java/lang/StringUTF16", "indexOfLatin1", "([BI[BII)I", Leaf::IndexOfLatin1InCharsFrom),
    ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[IIII)V", Leaf::SortInts),
    ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[JIII)V", Leaf::SortLongs),
    ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[FIII)V", Leaf::SortFloats),
    ("java/util/DualPivotQuicksort", "sort", "(Ljava/util/DualPivotQuicksort$Sorter;[DIII)V", Leaf::SortDoubles),
    ("java/math/BigInteger", "implMultiplyToLen", "([II[II[I)[I", Leaf::BigMultiply),
    ("java/math/BigInteger", "implSquareToLen", "([II[II)[I", Leaf::BigSquare),
    ("java/math/BigInteger", "implMontgomeryMultiply", "([I[I[IIJ[I)[I", Leaf::MontgomeryMultiply),
    ("java/math/BigInteger", "implMontgomerySquare", "([I[IIJ[I)[I", Leaf::MontgomerySquare),
];

impl Leaf {
    pub const DECLINED: i64 = i64::MIN;

    /// The leaf that does all the work of `method`.
    pub fn replacing(method: &Method) -> Option<Leaf> {
        Self::find(LEAF_METHODS, method)
    }

    /// The leaf that does the work of `method` unless that would throw.
    pub fn attempting(method: &Method) -> Option<Leaf> {
        Self::find(ATTEMPTED_METHODS, method)
    }

    fn find(rows: &[LeafMethod], method: &Method) -> Option<Leaf> {
        let row =
            rows.iter().find(|row| method.name == row.1 && method.class.name == row.0 && method.descriptor == row.2);
        row.filter(|_| method.class.loader.kind == LoaderKind::Boot).map(|row| row.3)
    }
}

/// What a runtime call stub leaves on the stack. The calling frame starts right after it.
#[derive(Debug)]
#[repr(C)]
pub struct RuntimeFrame {
    pub registers: SavedRegisters,
    pub return_address: usize,
}

/// Returns false to restore the registers and return, or true to continue at `ThreadBlock::resume`.
pub type RuntimeEntry =
    unsafe extern "C" fn(thread: *const ThreadBlock, call: RuntimeCall, frame: *mut RuntimeFrame) -> bool;

/// `rax` and `xmm0` after a Java call.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct CallResult {
    pub general: u64,
    pub float: f64,
}

/// Calls the `Method` at address `method` from Rust. The first 8 argument slots are in `slots`, and the others already
/// in `overflow_arguments`.
pub type CallJava = unsafe extern "C" fn(thread: *const ThreadBlock, method: u32, slots: *const [u64; 8]) -> CallResult;
