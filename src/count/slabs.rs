//! Memory that we share with a process, for a thread's counters or its trace. It can be read however the thread ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use super::rewrite::Slot;

#[derive(Clone)]
pub struct Slab {
    file: Rc<File>,
    offset: u64,
    /// In the thread's process.
    pub address: u64,
}

impl Slab {
    /// The slabs of a file that a process has mapped whole at `address`.
    pub fn divide(file: File, address: u64, number: u64, bytes_each: u64) -> impl Iterator<Item = Self> {
        let file = Rc::new(file);
        let offsets = (0..number).rev().map(move |index| index * bytes_each);
        offsets.map(move |offset| Self { file: Rc::clone(&file), offset, address: address + offset })
    }

    pub fn get(&self, slot: Slot) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, self.offset + u64::from(slot) * 8)?;
        Ok(u64::from_le_bytes(bytes))
    }

    pub fn set(&self, slot: Slot, value: u64) -> io::Result<()> {
        self.file.write_all_at(&value.to_le_bytes(), self.offset + u64::from(slot) * 8)
    }

    pub fn words(&self, count: usize) -> io::Result<Vec<u64>> {
        let mut bytes = vec![0; count * 8];
        self.file.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect())
    }

    /// Leaves it fit for another thread.
    pub fn empty_into(&self, totals: &mut [u64]) -> io::Result<()> {
        const PAGE: usize = 4096;
        let mut bytes = vec![0; totals.len() * 8];
        self.file.read_exact_at(&mut bytes, self.offset)?;
        // Writing to a page that the thread never touched would allocate it.
        for (index, page) in bytes.chunks(PAGE).enumerate().filter(|(_, page)| **page != [0; PAGE][..page.len()]) {
            for (total, &counter) in totals[index * PAGE / 8..].iter_mut().zip(page.as_chunks().0) {
                *total = total.wrapping_add(u64::from_le_bytes(counter));
            }
            self.file.write_all_at(&[0; PAGE][..page.len()], self.offset + (index * PAGE) as u64)?;
        }
        Ok(())
    }
}
