//! The two halves of a link: `ipc-channel` ends over sockets that the handshake provides.
//!
//! Invariant: a half owns the only descriptor of its socket's end, so dropping it disconnects the peer.

use std::fmt::Debug;
use std::io;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::time::Duration;

use ipc_channel::ipc::{self, IpcReceiver, IpcSender};
use ipc_channel::{IpcError, TryRecvError};
use rustix::io::{DupFlags, dup3};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::LinkError;

/// The sending half. A send blocks while the socket is full, so it belongs on a background thread.
#[derive(Debug)]
pub struct Sender<T>(IpcSender<T>);

/// The receiving half.
#[derive(Debug)]
pub struct Receiver<T>(IpcReceiver<T>, RawFd);

/// For `poll`: the socket is readable when a message has begun to arrive, or the peer has ended.
impl<T> AsFd for Receiver<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        // SAFETY: the first field owns the descriptor.
        unsafe { BorrowedFd::borrow_raw(self.1) }
    }
}

impl<T: Serialize + DeserializeOwned> Sender<T> {
    pub(crate) fn over(socket: OwnedFd) -> io::Result<Self> {
        let end = ipc::channel::<()>()?.0;
        replace_socket(&end, socket)?;
        Ok(Self(end.to_opaque().to()))
    }

    pub fn send(&self, message: T) -> Result<(), LinkError> {
        self.0.send(message).map_err(link_error)
    }
}

impl<T: Serialize> Clone for Sender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: Serialize + DeserializeOwned> Receiver<T> {
    pub(crate) fn over(socket: OwnedFd) -> io::Result<Self> {
        let end = ipc::channel::<()>()?.1;
        let number = replace_socket(&end, socket)?;
        Ok(Self(end.to_opaque().to(), number))
    }

    /// Waits for the next message. Messages sent before the peer died still arrive.
    pub fn recv(&self) -> Result<T, LinkError> {
        loop {
            match self.0.recv() {
                Err(error) if is_interruption(&error) => {}
                result => return result.map_err(link_error),
            }
        }
    }

    /// The next message, if one is already there.
    pub fn try_recv(&self) -> Result<Option<T>, LinkError> {
        optional(self.0.try_recv())
    }

    /// The next message, or `None` once `timeout` has passed or a signal has arrived.
    pub fn recv_timeout(&self, timeout: Duration) -> Result<Option<T>, LinkError> {
        optional(self.0.try_recv_timeout(timeout))
    }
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

fn optional<T>(result: Result<T, TryRecvError>) -> Result<Option<T>, LinkError> {
    match result {
        Ok(message) => Ok(Some(message)),
        Err(TryRecvError::IpcError(error)) if !is_interruption(&error) => Err(link_error(error)),
        Err(_) => Ok(None),
    }
}

fn is_interruption(error: &IpcError) -> bool {
    matches!(error, IpcError::Io(error) if error.kind() == io::ErrorKind::Interrupted)
}

fn link_error(error: IpcError) -> LinkError {
    match error {
        IpcError::Disconnected => LinkError::Disconnected,
        IpcError::Io(error) => error.into(),
        IpcError::SerializationError(error) => LinkError::Broken(io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}
