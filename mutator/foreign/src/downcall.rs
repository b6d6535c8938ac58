//! Calls from Java to C.
//!
//! Invariant: `NativeEntryPoint.downcallStubAddress` is the address of a `Downcall`, which is freed only once the
//! entry point is unreachable. The addresses that a call is given are valid; the API checks what it can.

use craton_jni::{Registers, value_of_bits};
use craton_layout::BasicType;
use craton_native::{Native, NativeClass, natives};
use craton_runtime::{Arguments, Handle, JavaResult, Thread, Value, offset};
use smallvec::{SmallVec, smallvec};

use crate::storage::{Storage, buffer_places, types_of};

pub const ENTRY_POINT: NativeClass = natives!("jdk/internal/foreign/abi/NativeEntryPoint" {
    "registerNatives" => |_: &Thread| (),
    "makeDowncallStub" => make,
    "freeDowncallStub0" => free,
});

pub const LINKER: NativeClass = NativeClass {
    name: "java/lang/invoke/MethodHandle",
    methods: &[Native { name: "linkToNative", shape: None, run: call }],
};

struct Downcall {
    arguments: Vec<Argument>,
    stack_words: usize,
    results: Vec<Storage>,
    result_type: BasicType,
    /// A critical function runs without a change of state, so objects stay where they are.
    is_critical: bool,
}

struct Argument {
    slot: usize,
    /// An object, or `null`, with an offset in the next slot.
    is_based: bool,
    storage: Storage,
}

#[allow(clippy::too_many_arguments)]
fn make(
    thread: &'static Thread,
    method_type: Handle,
    _abi: Handle,
    argument_storage: Handle,
    result_storage: Handle,
    _needs_return_buffer: bool,
    _captured_state: i32,
    needs_transition: bool,
) -> JavaResult<i64> {
    let (types, result_type) = types_of(thread, method_type)?;
    let (mut arguments, mut slot, mut stack_words) = (Vec::new(), 0, 0);
    for (basic_type, storage) in types.into_iter().zip(Storage::read_all(thread, argument_storage)?) {
        arguments.extend(storage.map(|storage| Argument {
            slot,
            is_based: basic_type == BasicType::Reference,
            storage,
        }));
        if let Some(Storage::Stack(index)) = storage {
            stack_words = stack_words.max(index + 1);
        }
        slot += basic_type.slots();
    }
    let results = Storage::read_all(thread, result_storage)?.into_iter().flatten().collect();
    let downcall = Downcall { arguments, stack_words, results, result_type, is_critical: !needs_transition };
    Ok(Box::into_raw(Box::new(downcall)) as i64)
}

fn free(_: &Thread, address: i64) -> bool {
    // SAFETY: by the module's invariant.
    drop(unsafe { Box::from_raw(address as *mut Downcall) });
    true
}

/// The last argument is the `NativeEntryPoint`.
fn call(thread: &'static Thread, arguments: Arguments) -> JavaResult<Value> {
    let entry_point = thread.non_null(arguments.handle(arguments.count() - 1))?;
    let address = entry_point.get::<u64>(offset!("jdk/internal/foreign/abi/NativeEntryPoint", "downcallStubAddress"));
    // SAFETY: by the module's invariant; the argument keeps the entry point reachable.
    let downcall = unsafe { &*(address as *const Downcall) };

    let mut registers = Registers::default();
    let mut stack: SmallVec<[u64; 8]> = smallvec![0; downcall.stack_words];
    let (mut target, mut return_buffer, mut captured_state) = (0, 0, 0);
    for &Argument { slot, is_based, storage } in &downcall.arguments {
        let place = match storage {
            Storage::Stack(index) => &mut stack[index],
            Storage::TargetAddress => &mut target,
            Storage::ReturnBuffer => &mut return_buffer,
            Storage::CapturedState => &mut captured_state,
            register => register.register(&mut registers),
        };
        *place = match is_based {
            true => arguments.handle(slot).map_or(0, |base| base.raw().address() as u64) + arguments.bits(slot + 1),
            false => arguments.bits(slot),
        };
    }

    // SAFETY: by the module's invariant.
    let mut run = || unsafe {
        registers.call(target as usize, &stack);
        if captured_state != 0 {
            (captured_state as *mut i32).write_unaligned(*libc::__errno_location());
        }
    };
    if downcall.is_critical {
        run()
    } else {
        thread.blocked(run)
    }
    thread.check()?;

    if return_buffer != 0 {
        for (storage, place) in buffer_places(&downcall.results, return_buffer) {
            // SAFETY: the class library sizes the buffer for the results.
            unsafe { place.write_unaligned(*storage.register(&mut registers)) };
        }
    }
    let bits = downcall.results.first().map_or(0, |storage| *storage.register(&mut registers));
    // SAFETY: the result is a primitive.
    unsafe { value_of_bits(thread, downcall.result_type, bits) }
}
