//! Debug files by build id, from debuginfod's cache and its servers. The variables, the cache's layout and its record
//! of misses are those of elfutils, so gdb and loopscope use what the other has fetched.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ElfFile;
use crate::binary::Gap;

/// A cluster's nodes often have the variable and no route to the server.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

/// Unless `DEBUGINFOD_TIMEOUT` and `DEBUGINFOD_MAXTIME` give others: for a silent server, and for one download.
const SILENCE_S: u64 = 10;
const DOWNLOAD_S: u64 = 120;

/// For how long a miss stands, unless the cache's file `cache_miss_s` says otherwise.
const MISS_S: u64 = 600;

#[derive(Clone, Debug)]
pub struct Debuginfod {
    /// Downloads go to the first.
    caches: Vec<PathBuf>,
    servers: Vec<String>,
    silence: Option<Duration>,
    download: Option<Duration>,
    most_bytes: u64,
}

impl Debuginfod {
    pub fn from_environment() -> Self {
        let folder = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let caches = [
            folder("DEBUGINFOD_CACHE_PATH"),
            folder("HOME").map(|home| home.join(".debuginfod_client_cache")).filter(|old| old.is_dir()),
            folder("XDG_CACHE_HOME").map(|cache| cache.join("debuginfod_client")),
            folder("HOME").map(|home| home.join(".cache/debuginfod_client")),
        ];
        let urls = std::env::var("DEBUGINFOD_URLS").unwrap_or_default();
        let servers = urls.split_whitespace().filter(|url| url.starts_with("http://") || url.starts_with("https://"));
        // Zero or less lifts a limit.
        let limit = |name, default: u64| {
            let given = std::env::var(name).ok().and_then(|text| text.trim().parse::<i64>().ok());
            Some(given.map_or(default, |given| given.max(0).cast_unsigned())).filter(|&limit| limit > 0)
        };
        let time = |name, default| limit(name, default).map(|seconds| Duration::from_secs(seconds.min(1 << 30)));
        Self {
            caches: caches.into_iter().flatten().collect(),
            servers: servers.map(|url| url.trim_end_matches('/').trim_end_matches("/buildid").to_owned()).collect(),
            silence: time("DEBUGINFOD_TIMEOUT", SILENCE_S),
            download: time("DEBUGINFOD_MAXTIME", DOWNLOAD_S),
            most_bytes: limit("DEBUGINFOD_MAXSIZE", 0).unwrap_or(u64::MAX),
        }
    }

    /// An empty file is the record of a miss.
    pub fn cached(&self, id: &[u8]) -> impl Iterator<Item = PathBuf> {
        let paths = self.caches.iter().map(move |cache| cache.join(entry(id)));
        paths.filter(|path| path.metadata().is_ok_and(|found| found.len() > 0))
    }

    /// The file's new place in the cache. `None` if no server has it.
    pub fn fetch(&self, id: &[u8]) -> Option<Result<PathBuf, Gap>> {
        let cache = self.caches.first().filter(|_| !self.servers.is_empty())?;
        let path = cache.join(entry(id));
        let miss_s = fs::read_to_string(cache.join("cache_miss_s")).ok().and_then(|text| text.trim().parse().ok());
        let is_recent_miss = |path: &Path| {
            let age = path.metadata().ok().filter(|found| found.len() == 0).map(|found| found.modified());
            age.and_then(Result::ok)
                .is_some_and(|at| at.elapsed().unwrap_or_default().as_secs() < miss_s.unwrap_or(MISS_S))
        };
        if is_recent_miss(&path) {
            return None;
        }
        let (mut failure, mut misses) = (None, 0);
        for server in &self.servers {
            // A server that did not answer is left alone for as long as a miss stands.
            let unreachable = cache.join(format!("unreachable-{:08x}", crc32fast::hash(server.as_bytes())));
            if is_recent_miss(&unreachable) {
                failure = Some("a server did not answer a short while ago".to_owned());
                continue;
            }
            match self.download(server, id, &path) {
                Ok(()) => return Some(Ok(path)),
                Err(Failure::Missing) => misses += 1,
                Err(Failure::Unusable(cause)) => failure = Some(cause),
                Err(Failure::Unreachable(cause)) => {
                    remember_miss(&unreachable);
                    failure = Some(cause);
                }
            }
        }
        if misses == self.servers.len() {
            remember_miss(&path);
        }
        failure.map(|cause| Err(Gap::NotDownloaded(cause)))
    }

    fn download(&self, server: &str, id: &[u8], path: &Path) -> Result<(), Failure> {
        let unwritable = |error: io::Error| Failure::Unusable(format!("cannot write to its cache: {error}"));
        let folder = path.parent().unwrap_or(path);
        let file = fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
        let mut file = file.map_err(unwritable)?;
        // It fails only if it has been done already.
        #[expect(deprecated, reason = "it lacks post-quantum keys, and the provider with them takes minutes to build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let request = ureq::get(format!("{server}/buildid/{}", entry(id)))
            .config()
            .timeout_resolve(Some(CONNECT_TIMEOUT))
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(self.silence)
            .timeout_global(self.download)
            .build();
        let response = request.call().map_err(|error| match error {
            ureq::Error::StatusCode(404) => Failure::Missing,
            ureq::Error::StatusCode(status) => Failure::Unusable(format!("a server answered with status {status}")),
            // The text of this error has the URL, which may hold a password.
            ureq::Error::BadUri(_) => Failure::Unusable("DEBUGINFOD_URLS has a malformed URL".to_owned()),
            error => Failure::Unreachable(format!("a server did not answer: {error}")),
        })?;
        let mut body = response.into_body().into_with_config().limit(self.most_bytes).reader();
        io::copy(&mut body, &mut file).map_err(|error| match ureq::Error::from(error) {
            ureq::Error::Timeout(_) => Failure::Unreachable("the download took too long".to_owned()),
            error => Failure::Unusable(format!("the download stopped: {error}")),
        })?;
        if !ElfFile::map(file.as_file()).is_ok_and(|found| found.damage.is_none() && found.build_id() == Some(id)) {
            return Err(Failure::Unusable("a server sent a file that is not this build's".to_owned()));
        }
        file.persist(path).map(drop).map_err(|error| unwritable(error.error))
    }
}

enum Failure {
    Missing,
    Unreachable(String),
    Unusable(String),
}

fn entry(id: &[u8]) -> String {
    id.iter().map(|byte| format!("{byte:02x}")).chain(["/debuginfo".to_owned()]).collect()
}

/// Never over a file that another process has fetched meanwhile. Without the record, the server is only asked again.
fn remember_miss(path: &Path) {
    if path.metadata().is_ok_and(|found| found.len() == 0) {
        let _ = fs::remove_file(path);
    }
    let _ = File::create_new(path);
}
