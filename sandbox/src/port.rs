//! Loopback ports for child processes, which stay reserved while their process is down.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::ops::Range;

use anyhow::{Context, Result};

/// Below the ports that outgoing connections draw from, so that none can take one of ours during a restart.
const PORTS: Range<u16> = 10_000..20_000;

/// Even with half of the range taken, this many draws find a free port.
const DRAWS: usize = 100;

/// A TCP port on loopback. The UDP port of the same number serves as its lock among all sandboxes on the machine,
/// whoever runs them, and the kernel releases it however we end.
#[derive(Debug)]
pub struct Port {
    number: u16,
    _lock: UdpSocket,
}

impl Port {
    pub fn any() -> Result<Self> {
        (0..DRAWS).find_map(|_| Self::reserve(fastrand::u16(PORTS))).context("found no free port on loopback")
    }

    /// The port `number` if it is free, else any other.
    pub fn preferably(number: u16) -> Result<Self> {
        Self::reserve(number).map_or_else(Self::any, Ok)
    }

    fn reserve(number: u16) -> Option<Self> {
        let lock = UdpSocket::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        TcpListener::bind((Ipv4Addr::LOCALHOST, number)).ok()?;
        Some(Self { number, _lock: lock })
    }

    pub fn number(&self) -> u16 {
        self.number
    }

    pub fn address(&self) -> SocketAddr {
        (Ipv4Addr::LOCALHOST, self.number).into()
    }

    pub async fn is_listening(&self) -> bool {
        tokio::net::TcpStream::connect(self.address()).await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_not_handed_out_while_reserved_or_in_use() {
        let reserved = Port::any().unwrap();
        assert_ne!(Port::preferably(reserved.number()).unwrap().number(), reserved.number());

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let in_use = listener.local_addr().unwrap().port();
        assert_ne!(Port::preferably(in_use).unwrap().number(), in_use);
    }
}
