//! Writes a file that the user named, so that a write that fails leaves what the file held.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sys::signal::{SigSet, Signal};

pub fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Past `ulimit -f` this gives an error, and not a death that would leave the draft behind.
    SigSet::from(Signal::SIGXFSZ).thread_block()?;
    let earlier = path.metadata().ok();
    let is_a_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|root| path.starts_with(root));
    if is_a_descriptor || earlier.as_ref().map_or(path.is_symlink(), |earlier| !earlier.is_file()) {
        return fs::write(path, bytes);
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    // Also refuses a file that is read-only.
    let in_place = earlier.is_some().then(|| File::options().write(true).open(path)).transpose()?;
    let folder = target.parent().unwrap_or(&target);
    // The error of `tempfile_in` would name the draft.
    let draft = tempfile::Builder::new().prefix(".loopscope-").make_in(folder, |draft| File::create_new(draft));
    let mut draft = match (draft, &in_place) {
        (Err(cause), Some(file)) if cause.kind() == ErrorKind::PermissionDenied => return overwrite(file, bytes),
        (draft, _) => draft?,
    };
    if let Some(earlier) = &earlier {
        draft.as_file().set_permissions(earlier.permissions())?;
    }
    // On NFS a quota shows only at the sync.
    draft.as_file_mut().write_all(bytes).and_then(|()| draft.as_file().sync_all())?;

    let (Some(earlier), Some(file)) = (earlier, in_place) else { return Ok(draft.persist(target).map(drop)?) };
    let identity = |metadata: &fs::Metadata| (metadata.nlink(), metadata.uid(), metadata.gid());
    // A rename would lose the file's other links or its owner, and fails for a file that is mounted by itself.
    if identity(&draft.as_file().metadata()?) != identity(&earlier) {
        drop(draft);
    } else if draft.persist(target).is_ok() {
        return Ok(());
    }
    overwrite(&file, bytes)
}

/// The part that needs new room goes first, and can be taken back.
fn overwrite(file: &File, bytes: &[u8]) -> io::Result<()> {
    use std::os::unix::fs::FileExt;
    let length = file.metadata()?.len();
    let (over, beyond) = bytes.split_at(bytes.len().min(length as usize));
    if let Err(cause) = file.write_all_at(beyond, length).and_then(|()| file.sync_all()) {
        return file.set_len(length).and(Err(cause));
    }
    file.write_all_at(over, 0).and_then(|()| file.set_len(bytes.len() as u64))
}
