//! Handles the faults that compiled code makes on purpose: on `null`, and on returning into invalidated code.
//! An access beyond the end of a mapped file is skipped and, as in HotSpot, throws at the thread's next poll.

use std::ffi::{c_int, c_void};
use std::io;
use std::sync::atomic::Ordering;

use craton_abi::calls::RuntimeCall;
use craton_layout::address_map::{CODE_WRITE_VIEW, METADATA, NULL_GUARD_BYTES};
use iced_x86::{Decoder, DecoderOptions};

use crate::code::table_entry;
use crate::{JavaResult, Thread, vm};

const MAX_INSTRUCTION_BYTES: usize = 15;

pub(crate) fn install_fault_handlers() -> io::Result<()> {
    for signal in [libc::SIGSEGV, libc::SIGILL, libc::SIGBUS, libc::SIGFPE, libc::SIGTRAP] {
        // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` asks for.
        let status = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut())
        };
        if status != 0 {
            return Err(io::Error::last_os_error());
        }
    }
    super::crash::report_panics();
    Ok(())
}

extern "C" fn handle(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: the kernel passes valid pointers, which nothing else uses during the handler.
    let (address, registers) =
        unsafe { ((*info).si_addr() as usize, &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
    let (pc, sp) = (registers[libc::REG_RIP as usize] as usize, registers[libc::REG_RSP as usize] as usize);
    if signal == libc::SIGSEGV && METADATA.contains(&address) && !METADATA.contains(&pc) {
        // Metadata is read-only just while pages of the boot snapshot move into shared memory.
        return std::thread::sleep(std::time::Duration::from_micros(50));
    }
    if let Some(code) = vm().code.find(pc) {
        if signal == libc::SIGILL && code.is_invalid() {
            // Makes it look as if the site's call had been this one.
            // SAFETY: generated code has no red zone, and the kernel skips 128 bytes before its own frame.
            unsafe { *((sp - 8) as *mut usize) = pc };
            registers[libc::REG_RSP as usize] -= 8;
            registers[libc::REG_RIP as usize] = table_entry(RuntimeCall::Invalidated.slot()) as i64;
            return;
        }
        if signal == libc::SIGSEGV
            && address < NULL_GUARD_BYTES
            && let Some(maps) = code.optimized()
            && let Ok(index) = maps.null_faults.binary_search_by_key(&(pc as u32 - code.start), |fault| fault.0)
        {
            registers[libc::REG_RIP as usize] = (code.start + maps.null_faults[index].1).into();
            return;
        }
    }
    if signal == libc::SIGBUS
        && address >= CODE_WRITE_VIEW.end
        && let Some(thread) = Thread::current().filter(|thread| thread.is_running())
    {
        // SAFETY: `pc` is an instruction of the VM, and neither its text nor the code cache ends with one.
        let bytes = unsafe { std::slice::from_raw_parts(pc as *const u8, MAX_INSTRUCTION_BYTES) };
        registers[libc::REG_RIP as usize] += Decoder::new(64, bytes, DecoderOptions::NONE).decode().len() as i64;
        thread.has_access_fault.store(true, Ordering::Relaxed);
        thread.block.stack_limit.store(usize::MAX, Ordering::SeqCst);
        return;
    }
    super::crash::report_fault(signal, address, pc, sp);
}

impl Thread {
    /// Throws for an access that has faulted since the last call.
    #[inline]
    pub(super) fn check_access_fault(&self) -> JavaResult<()> {
        if !self.has_access_fault.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.has_access_fault.store(false, Ordering::Relaxed);
        self.set_stack_floor(self.block.stack_floor.get());
        Err(self.throw("java/lang/InternalError", "a fault occurred in an unsafe memory access operation"))
    }
}
