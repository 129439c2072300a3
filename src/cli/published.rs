//! A finished run's profile and advice, and the page that its directory keeps of them.

use std::path::{Path, PathBuf};

use super::{output, roofline};
use crate::advise::Advice;
use crate::profile::{Profile, Rules};
use crate::report::page;
use crate::store::{Run, RunDirectory, StoreError};

pub struct Published<'run> {
    profile: Profile<'run>,
    advice: Advice,
    page: Result<PathBuf, StoreError>,
}

impl<'run> Published<'run> {
    /// Writes the page, if there is room for it.
    pub fn of(directory: &RunDirectory, run: &'run Run) -> anyhow::Result<Self> {
        let mut profile = Profile::of(run, &Rules::new(&run.manifest.settings)?);
        roofline::add_peaks(directory, &mut profile).unwrap_or_else(|fault| output::complain(&fault));
        let advice = Advice::of(&profile);
        let page = directory.write_page(&page::run(&profile, &advice)?).map(|()| directory.page());
        Ok(Self { profile, advice, page })
    }

    /// `inspect` is called even if the page could not be written, which is the error.
    pub fn show(self, inspect: impl FnOnce(&Profile, &Advice, Option<&Path>)) -> Result<(), StoreError> {
        inspect(&self.profile, &self.advice, self.page.as_deref().ok());
        self.page.map(drop)
    }
}
