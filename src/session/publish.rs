//! A finished run's results, and the page that its directory keeps of them.

use std::path::{Path, PathBuf};

use super::load::{Results, StoredRun};
use super::peaks;
use super::progress::Progress;
use crate::store::{RunDirectory, StoreError};

pub struct Published<'run> {
    pub results: Results<'run>,
    page: Result<PathBuf, StoreError>,
}

impl StoredRun {
    /// With the machine's peaks, and the advice that rests on them.
    pub(super) fn results_to_publish(&self, progress: Progress) -> Results<'_> {
        let mut results = self.results();
        peaks::add_peaks(&self.directory, &mut results.profile).unwrap_or_else(|fault| progress.error(&fault));
        results.advice();
        results
    }
}

impl<'run> Published<'run> {
    /// Writes the page, if there is room for it.
    pub fn write(stored: &'run StoredRun, progress: Progress) -> anyhow::Result<Self> {
        Self::of(&stored.directory, stored.results_to_publish(progress))
    }

    /// As [`Self::write`], for results that are at hand.
    pub(super) fn of(directory: &RunDirectory, results: Results<'run>) -> anyhow::Result<Self> {
        let page = directory.write_page(&results.page()?).map(|()| directory.page());
        Ok(Self { results, page })
    }

    /// `None` if it could not be written.
    pub fn page(&self) -> Option<&Path> {
        self.page.as_deref().ok()
    }

    /// `inspect` is called even if the page could not be written, which is the error.
    pub fn show(self, inspect: impl FnOnce(&Self)) -> Result<(), StoreError> {
        inspect(&self);
        self.page.map(drop)
    }
}
