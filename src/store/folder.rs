//! The folders under `hosts/`, one for each recorder, and how a run is read from them.

use std::fs::{self, File, TryLockError};
use std::io::BufReader;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use rayon::prelude::*;

use super::merge::Merger;
use super::recording::Flaw;
use super::selection::{MOST_TICKS, Stretches, WHOLE};
use super::{Code, Host, Manifest, Recording, Run, RunDirectory, Selection, StoreError, files, frames, limits};

pub(super) const HOSTS: &str = "hosts";
pub(super) const HOST: &str = "host.json";
pub(super) const EVENTS: &str = "events.bin";
pub(super) const CODE: &str = "code.bin";

/// How many recorders are read at once, for each CPU. Each holds its own copy of the code until it is merged.
const BATCH: usize = 4;

#[derive(Clone, Debug)]
pub struct RecorderFolder {
    pub path: PathBuf,
}

impl RecorderFolder {
    pub fn is_being_recorded(&self) -> bool {
        File::open(self.path.join(EVENTS)).is_ok_and(|f| matches!(f.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn host(&self) -> Result<Host, StoreError> {
        files::read_json(&self.path.join(HOST))
    }

    /// This recorder's alone, with its own numbers for modules.
    pub fn recording(&self, selection: Selection) -> Result<Recording, StoreError> {
        let mut recording = Recording::new(self.host()?, selection);
        let path = self.path.join(EVENTS);
        let mut file = BufReader::new(File::open(&path).map_err(StoreError::io("read", &path))?);
        while let Some(frame) = frames::next(&mut file).map_err(StoreError::io("read", &path))? {
            // A crash of the machine can leave zeros or old bytes at the end. What came before still counts.
            let Ok(chunk) = frames::decode(&frame) else { break };
            recording.append(chunk).map_err(|flaw| match flaw {
                Flaw::Damaged(reason) => StoreError::damaged(&path, reason),
                Flaw::Past(limit) => StoreError::TooLarge(path.clone(), limit),
            })?;
        }
        Ok(recording)
    }

    /// `None` until the recording has been finished.
    pub fn code(&self) -> Result<Option<Code>, StoreError> {
        Code::read(&self.path.join(CODE))
    }

    pub fn write_code(&self, code: &Code) -> Result<(), StoreError> {
        files::write_frame(&self.path.join(CODE), code)
    }

    #[cfg(test)]
    pub fn write_recording(&self, host: &Host, chunks: &[super::Chunk]) {
        fs::create_dir_all(&self.path).unwrap();
        files::write_json(&self.path.join(HOST), host).unwrap();
        let frames: Vec<Vec<u8>> = chunks.par_iter().map(|chunk| frames::encode(chunk).unwrap()).collect();
        fs::write(self.path.join(EVENTS), frames.concat()).unwrap();
    }

    fn event_bytes(&self) -> f64 {
        self.path.join(EVENTS).metadata().map_or(0.0, |metadata| metadata.len() as f64)
    }
}

impl RunDirectory {
    pub fn recorder(&self, number: u32) -> RecorderFolder {
        RecorderFolder { path: self.path().join(HOSTS).join(number.to_string()) }
    }

    /// By their numbers. One that died before it had its files is left out.
    pub fn recorders(&self) -> Result<Vec<RecorderFolder>, StoreError> {
        let path = self.path().join(HOSTS);
        if !path.exists() {
            return Err(StoreError::NothingRecorded(self.path().to_owned()));
        }
        let entries = fs::read_dir(&path).map_err(StoreError::io("read", &path))?;
        let mut numbers: Vec<u32> = entries.filter_map(|e| e.ok()?.file_name().to_str()?.parse().ok()).collect();
        limits::RECORDERS.check(numbers.len()).map_err(|limit| StoreError::TooLarge(self.path().to_owned(), limit))?;
        numbers.sort_unstable();
        numbers.dedup();
        let folders = numbers.into_iter().map(|number| self.recorder(number));
        let begun: Vec<RecorderFolder> = folders.filter(|folder| folder.path.join(EVENTS).exists()).collect();
        if begun.is_empty() {
            Err(StoreError::damaged(self.path(), "no folder in hosts has an events.bin"))
        } else {
            Ok(begun)
        }
    }

    /// What the run's settings select of it, or all of it where that is nothing. `read` gives one
    /// recorder's recording in a selection, and its code.
    pub fn read(
        &self,
        manifest: Manifest,
        read: impl Fn(&RecorderFolder, Selection) -> Result<(Recording, Code), StoreError> + Sync,
    ) -> Result<Run, StoreError> {
        let (range_ns, region) = (manifest.settings.range_ns(), manifest.settings.region.as_ref());
        // Only the whole run says where a region lies.
        let (mut recording, mut code) = self.merge(region.map_or(range_ns.clone(), |_| WHOLE), None, &read)?;
        if let Some(stretches) = region.and_then(|name| recording.regions.get(name)) {
            let region = Arc::new(Stretches::of(stretches.clone()));
            drop((recording, code));
            (recording, code) = self.merge(range_ns, Some(region), &read)?;
        }
        if recording.end_ns == 0 && recording.whole_ns > 0 {
            (recording, code) = self.merge(WHOLE, None, &read)?;
        }
        recording.set_ranks(super::RankRegistry::timed(self.path()).ranks());
        Ok(Run { manifest, recording, code, counts: None, peaks: None })
    }

    fn merge(
        &self,
        range_ns: Range<u64>,
        region: Option<Arc<Stretches>>,
        read: &(impl Fn(&RecorderFolder, Selection) -> Result<(Recording, Code), StoreError> + Sync),
    ) -> Result<(Recording, Code), StoreError> {
        let folders = self.recorders()?;
        let starts = folders.iter().map(|folder| Ok(folder.host()?.aligned_start_ns()));
        let starts: Vec<u64> = starts.collect::<Result<_, StoreError>>()?;
        let (first_ns, bytes) = (starts.iter().min(), folders.iter().map(RecorderFolder::event_bytes).sum::<f64>());
        let selection = |folder: &RecorderFolder, start_ns: u64| Selection {
            shift_ns: start_ns - first_ns.unwrap_or(&start_ns),
            range_ns: range_ns.clone(),
            region: region.clone(),
            most_ticks: (MOST_TICKS as f64 * folder.event_bytes() / bytes) as usize,
        };
        let all: Vec<_> = folders.iter().zip(starts.iter().copied()).collect();
        let mut merger = Merger::default();
        for batch in all.chunks(BATCH * rayon::current_num_threads()) {
            let parts: Vec<_> =
                batch.par_iter().map(|&(folder, start_ns)| read(folder, selection(folder, start_ns))).collect();
            for part in parts {
                let (recording, code) = part?;
                merger.add(recording, code);
                merger.recording.check_size().map_err(|limit| StoreError::TooLarge(self.path().to_owned(), limit))?;
            }
        }
        Ok((merger.recording, merger.code))
    }
}
