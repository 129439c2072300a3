//! AArch64 has only the system calls that all architectures share.

use super::{Decoder, When};

pub(super) const BY_NAME: &[(i64, When, Decoder)] = &[];
pub(super) const BY_DESCRIPTOR: &[(i64, When, Decoder)] = &[];
