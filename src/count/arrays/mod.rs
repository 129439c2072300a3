//! The names of the data that a trace touches. `docs/internals/arrays.md` has the method.

mod allocator;
mod budget;
mod files;
mod heap;
mod memory;
mod sites;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::time::Instant;

pub use allocator::{HOOK_BYTES, Stop};
pub use memory::Data;

use super::space::Space;
use crate::binary::{Detail, Variable};
use crate::process::{Region, Registers, Tracee};
use crate::store::ArrayName;
use budget::{Budget, UNMAPPING};
use files::{Address, Files};
use heap::Request;
use sites::Sites;

/// Where an address lay. Several may turn out to have one name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Static(Address),
    Allocated(u32),
    Other(&'static str),
}

#[derive(Default)]
pub struct Arrays {
    origins: BTreeMap<Origin, u32>,
    files: Files,
    sites: Sites,
    budget: Budget,
    /// Of the process of the burst that began at that time.
    regions: Option<(Instant, Vec<Region>)>,
}

impl Arrays {
    /// A number for what held an address all through a burst of this thread, which began at that time.
    pub fn locate(&mut self, thread: Tracee, space: &Space, began: Instant, address: u64) -> Option<u32> {
        let data = &space.data;
        let origin = if let Some(site) = data.heap.as_ref().and_then(|heap| heap.site_at(address, began)) {
            Origin::Allocated(site)
        } else if let Some(loaded) = data.modules.iter().find(|loaded| loaded.addresses.contains(&address)) {
            Origin::Static(self.files.address(thread, loaded, address).filter(|_| loaded.since <= began)?)
        } else {
            self.regions.take_if(|(burst, _)| *burst != began);
            let read = || thread.regions().ok().filter(|all| !all.is_empty()).or_else(|| space.owner.regions().ok());
            let (_, regions) = self.regions.get_or_insert_with(|| (began, read().unwrap_or_default()));
            Origin::Other(data.kind_at(regions, address)?)
        };
        let next = self.origins.len() as u32;
        Some(*self.origins.entry(origin).or_insert(next))
    }

    /// For a thread that the filter has stopped. `None` if the call is the program's own.
    pub fn stop(space: &Space, registers: &Registers) -> io::Result<Option<Stop>> {
        space.data.heap.as_ref().map_or(Ok(None), |heap| heap.allocator.stop(&space.memory, registers))
    }

    /// Whether a block is about to be forgotten, so that a burst's addresses must be located first.
    pub fn ends_block(space: &Space, stop: &Stop) -> bool {
        let (Some(heap), Stop::Before(call)) = (&space.data.heap, stop) else { return false };
        call.released().is_some_and(|(start, size)| heap.overlapping(start, size).next().is_some())
    }

    pub fn at_stop(&mut self, thread: Tracee, space: &mut Space, registers: &Registers, stop: Stop) -> io::Result<()> {
        let (memory, Data { modules, heap: Some(heap), .. }) = (&space.memory, &mut space.data) else { return Ok(()) };
        let Stop::Before(call) = stop else {
            let result = heap.allocator.result(memory, registers)?;
            return result.map_or(Ok(()), |(start, request)| heap.insert(memory, start, request));
        };
        let mut callers = || self.files.callers(thread, modules, &allocator::stack_of(memory, registers, &call));
        if let Some((start, size)) = call.released() {
            if let Some((_, request)) = heap.overlapping(start, size).next() {
                self.sites.note_release(request.site, &mut callers);
            }
            heap.release(memory, start, size)?;
        }
        // The child of a `fork` may watch a pointer whose block it does not know.
        call.frees.into_iter().try_for_each(|pointer| heap.forget(memory, pointer))?;
        if call.unmaps.is_some() && !self.budget.spend(UNMAPPING) {
            heap.forget_all(memory, true)?;
        }
        if let Some(size) = call.size
            && let Some(class) = size.checked_ilog2().filter(|class| self.budget.classes() >> class & 1 == 1)
            && self.budget.spend(class)
            && !heap.allocator.is_awaiting(thread)
            && !call.is_no_array
            && let Some(site) = self.sites.number(callers(), call.is_mapping)
        {
            heap.allocator.await_result(thread, memory, &call, Request { site, size, is_mapping: call.is_mapping })?;
        }
        heap.watch_classes(memory, self.budget.classes())
    }

    /// Now and then for each process, which may be running.
    pub fn look(&mut self, space: &mut Space) -> io::Result<()> {
        self.budget.renew();
        let Some(heap) = space.data.heap.as_mut().filter(|heap| heap.is_open()) else { return Ok(()) };
        heap.check_hooks(&space.memory)?;
        heap.watch_classes(&space.memory, self.budget.classes())
    }

    /// The distinct names, and for each number of [`Self::locate`] the index of its name.
    pub fn finish(self) -> (Vec<ArrayName>, Vec<Option<u32>>) {
        let (mut statics, mut sites, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for origin in self.origins.keys() {
            match *origin {
                Origin::Static(address) => statics.push(address),
                Origin::Allocated(site) => sites.push(site),
                Origin::Other(name) => others.push(Some(ArrayName { name: name.to_owned(), file: None, line: None })),
            }
        }
        let variables = statics.chunk_by(|a, b| a.0 == b.0).flat_map(|addresses| {
            let file = &self.files.list[addresses[0].0 as usize];
            let detail = if file.is_library { Detail::SymbolsOnly } else { Detail::Lines };
            file.module.variables_at(&Vec::from_iter(addresses.iter().map(|address| address.1)), detail)
        });
        let of_variable = |Variable { name, declared }| {
            let (file, line) = declared.map(|at| (at.file.to_string(), at.line)).unzip();
            ArrayName { name, file, line }
        };
        // In the order of the origins.
        let named = variables.map(|variable| variable.map(of_variable));
        let named: Vec<_> = named.chain(self.sites.names(&sites, &self.files)).chain(others).collect();
        let mut names: Vec<ArrayName> = named.iter().flatten().cloned().collect();
        names.sort();
        names.dedup();
        log::debug!("traced arrays: {:?}", Vec::from_iter(names.iter().map(|array| &array.name)));
        let mut indices = vec![None; named.len()];
        for (name, &number) in named.iter().zip(self.origins.values()) {
            indices[number as usize] = name.as_ref().and_then(|name| Some(names.binary_search(name).ok()? as u32));
        }
        (names, indices)
    }
}
