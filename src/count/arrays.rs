//! The names of the data that a trace touches.

use super::space::Space;
use crate::process::Tracee;
use crate::store::ArrayName;

#[derive(Default)]
pub struct Arrays {
    names: Vec<ArrayName>,
}

impl Arrays {
    /// The number of the array that held an address during a burst of this thread, some milliseconds ago.
    pub fn locate(&mut self, thread: Tracee, _space: &Space, address: u64) -> Option<u32> {
        let region = thread.regions().ok()?.into_iter().find(|region| region.addresses.contains(&address))?;
        let name = format!("the data of {}", region.path.file_name().filter(|_| region.inode != 0)?.display());
        let name = ArrayName { name, file: None, line: None };
        let known = self.names.iter().position(|known| *known == name);
        self.names.extend(known.is_none().then_some(name));
        Some(known.unwrap_or(self.names.len() - 1) as u32)
    }

    /// By number.
    pub fn finish(self) -> Vec<ArrayName> {
        self.names
    }
}
