//! The two halves of a link: typed messages over `ipc-channel` ends, on sockets that the handshake provides.
//!
//! A message is its bytes and a checksum, which also covers its place in the sequence. It is cut into packets that each
//! end with a byte that says whether more follow.
//!
//! `ipc-channel` trusts its peer's framing, and its own cutting can block for good when the peer dies. So it gets only
//! packets that it sends whole, and reads only those whose frame has been looked at.
//!
//! Invariant: a half owns the only descriptor of its socket's end, so dropping it disconnects the peer. No sequence of
//! bytes from the peer makes a half panic.

use std::fmt::Debug;
use std::hash::Hasher;
use std::io;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use craton_faults::Mischief;
use ipc_channel::IpcError;
use ipc_channel::ipc::{self, IpcBytesReceiver, IpcBytesSender};
use parking_lot::Mutex;
use rustc_hash::FxHasher;
use rustix::io::{DupFlags, dup3, retry_on_intr};
use rustix::net::{RecvFlags, ReturnFlags, SendFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::LinkError;
use crate::control::is_readable;

/// Well below a socket's default buffer.
const PACKET_BYTES: usize = 32 << 10;
const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// `ipc-channel` starts a packet with two words: the bytes of the packet, and of the data in it.
const FRAME_BYTES: usize = 16;
const LAST: u8 = 0;
const MORE: u8 = 1;

/// The sending half. A send blocks while the socket is full, so it belongs on a background thread.
#[derive(Debug)]
pub struct Sender<T>(Arc<Mutex<Outlet>>, PhantomData<fn(T)>);

#[derive(Debug)]
struct Outlet {
    end: IpcBytesSender,
    socket: RawFd,
    sent: u64,
    /// Kept only for injected faults.
    previous: Vec<u8>,
}

/// The receiving half.
#[derive(Debug)]
pub struct Receiver<T> {
    end: IpcBytesReceiver,
    socket: RawFd,
    /// How many sound messages have arrived.
    pub(crate) received: Arc<AtomicU64>,
    message: PhantomData<fn() -> T>,
}

/// For `poll`: the socket is readable when a message has begun to arrive, or the peer has ended.
impl<T> AsFd for Receiver<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: `end` owns the descriptor.
        unsafe { BorrowedFd::borrow_raw(self.socket) }
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), PhantomData)
    }
}

impl<T: Serialize> Sender<T> {
    pub(crate) fn over(socket: OwnedFd) -> io::Result<Self> {
        let end = ipc::bytes_channel()?.0;
        let socket = replace_socket(&end, socket)?;
        Ok(Self(Arc::new(Mutex::new(Outlet { end, socket, sent: 0, previous: Vec::new() })), PhantomData))
    }

    pub fn send(&self, message: T) -> Result<(), LinkError> {
        let bytes = postcard::to_stdvec(&message).map_err(|error| LinkError::Broken(io::Error::other(error)))?;
        let mut outlet = self.0.lock();
        match craton_faults::point("reply") {
            None => outlet.send(&sealed(&bytes, outlet.sent))?,
            Some(mischief) => outlet.misbehave(mischief, &bytes)?,
        }
        outlet.sent += 1;
        craton_faults::point("replied");
        if craton_faults::IS_ENABLED {
            outlet.previous = bytes;
        }
        Ok(())
    }
}

impl Outlet {
    fn send(&self, sealed: &[u8]) -> io::Result<()> {
        let pieces = sealed.chunks(PACKET_BYTES);
        for (left, piece) in (0..pieces.len()).rev().zip(pieces) {
            let packet = [piece, &[if left == 0 { LAST } else { MORE }]].concat();
            while let Err(error) = self.end.send(&packet) {
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
        }
        Ok(())
    }

    fn misbehave(&self, mischief: Mischief, bytes: &[u8]) -> io::Result<()> {
        // SAFETY: `end` owns the descriptor.
        let socket = unsafe { BorrowedFd::borrow_raw(self.socket) };
        let send_raw = |packet: &[u8]| Ok(rustix::net::send(socket, packet, SendFlags::NOSIGNAL).map(drop)?);
        let (half, mut whole) = (&bytes[..bytes.len() / 2], sealed(bytes, self.sent));
        match mischief {
            Mischief::Truncate => {
                send_raw(&[&(FRAME_BYTES + whole.len()).to_ne_bytes(), &whole.len().to_ne_bytes(), half].concat())
            }
            Mischief::Noise => send_raw(&[0xa5; 40]),
            Mischief::Shorten => self.send(&sealed(half, self.sent)),
            Mischief::Garble => {
                whole[half.len()] ^= 0x10;
                self.send(&whole)
            }
            Mischief::Stale => {
                self.send(&sealed(&self.previous, self.sent.wrapping_sub(1))).and_then(|()| self.send(&whole))
            }
            Mischief::Repeat => self.send(&whole).and_then(|()| self.send(&whole)),
        }
    }
}

impl<T: DeserializeOwned> Receiver<T> {
    pub(crate) fn over(socket: OwnedFd) -> io::Result<Self> {
        let end = ipc::bytes_channel()?.1;
        let socket = replace_socket(&end, socket)?;
        Ok(Self { end, socket, received: Arc::default(), message: PhantomData })
    }

    /// Waits for the next message. Messages sent before the peer died still arrive.
    pub fn recv(&self) -> Result<T, LinkError> {
        let mut bytes = self.next_packet()?;
        while bytes.pop() == Some(MORE) {
            if bytes.len() > MAX_MESSAGE_BYTES {
                return Err(LinkError::bad_message("it has no end"));
            }
            bytes.extend(self.next_packet()?);
        }
        let sound =
            bytes.split_last_chunk().filter(|(bytes, sum)| checksum(bytes, self.received.load(Relaxed)) == **sum);
        let (bytes, _) = sound.ok_or_else(|| LinkError::bad_message("its checksum is wrong"))?;
        let message = postcard::from_bytes(bytes).map_err(LinkError::bad_message)?;
        self.received.fetch_add(1, Relaxed);
        craton_faults::point("request");
        Ok(message)
    }

    /// The next message, if one is already there.
    pub fn try_recv(&self) -> Result<Option<T>, LinkError> {
        self.recv_timeout(Duration::ZERO)
    }

    /// The next message, or `None` once `timeout` has passed or a signal has arrived.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<T>, LinkError> {
        is_readable(self.as_fd(), timeout).then(|| self.recv()).transpose()
    }

    fn next_packet(&self) -> Result<Vec<u8>, LinkError> {
        let mut frame = [0; FRAME_BYTES];
        let peek = || {
            let (parts, flags) = (&mut [io::IoSliceMut::new(&mut frame)], RecvFlags::PEEK | RecvFlags::TRUNC);
            rustix::net::recvmsg(self, parts, &mut Default::default(), flags)
        };
        let peeked = retry_on_intr(peek).map_err(io::Error::from)?;
        let (length, has_descriptors) = (peeked.bytes, peeked.flags.contains(ReturnFlags::CTRUNC));
        if length == 0 {
            return Err(LinkError::Disconnected);
        }
        let is_sound = (FRAME_BYTES + 1..=FRAME_BYTES + PACKET_BYTES + 1).contains(&length)
            && frame == *[length, length - FRAME_BYTES].map(usize::to_ne_bytes).as_flattened();
        if !is_sound || has_descriptors {
            return Err(LinkError::bad_message("its frame is wrong"));
        }
        self.end.recv().map_err(|error| match error {
            IpcError::Io(error) => error.into(),
            _ => LinkError::Disconnected,
        })
    }
}

fn checksum(bytes: &[u8], number: u64) -> [u8; 8] {
    let mut hasher = FxHasher::default();
    hasher.write_u64(number);
    hasher.write(bytes);
    hasher.finish().to_ne_bytes()
}

fn sealed(bytes: &[u8], number: u64) -> Vec<u8> {
    [bytes, &checksum(bytes, number)].concat()
}

/// Puts `socket` in the place of the one inside a fresh `ipc-channel` end, and gives its number there.
///
/// That crate joins two processes only through a socket file in a temporary folder, which needs a writable file
/// system and outlives a `kill -9`. Its `Debug` text is the one public view of an end's descriptor.
fn replace_socket(end: &impl Debug, socket: OwnedFd) -> io::Result<RawFd> {
    let text = format!("{end:?}");
    let numbers: Vec<RawFd> = text.split(|c: char| !c.is_ascii_digit()).filter_map(|n| n.parse().ok()).collect();
    let &[number] = numbers.as_slice() else {
        return Err(io::Error::other(format!("no single descriptor in {text}")));
    };
    // SAFETY: `end` keeps the descriptor open during this call, and `ManuallyDrop` leaves closing it to `end`.
    let mut target = ManuallyDrop::new(unsafe { OwnedFd::from_raw_fd(number) });
    dup3(socket, &mut target, DupFlags::CLOEXEC)?;
    Ok(number)
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::control::PacketSocket;

    fn ends() -> (Sender<Vec<u8>>, Receiver<Vec<u8>>) {
        let (near, far) = PacketSocket::pair().unwrap();
        (Sender::over(near.0).unwrap(), Receiver::over(far.0).unwrap())
    }

    fn is_rejected(receiver: &Receiver<Vec<u8>>) -> bool {
        matches!(receiver.recv(), Err(LinkError::Broken(error)) if error.kind() == io::ErrorKind::InvalidData)
    }

    #[test]
    fn messages_around_the_size_of_a_packet_arrive_whole() {
        let (sender, receiver) = ends();
        for length in (PACKET_BYTES - 16..PACKET_BYTES + 2).chain([0, 2 * PACKET_BYTES]) {
            let message: Vec<u8> = (0..length).map(|index| index as u8).collect();
            sender.send(message.clone()).unwrap();
            assert!(receiver.recv().unwrap() == message);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..ProptestConfig::default() })]

        #[test]
        fn a_damaged_message_is_an_error(message in vec(any::<u8>(), 1..200)) {
            for mischief in [Mischief::Truncate, Mischief::Shorten, Mischief::Garble, Mischief::Noise, Mischief::Stale] {
                let (sender, receiver) = ends();
                sender.0.lock().misbehave(mischief, &postcard::to_stdvec(&message).unwrap()).unwrap();
                prop_assert!(is_rejected(&receiver), "{mischief:?}");
            }
        }

        #[test]
        fn any_other_packet_is_an_error(packet in vec(any::<u8>(), 1..64)) {
            let (near, far) = PacketSocket::pair().unwrap();
            rustix::net::send(&near.0, &packet, SendFlags::empty()).unwrap();
            prop_assert!(is_rejected(&Receiver::over(far.0).unwrap()));
        }
    }
}
