//! The extended attributes of a tracee's files.
#![allow(unsafe_code)]

use std::ffi::CStr;

use nix::NixPath;

use crate::process::Tracee;

impl Tracee {
    /// Of what `link` in its `/proc` leads to. For short values only.
    pub fn attribute(self, link: &str, name: &CStr) -> Option<Vec<u8>> {
        let mut value = [0_u8; 64];
        // SAFETY: both strings end with a null, and the kernel writes no more to `value` than it is told of.
        let read = |path: &CStr| unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), value.as_mut_ptr().cast(), 64) };
        let length = usize::try_from(self.proc(link).with_nix_path(read).ok()?).ok()?;
        Some(value[..length].to_vec())
    }
}
