//! Calls from C to Java.
//!
//! Invariant: C calls a stub only with the arguments of its descriptor, and only until its arena closes.

use std::sync::Arc;

use craton_jni::{Registers, attach_current_thread, detach_current_thread, value_of_bits};
use craton_layout::{BasicType, Method, Ptr, Symbol};
use craton_native::{NativeClass, natives};
use craton_runtime::{Global, Handle, JavaResult, Thread, Value, class, offset, vm};
use parking_lot::RwLock;
use smallvec::{SmallVec, smallvec};

use crate::storage::{Storage, buffer_places, types_of};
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
    results: Vec<Storage>,
    return_buffer_words: usize,
}

struct Stubs {
    thunks: Thunks,
    /// By thunk number.
    upcalls: Vec<Option<Arc<Upcall>>>,
    unused: Vec<usize>,
}

static ALL: RwLock<Stubs> = RwLock::new(Stubs { thunks: Thunks::new(), upcalls: Vec::new(), unused: Vec::new() });

/// Gives the stub's address, or zero if there is no memory for it.
fn make(
    thread: &'static Thread,
    target: Handle,
    _abi: Handle,
    places: Handle,
    _has_buffer: bool,
    buffer_bytes: i64,
) -> JavaResult<i64> {
    const PLACES: &str = "jdk/internal/foreign/abi/UpcallLinker$CallRegs";
    let field = |object, offset| thread.non_null(thread.get_ref(object, offset));
    let storage = |offset| Ok(Storage::read_all(thread, field(places, offset)?)?.into_iter().flatten());
    let (types, result_type) = types_of(thread, field(target, offset!("java/lang/invoke/MethodHandle", "type"))?)?;
    let letters: Vec<u8> = types.iter().map(|basic_type| basic_type.letter()).collect();
    let descriptor = Symbol::intern([b"(", &letters[..], b")", &[result_type.letter()]].concat());
    let handle_class = class!(thread, "java/lang/invoke/MethodHandle")?;
    let upcall = Upcall {
        invoker: thread.link_method(None, handle_class, Symbol::intern("invokeBasic"), descriptor, false)?,
        arguments: types.into_iter().zip(storage(offset!(PLACES, "argRegs"))?).collect(),
        results: storage(offset!(PLACES, "retRegs"))?.collect(),
        return_buffer_words: (buffer_bytes as usize).div_ceil(8),
        target: Global::new(target),
    };

    let mut stubs = ALL.write();
    let number = stubs.unused.pop().unwrap_or(stubs.upcalls.len());
    let Ok(address) = stubs.thunks.address(number, entry as *const () as usize) else {
        upcall.target.release();
        return Ok(0);
    };
    let length = stubs.upcalls.len().max(number + 1);
    stubs.upcalls.resize(length, None);
    stubs.upcalls[number] = Some(Arc::new(upcall));
    Ok(address as i64)
}

fn free(_: &Thread, address: i64) -> bool {
    let mut stubs = ALL.write();
    let Some(number) = stubs.thunks.number(address as usize) else { return false };
    let Some(upcall) = stubs.upcalls.get_mut(number).and_then(Option::take) else { return false };
    upcall.target.release();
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
    let upcall =
        ALL.read().upcalls[number].clone().expect("native code has called an upcall stub after its arena closed");
    let thread = Thread::current().unwrap_or_else(|| {
        let _ = ATTACHMENT.try_with(|_| ());
        attach_current_thread(|thread| thread.attach_java(None, None, true))
            .expect("cannot attach a thread for an upcall")
    });
    thread.running(|| {
        // The class library handles what the target throws; this is for a failure to even call it.
        if let Err(thrown) = thread.scope(|| upcall.run(thread, registers, stack)) {
            thread.report_uncaught(thread.catch(thrown));
            vm().halt(1);
        }
    });
}

impl Upcall {
    fn run(&self, thread: &'static Thread, registers: &mut Registers, stack: *const u64) -> JavaResult<()> {
        let mut buffer: SmallVec<[u64; 4]> = smallvec![0; self.return_buffer_words];
        let buffer_address = buffer.as_mut_ptr() as u64;
        let mut values: SmallVec<[Value; 8]> = smallvec![thread.local(self.target.handle()).into()];
        for &(basic_type, storage) in &self.arguments {
            let bits = match storage {
                // SAFETY: by the module's invariant.
                Storage::Stack(index) => unsafe { *stack.add(index) },
                Storage::ReturnBuffer => buffer_address,
                register => *register.register(registers),
            };
            // SAFETY: the argument is a primitive.
            values.push(unsafe { value_of_bits(thread, basic_type, bits) }?);
        }
        let result = thread.call(self.invoker, &values)?;
        for (storage, place) in buffer_places(&self.results, buffer_address) {
            // SAFETY: the class library sizes a buffer for the results.
            *storage.register(registers) = if buffer.is_empty() { result.bits() } else { unsafe { *place } };
        }
        Ok(())
    }
}
