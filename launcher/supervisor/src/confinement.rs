//! Limits what a service can do: its memory, and its system calls.
//!
//! Invariant: a confined process opens no file or socket address, starts no program, and signals only itself. Without
//! `open`, a read-only descriptor stays read-only.

use std::collections::BTreeMap;
use std::io;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule, TargetArch,
};

/// Of private memory; what a service shares with the mutator does not count.
const MAX_DATA_BYTES: u64 = 1 << 30;

#[rustfmt::skip]
const ALLOWED: &[i64] = &[
    // Descriptors that the process has already.
    libc::SYS_read, libc::SYS_write, libc::SYS_writev, libc::SYS_recvmsg, libc::SYS_sendmsg, libc::SYS_sendto,
    libc::SYS_poll, libc::SYS_ppoll, libc::SYS_getsockopt, libc::SYS_dup3, libc::SYS_fstat, libc::SYS_close,
    // Memory.
    libc::SYS_mmap, libc::SYS_munmap, libc::SYS_mremap, libc::SYS_mprotect, libc::SYS_madvise, libc::SYS_brk,
    // Threads and time.
    libc::SYS_futex, libc::SYS_rseq, libc::SYS_set_robust_list, libc::SYS_sched_yield, libc::SYS_sched_getaffinity,
    libc::SYS_getpid, libc::SYS_gettid, libc::SYS_getpriority, libc::SYS_getrandom, libc::SYS_clock_gettime,
    libc::SYS_clock_nanosleep, libc::SYS_exit, libc::SYS_exit_group,
    // Signals.
    libc::SYS_rt_sigaction, libc::SYS_rt_sigprocmask, libc::SYS_rt_sigreturn, libc::SYS_sigaltstack,
    libc::SYS_restart_syscall,
];

/// Children inherit the limits. A dump would hold all of the shared heap.
pub fn limit_memory() -> io::Result<()> {
    for (resource, most) in [(Resource::Data, MAX_DATA_BYTES), (Resource::Core, 0)] {
        let limit = Some(getrlimit(resource).current.map_or(most, |current| current.min(most)));
        setrlimit(resource, Rlimit { current: limit, maximum: limit })?;
    }
    Ok(())
}

/// Other calls fail with `ENOSYS`, upon which the C library falls back from `clone3`, whose flags no filter can see.
pub fn filter_system_calls() -> anyhow::Result<()> {
    let own_pid = std::process::id().cast_signed();
    let is_thread = SeccompCmpOp::MaskedEq(libc::CLONE_THREAD as u64);
    // A call, the index of an argument, and how that must compare with one of some values.
    let restricted: [(i64, u8, SeccompCmpOp, &[i32]); 7] = [
        (libc::SYS_clone, 0, is_thread, &[libc::CLONE_THREAD]),
        (libc::SYS_tgkill, 0, SeccompCmpOp::Eq, &[own_pid]),
        (libc::SYS_pidfd_open, 0, SeccompCmpOp::Eq, &[own_pid]),
        (libc::SYS_setpriority, 1, SeccompCmpOp::Eq, &[0]),
        (libc::SYS_prctl, 0, SeccompCmpOp::Eq, &[libc::PR_SET_NAME]),
        (libc::SYS_fcntl, 1, SeccompCmpOp::Eq, &[libc::F_DUPFD_CLOEXEC, libc::F_GETFD]),
        // This type of socket sends only to its peer.
        (libc::SYS_socketpair, 1, SeccompCmpOp::Eq, &[libc::SOCK_SEQPACKET | libc::SOCK_CLOEXEC]),
    ];
    let mut rules: BTreeMap<_, _> = ALLOWED.iter().map(|&call| (call, Vec::new())).collect();
    for (call, index, comparison, values) in restricted {
        for &value in values {
            let condition = SeccompCondition::new(index, SeccompCmpArgLen::Dword, comparison.clone(), value as u64)?;
            rules.entry(call).or_default().push(SeccompRule::new(vec![condition])?);
        }
    }
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    let filter = SeccompFilter::new(rules, refusal, SeccompAction::Allow, TargetArch::x86_64)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}
