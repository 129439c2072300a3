//! The regular files that the program would inherit open for writing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::sync::Arc;

use super::lookup::descriptor_field;
use crate::process::Program;

/// Output goes to a file without a name in `folder`. A file that can be read too is opened again, so that our caller's
/// offset in it stays. Returns whether there is such a one with a name, whose writes must be watched.
pub fn replace_descriptors(program: &mut Program, folder: &Path) -> io::Result<bool> {
    let (mut outputs, mut must_watch) = (BTreeMap::<_, Arc<OwnedFd>>::new(), false);
    let names = fs::read_dir("/proc/self/fd")?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
    for number in names.iter().filter_map(|name| name.to_str()?.parse::<i32>().ok()) {
        let path = format!("/proc/self/fd/{number}");
        let (Ok(metadata), Ok(info)) = (fs::metadata(&path), fs::read_to_string(path.replace("fd", "fdinfo"))) else {
            continue;
        };
        let flags = descriptor_field(&info, "flags:", 8)? as i32;
        let is_given = matches!((number, &program.input, &program.output), (0, Some(_), _) | (1, _, Some(_)))
            || program.descriptors.iter().any(|&(given, _)| given == number);
        if is_given || !metadata.is_file() || flags & libc::O_CLOEXEC != 0 || flags & libc::O_ACCMODE == libc::O_RDONLY
        {
            continue;
        }
        let replacement = if flags & libc::O_ACCMODE == libc::O_WRONLY || matches!(number, 1 | 2) {
            let unnamed = Arc::new(tempfile::tempfile_in(folder)?.into());
            Arc::clone(outputs.entry((metadata.dev(), metadata.ino())).or_insert(unnamed))
        } else {
            must_watch |= metadata.nlink() > 0;
            let mut file = File::options().read(true).write(true).custom_flags(flags & libc::O_APPEND).open(&path)?;
            file.seek(SeekFrom::Start(descriptor_field(&info, "pos:", 10)?))?;
            Arc::new(file.into())
        };
        program.descriptors.push((number, replacement));
    }
    Ok(must_watch)
}
