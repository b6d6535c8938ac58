//! Where the primitives of a call travel: `jdk.internal.foreign.abi.VMStorage`.

use craton_jni::Registers;
use craton_layout::BasicType;
use craton_runtime::{Handle, JavaResult, Thread, offset};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Storage {
    /// By hardware number.
    General(usize),
    Vector(usize),
    /// The index of a word among the arguments on the stack.
    Stack(usize),
    TargetAddress,
    ReturnBuffer,
    CapturedState,
}

impl Storage {
    fn read(thread: &'static Thread, storage: Handle) -> JavaResult<Storage> {
        const CLASS: &str = "jdk/internal/foreign/abi/VMStorage";
        let index = storage.get::<u32>(offset!(CLASS, "indexOrOffset")) as usize;
        // The numbers are those of `X86_64Architecture.StorageType` and `StubLocations`.
        match (storage.get::<u8>(offset!(CLASS, "type")), index) {
            (0, 0..10) => Ok(Storage::General(index)),
            (1, 0..8) => Ok(Storage::Vector(index)),
            (3, _) => Ok(Storage::Stack(index / 8)),
            (4, 0) => Ok(Storage::TargetAddress),
            (4, 1) => Ok(Storage::ReturnBuffer),
            (4, 2) => Ok(Storage::CapturedState),
            _ => Err(thread.throw("java/lang/InternalError", "only the System V calling convention is implemented")),
        }
    }

    /// `None` stands for the offset that follows an object in the Java heap.
    pub fn read_all(thread: &'static Thread, array: Handle) -> JavaResult<Vec<Option<Storage>>> {
        let elements = (0..array.length()).map(|index| thread.element(array, index));
        elements.map(|element| element.map(|storage| Storage::read(thread, storage)).transpose()).collect()
    }

    pub fn register(self, registers: &mut Registers) -> &mut u64 {
        match self {
            Storage::General(number) => &mut registers.general[number],
            Storage::Vector(number) => &mut registers.vector[number],
            other => unreachable!("{other:?} is no register"),
        }
    }
}

/// Each result register with its place in a return buffer, which has room for a whole vector.
pub fn buffer_places(results: &[Storage], buffer: u64) -> impl Iterator<Item = (Storage, *mut u64)> {
    results.iter().scan(buffer, |next, &storage| {
        let place = *next;
        *next += if matches!(storage, Storage::Vector(_)) { 16 } else { 8 };
        Some((storage, place as *mut u64))
    })
}

/// The parameter types and the result type of a `MethodType`.
pub fn types_of(thread: &'static Thread, method_type: Handle) -> JavaResult<(Vec<BasicType>, BasicType)> {
    const CLASS: &str = "java/lang/invoke/MethodType";
    let basic = |mirror| thread.non_null(mirror).map(|mirror| mirror.as_class().basic_type());
    let parameters = thread.non_null(thread.get_ref(method_type, offset!(CLASS, "ptypes")))?;
    let parameters = (0..parameters.length()).map(|index| basic(thread.element(parameters, index)));
    Ok((parameters.collect::<JavaResult<_>>()?, basic(thread.get_ref(method_type, offset!(CLASS, "rtype")))?))
}
