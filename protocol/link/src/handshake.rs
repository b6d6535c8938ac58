//! Both sides of the exchange that turns a handshake socket into a typed link.
//!
//! Invariant: the mutator gets a [`Link`] only after the service has taken all of its descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use rustix::net::sockopt::{Timeout, set_socket_timeout};

use crate::control::{PacketSocket, is_readable, malformed};
use crate::{Ledger, LinkError, Receiver, Sender, Service, ServiceProcess};

/// A starting process gets `PATIENCE` waits of this length, well beyond the longest back-off. They are counted, as a
/// suspended machine prolongs only one.
pub(crate) const WAIT: Duration = Duration::from_millis(50);
pub(crate) const PATIENCE: u32 = 100;
/// The mutator gives up on a message that a service has left half sent, or will not take.
const STALL: Duration = Duration::from_secs(10);

/// The mutator's side of a link. The fields can move to different threads.
pub struct Link<S: Service> {
    pub requests: Sender<S::Request>,
    pub replies: Receiver<S::Reply>,
    pub process: ServiceProcess,
}

/// Offers a link on `handshake`, and waits until a service takes it.
pub(crate) fn offer<S: Service>(
    handshake: &PacketSocket,
    fds: &[BorrowedFd],
    ledger: Arc<Ledger>,
) -> Result<Link<S>, LinkError> {
    let (requests, far_requests) = PacketSocket::pair()?;
    let (replies, far_replies) = PacketSocket::pair()?;
    let sent = handshake.send(S::KIND as u32, &[&[far_requests.0.as_fd(), far_replies.0.as_fd()], fds].concat());
    drop((far_requests, far_replies));
    // A supervisor that refuses may have closed its end already; its answer is still there to read.
    if let Err(error @ LinkError::Broken(_)) = sent.map_err(LinkError::from) {
        return Err(error);
    }
    if !(0..PATIENCE).any(|_| is_readable(handshake.0.as_fd(), WAIT)) {
        return Err(LinkError::hang());
    }
    let answer = match handshake.recv() {
        // The kernel reports an offer left unread once, ahead of the queued answer.
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => handshake.recv(),
        answer => answer,
    }?;
    if answer.fds.is_empty() {
        return Err(LinkError::CannotStart(io::Error::from_raw_os_error(answer.word.cast_signed())));
    }
    set_socket_timeout(&requests.0, Timeout::Send, Some(STALL)).map_err(io::Error::from)?;
    set_socket_timeout(&replies.0, Timeout::Recv, Some(STALL)).map_err(io::Error::from)?;
    Ok(Link {
        requests: Sender::over(requests.0)?,
        replies: Receiver::over(replies.0)?,
        process: ServiceProcess::from_introduction(answer, Some((S::KIND, ledger)))?,
    })
}

/// The socket on which a new service waits for its link.
#[derive(Debug)]
pub struct Rendezvous(PacketSocket);

impl Rendezvous {
    /// The rendezvous of a process that the supervisor started.
    pub fn inherited() -> io::Result<Self> {
        PacketSocket::from_stdin().map(Self)
    }
}

/// A service's side of a link: the descriptors given to `connect`, in order, then the two halves.
pub type Accepted<S> = (Vec<OwnedFd>, Receiver<<S as Service>::Request>, Sender<<S as Service>::Reply>);

/// Waits until the mutator connects.
pub fn accept<S: Service>(rendezvous: Rendezvous) -> Result<Accepted<S>, LinkError> {
    let [handshake] = rendezvous.0.recv()?.exactly()?;
    craton_faults::point("offer");
    let handshake = PacketSocket(handshake);
    let offer = handshake.recv()?;
    let mut fds = offer.fds.into_iter();
    let (Some(requests), Some(replies), true) = (fds.next(), fds.next(), offer.word == S::KIND as u32) else {
        return Err(malformed().into());
    };
    let accepted = (fds.collect(), Receiver::over(requests)?, Sender::over(replies)?);
    craton_faults::point("accept");
    handshake.introduce_self()?;
    Ok(accepted)
}
