//! How far this host's calendar clock is from that of the host where a job began, measured by a few datagrams.

use std::hash::{BuildHasher, RandomState};
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use crate::store::ClockSource;

const ROUND_TRIPS: u64 = 16;
const PATIENCE: Duration = Duration::from_millis(200);
const MOST_SILENCES: usize = 3;

/// The source's key, the question's number, and in the answer the time.
type Datagram = [[u8; 8]; 3];

pub fn calendar_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

/// While it lives, tells the time to whoever knows its key.
pub struct ClockServer {
    pub source: ClockSource,
    is_over: Arc<AtomicBool>,
}

impl ClockServer {
    pub fn start(host: &str) -> io::Result<Self> {
        // The first takes both kinds of address, where there is IPv6.
        let anywhere = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, 0)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, 0))];
        Self::serve(UdpSocket::bind(&anywhere[..])?, host, calendar_ns)
    }

    fn serve(socket: UdpSocket, host: &str, now_ns: fn() -> u64) -> io::Result<Self> {
        socket.set_read_timeout(Some(Duration::from_secs(5)))?;
        let key = RandomState::new().hash_one(host);
        let source = ClockSource { host: host.to_owned(), port: socket.local_addr()?.port(), key };
        let is_over = Arc::new(AtomicBool::new(false));
        let server = Self { source, is_over: Arc::clone(&is_over) };
        std::thread::Builder::new().spawn(move || {
            let mut datagram = Datagram::default();
            while !is_over.load(Ordering::Relaxed) {
                if let Ok((length, asker)) = socket.recv_from(datagram.as_flattened_mut())
                    && length == size_of::<Datagram>()
                    && datagram[0] == key.to_le_bytes()
                {
                    datagram[2] = now_ns().to_le_bytes();
                    let _ = socket.send_to(datagram.as_flattened(), asker);
                }
            }
        })?;
        Ok(server)
    }
}

impl Drop for ClockServer {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}

/// What to add to the clock of `host`, this one, to get the source's; and the most that this can be wrong by.
pub fn clock_offset(source: &ClockSource, host: &str) -> Option<(i64, u64)> {
    if source.host == host {
        return Some((0, 0));
    }
    super::resolver::addresses(&source.host, source.port).ok()?.find_map(|address| measure(address, source.key))
}

/// The source read its clock at some moment of the round trip, so the shortest trip gives the tightest bound.
fn measure(address: SocketAddr, key: u64) -> Option<(i64, u64)> {
    let socket = UdpSocket::bind(if address.is_ipv4() { "0.0.0.0:0" } else { "[::]:0" }).ok()?;
    socket.set_read_timeout(Some(PATIENCE)).ok()?;
    let round_trip = |number: u64| {
        let question: Datagram = [key, number, 0].map(u64::to_le_bytes);
        let (mut answer, asked_ns) = (Datagram::default(), calendar_ns());
        socket.send_to(question.as_flattened(), address).ok()?;
        // A late answer to an earlier question is passed over.
        while socket.recv(answer.as_flattened_mut()).ok()? != size_of::<Datagram>() || answer[..2] != question[..2] {}
        let half_ns = calendar_ns().checked_sub(asked_ns)?.div_ceil(2);
        Some((u64::from_le_bytes(answer[2]).wrapping_sub(asked_ns + half_ns) as i64, half_ns))
    };
    let mut silences = 0;
    let trips = (0..ROUND_TRIPS).map(round_trip).take_while(|trip| {
        silences += usize::from(trip.is_none());
        silences < MOST_SILENCES
    });
    trips.flatten().min_by_key(|&(_, error_ns)| error_ns)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_offset_is_right_within_its_error_and_needs_the_key() {
        let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
        let server = ClockServer::serve(socket, "127.0.0.1", || calendar_ns() - 7_000_000_000).unwrap();
        let (offset_ns, error_ns) = clock_offset(&server.source, "elsewhere").unwrap();
        assert!(offset_ns.abs_diff(-7_000_000_000) <= error_ns, "{offset_ns} ± {error_ns}");
        assert_eq!(clock_offset(&ClockSource { key: !server.source.key, ..server.source.clone() }, "elsewhere"), None);
    }
}
