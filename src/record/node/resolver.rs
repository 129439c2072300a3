//! From a host's name to its addresses.
#![allow(unsafe_code)]

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};

pub fn addresses(host: &str, port: u16) -> io::Result<impl Iterator<Item = SocketAddr>> {
    // A static glibc would load this machine's other name services, which are built for another glibc and crash it.
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const libc::c_char, services: *const libc::c_char) -> libc::c_int;
        }
        // SAFETY: both are strings that end in a zero, and no other thread looks up a name.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
    (host, port).to_socket_addrs()
}
