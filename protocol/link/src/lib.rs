//! Typed links between the mutator and its services, with no knowledge of the messages.
//!
//! The mutator calls [`Services::connect`]; the service calls [`accept`]. Each instance of a service serves one link.
//!
//! Invariant: every socket is an unnamed pair whose ends travel as descriptors, so no exit leaves a file or a name
//! behind, and a dead peer is an ordinary [`LinkError`].

mod channel;
pub mod control;
mod descriptors;
mod handshake;
mod keeper;
mod ledger;
pub mod output;
mod process;
mod services;
mod watchdog;

use std::io;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use channel::{Receiver, Sender};
pub use descriptors::close_inherited_descriptors;
pub use handshake::{Accepted, Link, Rendezvous, accept};
pub use ledger::{Cause, Ledger};
pub use process::ServiceProcess;
pub use services::{Restarts, Services};
pub use watchdog::Watchdog;

/// The messages of one service.
pub trait Service {
    const KIND: ServiceKind;
    type Request: Serialize + DeserializeOwned + Send;
    type Reply: Serialize + DeserializeOwned + Send;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceKind {
    Jit,
    Gc,
}

impl ServiceKind {
    /// Every kind, at the index of its discriminant.
    pub const ALL: [Self; 2] = [Self::Jit, Self::Gc];

    /// The `comm` of the service, and the `argv[0]` that makes the executable act as it.
    pub const fn process_name(self) -> &'static str {
        match self {
            Self::Jit => "craton-jit",
            Self::Gc => "craton-gc",
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    /// The peer died or dropped its half. The mutator connects again; a service returns.
    #[error("the peer has ended")]
    Disconnected,
    /// The link is of no further use, as with `Disconnected`.
    #[error("the link failed: {0}")]
    Broken(io::Error),
    /// No instance comes up, so the program has to do without the service.
    #[error("cannot start a service: {0}")]
    CannotStart(io::Error),
}

impl LinkError {
    pub fn bad_message(reason: impl std::fmt::Display) -> Self {
        Self::Broken(io::Error::new(io::ErrorKind::InvalidData, format!("a bad message: {reason}")))
    }

    pub fn hang() -> Self {
        Self::Broken(io::Error::new(io::ErrorKind::TimedOut, "the peer makes no progress"))
    }
}

impl From<io::Error> for LinkError {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset | io::ErrorKind::UnexpectedEof => {
                Self::Disconnected
            }
            _ => Self::Broken(error),
        }
    }
}
