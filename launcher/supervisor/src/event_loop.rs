//! The supervisor's one loop: sleeps until a process dies or stops, the mutator asks for a link, or a back-off ends.
//!
//! Invariant: while every service runs and nothing happens, the loop has no timeout and uses no CPU.

use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::time::Instant;

use anyhow::Context;
use craton_link::control::{HAS_WORKED, PacketSocket};
use craton_link::{Ledger, LinkError, ServiceKind};
use mio::unix::SourceFd;
use mio::{Events, Interest, Poll, Token};

use crate::slot::Slot;

/// Every other event only wakes the loop, which then looks at everything.
const MUTATOR_ENDED: Token = Token(1);

/// Supervises until the mutator ends. Dropping the slots then ends the services.
pub fn run() -> anyhow::Result<()> {
    let control = PacketSocket::from_stdin()?;
    // The lifeline acts for as long as it is open.
    let [mutator, ledger, _lifeline] = control.recv().map_err(LinkError::from)?.exactly()?;
    let ledger = Ledger(ledger.into());
    control.introduce_self().map_err(LinkError::from)?;
    rustix::io::ioctl_fionbio(&control.0, true)?;

    let mut poll = Poll::new()?;
    poll.registry().register(&mut SourceFd(&mutator.as_raw_fd()), MUTATOR_ENDED, Interest::READABLE)?;
    poll.registry().register(&mut SourceFd(&control.0.as_raw_fd()), Token(0), Interest::READABLE)?;
    // A pidfd reports death, but only this signal reports a stop.
    let (mut signals, signal_writer) = UnixStream::pair()?;
    signals.set_nonblocking(true)?;
    signal_hook::low_level::pipe::register(libc::SIGCHLD, signal_writer)?;
    poll.registry().register(&mut SourceFd(&signals.as_raw_fd()), Token(0), Interest::READABLE)?;
    let mut events = Events::with_capacity(8);
    let mut slots = ServiceKind::ALL.map(Slot::new);
    while !events.iter().any(|event| event.token() == MUTATOR_ENDED) {
        while let Ok(1..) = signals.read(&mut [0; 64]) {}
        take_link_requests(&control, &mut slots)?;
        for slot in &mut slots {
            slot.advance(poll.registry(), &ledger)?;
        }
        craton_faults::point("wait");
        let deadline = slots.iter().filter_map(Slot::deadline).min();
        match poll.poll(&mut events, deadline.map(|time| time.saturating_duration_since(Instant::now()))) {
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

fn take_link_requests(control: &PacketSocket, slots: &mut [Slot]) -> anyhow::Result<()> {
    loop {
        let packet = match control.recv() {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(()),
            packet => packet.map_err(LinkError::from)?,
        };
        craton_faults::point("request");
        let (kind, has_worked) = (packet.word & !HAS_WORKED, packet.word & HAS_WORKED != 0);
        let slot = slots.get_mut(kind as usize).context("the mutator asks for an unknown service")?;
        let [handshake] = packet.exactly()?;
        slot.request_link(PacketSocket(handshake), has_worked);
    }
}
