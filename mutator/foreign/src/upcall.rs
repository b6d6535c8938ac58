//! Calls from C to Java.
//!
//! Invariant: C calls a stub only with the arguments of its descriptor, and only until its arena closes.

use std::sync::atomic::{AtomicPtr, Ordering};

use craton_jni::{Registers, attach_current_thread, detach_current_thread, value_of_bits};
use craton_layout::{BasicType, Method, Ptr, Symbol};
use craton_native::{NativeClass, natives};
use craton_runtime::{Global, Handle, JavaResult, Storage, Thread, Value, class, offset, vm};
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::storage::{read_storage, types_of};
use crate::thunks::Thunks;

pub const LINKER: NativeClass = natives!("jdk/internal/foreign/abi/UpcallLinker" {
    "registerNatives" => |_: &Thread| (),
    "makeUpcallStub" => make,
});

pub const STUBS: NativeClass = natives!("jdk/internal/foreign/abi/UpcallStubs" {
    "registerNatives" => |_: &Thread| (),
    "freeUpcallStub0" => free,
});

struct Upcall {
    target: Global,
    /// `MethodHandle.invokeBasic`, for the target's type.
    invoker: Ptr<Method>,
    arguments: Vec<(BasicType, Storage)>,
    /// C returns a value in at most two registers.
    results: [Option<(Storage, u32)>; 2],
    has_buffer: bool,
}

struct Stubs {
    thunks: Thunks,
    unused: Vec<usize>,
}

static STUBS_IN_USE: Mutex<Stubs> = Mutex::new(Stubs { thunks: Thunks::new(), unused: Vec::new() });
/// By thunk number: a box, or null.
static UPCALLS: boxcar::Vec<AtomicPtr<Upcall>> = boxcar::Vec::new();

/// Gives the stub's address, or zero if there is no memory for it.
fn make(
    thread: &'static Thread,
    target: Handle,
    _abi: Handle,
    places: Handle,
    has_buffer: bool,
    _buffer_bytes: i64,
) -> JavaResult<i64> {
    const PLACES: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
    let field = |object, offset| thread.non_null(thread.get_ref(object, offset));
    let storage = |offset| Ok(read_storage(thread, field(places, offset)?)?.into_iter().flatten());
    let (types, result_type) = types_of(thread, field(target, offset!("java/lang/invoke/MethodHandle", "type"))?)?;
    let letters: Vec<u8> = types.iter().map(|basic_type| basic_type.letter()).collect();
    let descriptor = Symbol::intern([b"(", &letters[..], b")", &[result_type.letter()]].concat());
    let handle_class = class!(thread, "java/lang/invoke/MethodHandle")?;
    let results: Vec<_> = storage(offset!(PLACES, "retRegs"))?.collect();
    let mut results = Storage::in_buffer(&results);
    let upcall = Upcall {
        invoker: thread.link_method(None, handle_class, Symbol::intern("invokeBasic"), descriptor, false)?,
        arguments: types.into_iter().zip(storage(offset!(PLACES, "argRegs"))?).collect(),
        results: [results.next(), results.next()],
        has_buffer,
        target: Global::new(target),
    };

    let mut stubs = STUBS_IN_USE.lock();
    let number = stubs.unused.pop().unwrap_or_else(|| UPCALLS.push(AtomicPtr::default()));
    let Ok(address) = stubs.thunks.address(number, entry as *const () as usize) else {
        upcall.target.release();
        stubs.unused.push(number);
        return Ok(0);
    };
    UPCALLS[number].store(Box::into_raw(Box::new(upcall)), Ordering::Release);
    Ok(address as i64)
}

fn free(_: &Thread, address: i64) -> bool {
    let mut stubs = STUBS_IN_USE.lock();
    let Some(number) = stubs.thunks.number(address as usize) else { return false };
    let taken = UPCALLS.get(number).map(|upcall| upcall.swap(std::ptr::null_mut(), Ordering::AcqRel));
    let Some(upcall) = taken.filter(|upcall| !upcall.is_null()) else { return false };
    // SAFETY: it is a box, and by the module's invariant no call is about to read it.
    unsafe { Box::from_raw(upcall) }.target.release();
    stubs.unused.push(number);
    true
}

/// What every thunk jumps to. It lays the argument registers out as `Registers`, and takes the results from there.
#[unsafe(naked)]
unsafe extern "C" fn entry() {
    std::arch::naked_asm!(
        "sub rsp, {size} + 8",
        "mov [rsp + 8 * 1], rcx",
        "mov [rsp + 8 * 2], rdx",
        "mov [rsp + 8 * 6], rsi",
        "mov [rsp + 8 * 7], rdi",
        "mov [rsp + 8 * 8], r8",
        "mov [rsp + 8 * 9], r9",
        ".irp n, 0, 1, 2, 3, 4, 5, 6, 7",
        "movq [rsp + {vector} + 8 * \\n], xmm\\n",
        ".endr",
        "mov rdi, r10",
        "mov rsi, rsp",
        "lea rdx, [rsp + {size} + 16]",
        "call {serve}",
        "mov rax, [rsp]",
        "mov rdx, [rsp + 8 * 2]",
        "movq xmm0, [rsp + {vector}]",
        "movq xmm1, [rsp + {vector} + 8]",
        "add rsp, {size} + 8",
        "ret",
        size = const size_of::<Registers>().next_multiple_of(16),
        vector = const std::mem::offset_of!(Registers, vector),
        serve = sym serve,
    )
}

/// Detaches, when it ends, a thread that an upcall has attached.
struct Attachment;

impl Drop for Attachment {
    fn drop(&mut self) {
        detach_current_thread();
    }
}

extern "C" fn serve(number: usize, registers: &mut Registers, stack: *const u64) {
    thread_local!(static ATTACHMENT: Attachment = const { Attachment });
    let thread = Thread::current().unwrap_or_else(|| {
        let _ = ATTACHMENT.try_with(|_| ());
        attach_current_thread(|thread| thread.attach_java(None, None, true))
            .expect("cannot attach a thread for an upcall")
    });
    thread.running(|| {
        // The class library handles what the target throws; this is for a failure to even call it.
        if let Err(thrown) = thread.scope(|| run(thread, number, registers, stack)) {
            thread.report_uncaught(thread.catch(thrown));
            vm().halt(1);
        }
    });
}

fn run(thread: &'static Thread, number: usize, registers: &mut Registers, stack: *const u64) -> JavaResult<()> {
    // SAFETY: by the module's invariant it is a box until the target runs, which may close the stub's arena.
    let upcall = unsafe { UPCALLS[number].load(Ordering::Acquire).as_ref() };
    let upcall = upcall.expect("native code has called an upcall stub after its arena closed");
    // Room for two whole vectors.
    let mut buffer = [0u64; 4];
    let buffer_address = buffer.as_mut_ptr() as u64;
    let mut values = SmallVec::<[Value; 8]>::new();
    values.push(thread.local(upcall.target.handle()).into());
    for &(basic_type, storage) in &upcall.arguments {
        let bits = match storage {
            // SAFETY: by the module's invariant.
            Storage::Stack(index) => unsafe { *stack.add(index as usize) },
            other => registers.get(other).map_or(buffer_address, |register| *register),
        };
        // SAFETY: the argument is a primitive.
        values.push(unsafe { value_of_bits(thread, basic_type, bits) }?);
    }
    let (results, has_buffer) = (upcall.results, upcall.has_buffer);
    let result = thread.call(upcall.invoker, &values)?;
    for (storage, offset) in results.into_iter().flatten() {
        let bits = if has_buffer { buffer[offset as usize / 8] } else { result.bits() };
        *registers.get(storage).expect("a result travels in a register") = bits;
    }
    Ok(())
}
