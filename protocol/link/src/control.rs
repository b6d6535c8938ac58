//! What the mutator, the supervisor and a starting service say to each other before a typed link exists.
//!
//! A packet is one 32-bit word and some descriptors. Each spawned process finds its socket on standard input.
//!
//! | Socket | From | Word | Descriptors |
//! |---|---|---|---|
//! | control | mutator, first | 0 | its pidfd, the ledger, the lifeline |
//! | control | supervisor, first | its pid | its pidfd |
//! | control | mutator | a `ServiceKind`, perhaps with [`HAS_WORKED`] | a handshake socket |
//! | rendezvous | supervisor | 0 | that handshake socket |
//! | handshake | mutator | a `ServiceKind` | the request and reply sockets, then the caller's descriptors |
//! | handshake | service | its pid | its pidfd |
//! | handshake | supervisor | the `errno` of a failed spawn | none |

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socketpair,
};
use rustix::process::{PidfdFlags, getpid, pidfd_open};

/// The `comm` of the supervisor, and the `argv[0]` that makes the executable act as it.
pub const SUPERVISOR_NAME: &str = "craton-super";

/// In a request for a link: the previous instance has done some work, so the next starts without a back-off.
pub const HAS_WORKED: u32 = 1 << 31;

/// The kernel's limit on the descriptors in one packet.
const MAX_DESCRIPTORS: usize = 253;
const ANCILLARY_BYTES: usize = rustix::cmsg_space!(ScmRights(MAX_DESCRIPTORS));

/// One end of an unnamed packet socket.
#[derive(Debug)]
pub struct PacketSocket(pub OwnedFd);

#[derive(Debug)]
pub struct Packet {
    pub word: u32,
    pub fds: Vec<OwnedFd>,
}

impl Packet {
    /// The descriptors of a packet that must hold `N`.
    pub fn exactly<const N: usize>(self) -> io::Result<[OwnedFd; N]> {
        self.fds.try_into().map_err(|_| malformed())
    }
}

impl PacketSocket {
    pub fn pair() -> io::Result<(Self, Self)> {
        let (near, far) = socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        Ok((Self(near), Self(far)))
    }

    /// The socket that [`own_executable`] gave this process.
    pub fn from_stdin() -> io::Result<Self> {
        io::stdin().as_fd().try_clone_to_owned().map(Self)
    }

    pub fn send(&self, word: u32, fds: &[BorrowedFd]) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = SendAncillaryBuffer::new(&mut space);
        if !fds.is_empty() && !ancillary.push(SendAncillaryMessage::ScmRights(fds)) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "too many descriptors"));
        }
        let bytes = word.to_ne_bytes();
        retry_on_intr(|| sendmsg(&self.0, &[IoSlice::new(&bytes)], &mut ancillary, SendFlags::NOSIGNAL))?;
        Ok(())
    }

    /// Sends this process's pid and pidfd.
    pub fn introduce_self(&self) -> io::Result<()> {
        self.send(std::process::id(), &[own_pidfd()?.as_fd()])
    }

    /// The next packet; `UnexpectedEof` once the peer has closed its end.
    pub fn recv(&self) -> io::Result<Packet> {
        let mut space = [MaybeUninit::uninit(); ANCILLARY_BYTES];
        let mut ancillary = RecvAncillaryBuffer::new(&mut space);
        let mut bytes = [0; 4];
        let received = retry_on_intr(|| {
            recvmsg(&self.0, &mut [IoSliceMut::new(&mut bytes)], &mut ancillary, RecvFlags::CMSG_CLOEXEC)
        })?;
        let mut fds = Vec::new();
        for message in ancillary.drain() {
            if let RecvAncillaryMessage::ScmRights(rights) = message {
                fds.extend(rights);
            }
        }
        match received.bytes {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            4 if !received.flags.intersects(ReturnFlags::TRUNC | ReturnFlags::CTRUNC) => {
                Ok(Packet { word: u32::from_ne_bytes(bytes), fds })
            }
            _ => Err(malformed()),
        }
    }
}

pub(crate) fn malformed() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "malformed control packet")
}

pub(crate) fn own_pidfd() -> io::Result<OwnedFd> {
    Ok(pidfd_open(getpid(), PidfdFlags::empty())?)
}

/// A command that starts the running executable, even if its file has since been replaced, in the role `name`.
pub fn own_executable(name: &str, socket: PacketSocket) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(name).stdin(socket.0);
    command
}

/// Waits until a read would not block. An interruption cuts the wait short.
pub(crate) fn is_readable(source: BorrowedFd<'_>, timeout: Duration) -> bool {
    let sources = &mut [PollFd::from_borrowed_fd(source, PollFlags::IN)];
    poll(sources, Timespec::try_from(timeout).ok().as_ref()).is_ok_and(|ready| ready > 0)
}

/// The delay before a process starts again: none after a healthy life, then doubling while lives stay short.
#[derive(Debug, Default)]
pub struct Backoff {
    next: Duration,
}

impl Backoff {
    const HEALTHY_LIFE: Duration = Duration::from_millis(250);
    const SHORTEST: Duration = Duration::from_millis(5);
    const LONGEST: Duration = Duration::from_secs(2);

    /// The delay after the death, just now, of a process that was started at `started`.
    pub fn delay(&mut self, started: Instant) -> Duration {
        let delay = if started.elapsed() >= Self::HEALTHY_LIFE { Duration::ZERO } else { self.next };
        self.next = (delay * 2).clamp(Self::SHORTEST, Self::LONGEST);
        delay
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Backoff;

    #[test]
    fn delays_double_up_to_a_limit_and_reset_after_a_healthy_life() {
        let mut backoff = Backoff::default();
        let just_born = Instant::now() + Duration::from_secs(3600);
        let delays: Vec<u128> = (0..13).map(|_| backoff.delay(just_born).as_millis()).collect();
        assert_eq!(delays, [0, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 2000, 2000, 2000]);
        assert_eq!(backoff.delay(Instant::now() - Backoff::HEALTHY_LIFE), Duration::ZERO);
    }
}
