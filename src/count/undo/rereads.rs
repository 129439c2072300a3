//! Tells whether the counting run reads what the timed run wrote into one of its inputs.

use std::collections::HashMap;
use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use crate::process::ReadWatch;
use crate::store::Doubt;

/// The kernel gives a user 128 by default.
const MOST_WATCHES: usize = 32;

pub struct Rereads {
    /// By device and inode, with the file's base name.
    watches: HashMap<(u64, u64), (String, ReadWatch)>,
    found: Option<Doubt>,
}

impl Rereads {
    pub fn of(changed: &[PathBuf]) -> Self {
        let watch = |path: &PathBuf| {
            let (metadata, name) = (path.metadata().ok()?, path.file_name()?.to_string_lossy().into());
            Some(((metadata.dev(), metadata.ino()), (name, ReadWatch::of(path)?)))
        };
        Self { watches: changed.iter().filter_map(watch).take(MOST_WATCHES).collect(), found: None }
    }

    /// From now on the file is read by us, to save it, or by the program for what it has written itself.
    pub fn before_write(&mut self, metadata: &Metadata) {
        let read = self.watches.remove(&(metadata.dev(), metadata.ino())).as_ref().and_then(doubt);
        self.found = self.found.take().or(read);
    }

    /// For a read of our own.
    pub fn overlook<T>(&mut self, device_and_inode: (u64, u64), read: impl FnOnce() -> T) -> T {
        let watch = self.watches.get(&device_and_inode);
        self.found = self.found.take().or_else(|| watch.and_then(doubt));
        let outcome = read();
        watch.inspect(|(_, watch)| _ = watch.was_read());
        outcome
    }

    pub fn doubt(self) -> Option<Doubt> {
        self.found.or_else(|| self.watches.values().find_map(doubt))
    }
}

fn doubt((name, watch): &(String, ReadWatch)) -> Option<Doubt> {
    watch.was_read().then(|| Doubt::InputChanged(name.clone()))
}
