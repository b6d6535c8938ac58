//! Where the primitives of a call travel: `jdk.internal.foreign.abi.VMStorage`.

use craton_layout::BasicType;
use craton_runtime::{Handle, JavaResult, Storage, Thread, offset};

fn read_one(thread: &'static Thread, storage: Handle) -> JavaResult<Storage> {
    const CLASS: &str = "jdk/internal/foreign/abi/VMStorage";
    let index = storage.get::<u32>(offset!(CLASS, "indexOrOffset"));
    // The numbers are those of `X86_64Architecture.StorageType` and `StubLocations`.
    match (storage.get::<u8>(offset!(CLASS, "type")), index) {
        (0, 0..3 | 6..10) => Ok(Storage::General(index as u8)),
        (1, 0..8) => Ok(Storage::Vector(index as u8)),
        (3, _) => Ok(Storage::Stack(index / 8)),
        (4, 0) => Ok(Storage::TargetAddress),
        (4, 1) => Ok(Storage::ReturnBuffer),
        (4, 2) => Ok(Storage::CapturedState),
        _ => Err(thread.throw("java/lang/InternalError", "only the System V calling convention is implemented")),
    }
}

/// `None` stands for the offset that follows an object in the Java heap.
pub fn read_storage(thread: &'static Thread, array: Handle) -> JavaResult<Vec<Option<Storage>>> {
    let elements = (0..array.length()).map(|index| thread.element(array, index));
    elements.map(|element| element.map(|storage| read_one(thread, storage)).transpose()).collect()
}

/// The parameter types and the result type of a `MethodType`.
pub fn types_of(thread: &'static Thread, method_type: Handle) -> JavaResult<(Vec<BasicType>, BasicType)> {
    const CLASS: &str = "java/lang/invoke/MethodType";
    let basic = |mirror| thread.non_null(mirror).map(|mirror| mirror.as_class().basic_type());
    let parameters = thread.non_null(thread.get_ref(method_type, offset!(CLASS, "ptypes")))?;
    let parameters = (0..parameters.length()).map(|index| basic(thread.element(parameters, index)));
    Ok((parameters.collect::<JavaResult<_>>()?, basic(thread.get_ref(method_type, offset!(CLASS, "rtype")))?))
}
