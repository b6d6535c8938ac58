//! Both sides of the exchange that turns a handshake socket into a typed link.
//!
//! Invariant: the mutator gets a [`Link`] only after the service has taken all of its descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use rustix::io::retry_on_intr;
use rustix::process::{Signal, WaitId, WaitIdOptions, pidfd_send_signal, waitid};

use crate::control::{Packet, PacketSocket, malformed};
use crate::{LinkError, Receiver, Sender, Service};

/// The mutator's side of a link. The fields can move to different threads.
pub struct Link<S: Service> {
    pub requests: Sender<S::Request>,
    pub replies: Receiver<S::Reply>,
    pub process: ServiceProcess,
}

/// One instance of a service. It never comes to mean another process.
#[derive(Clone, Debug)]
pub struct ServiceProcess {
    pid: u32,
    pidfd: Arc<OwnedFd>,
}

impl ServiceProcess {
    pub(crate) fn from_introduction(packet: Packet) -> io::Result<Self> {
        let pid = packet.word;
        let [pidfd] = packet.exactly()?;
        Ok(Self { pid, pidfd: Arc::new(pidfd) })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Ends the instance without waiting, which fails any blocked send or receive. The supervisor starts another.
    pub fn kill(&self) {
        // The only possible failure is that it has ended already.
        let _ = pidfd_send_signal(&self.pidfd, Signal::KILL);
    }

    /// Ends the instance and collects its status, if it has become our child as an orphan does to PID 1.
    pub(crate) fn reap(&self) {
        self.kill();
        let _ = retry_on_intr(|| waitid(WaitId::PidFd(self.pidfd.as_fd()), WaitIdOptions::EXITED));
    }
}

/// Offers a link on `handshake`, and waits until a service takes it.
pub(crate) fn offer<S: Service>(handshake: &PacketSocket, fds: &[BorrowedFd]) -> Result<Link<S>, LinkError> {
    let (requests, far_requests) = PacketSocket::pair()?;
    let (replies, far_replies) = PacketSocket::pair()?;
    let sent = handshake.send(S::KIND as u32, &[&[far_requests.0.as_fd(), far_replies.0.as_fd()], fds].concat());
    drop((far_requests, far_replies));
    // A supervisor that refuses may have closed its end already; its answer is still there to read.
    if let Err(error @ LinkError::Broken(_)) = sent.map_err(LinkError::from) {
        return Err(error);
    }
    let answer = match handshake.recv() {
        // The kernel reports an offer left unread once, ahead of the queued answer.
        Err(error) if error.kind() == io::ErrorKind::ConnectionReset => handshake.recv(),
        answer => answer,
    }?;
    if answer.fds.is_empty() {
        return Err(LinkError::CannotStart(io::Error::from_raw_os_error(answer.word.cast_signed())));
    }
    Ok(Link {
        requests: Sender::over(requests.0)?,
        replies: Receiver::over(replies.0)?,
        process: ServiceProcess::from_introduction(answer)?,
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
    let handshake = PacketSocket(handshake);
    let offer = handshake.recv()?;
    let mut fds = offer.fds.into_iter();
    let (Some(requests), Some(replies), true) = (fds.next(), fds.next(), offer.word == S::KIND as u32) else {
        return Err(malformed().into());
    };
    let accepted = (fds.collect(), Receiver::over(requests)?, Sender::over(replies)?);
    handshake.introduce_self()?;
    Ok(accepted)
}
