//! What to run, and where.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use nix::unistd::{AccessFlags, access};

use super::{Filter, LaunchError};

/// Changes to this process's environment. `None` removes a variable.
pub type Environment = BTreeMap<String, Option<String>>;

/// What is `None` is as this process has it.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// If relative, then to `directory`.
    pub path: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Environment,
    pub directory: Option<PathBuf>,
    pub input: Option<Arc<OwnedFd>>,
    pub output: Option<Arc<OwnedFd>>,
    /// By number, what it gets in place of descriptors that it would inherit.
    pub descriptors: Vec<(RawFd, Arc<OwnedFd>)>,
    pub filter: Option<Filter>,
    pub dumps_no_core: bool,
}

impl Program {
    pub fn of(words: &[impl Into<OsString> + Clone]) -> Self {
        let mut words = words.iter().cloned().map(Into::into);
        Self { path: words.next().unwrap_or_default(), arguments: words.collect(), ..Self::default() }
    }

    pub fn words(&self) -> Vec<String> {
        [&self.path].into_iter().chain(&self.arguments).map(|word| word.to_string_lossy().into()).collect()
    }

    /// The base name.
    pub fn name(&self) -> String {
        Path::new(&self.path).file_name().unwrap_or(&self.path).to_string_lossy().into()
    }

    pub fn working_directory(&self) -> PathBuf {
        let directory = self.directory.as_deref().unwrap_or(".".as_ref());
        directory.canonicalize().unwrap_or_else(|_| directory.to_owned())
    }

    /// The whole environment that the program gets.
    pub fn variables(&self) -> impl Iterator<Item = (OsString, OsString)> {
        let is_changed = |name: &OsString| name.to_str().is_some_and(|name| self.environment.contains_key(name));
        let set = self.environment.iter().filter_map(|(name, value)| Some((name.into(), value.as_ref()?.into())));
        std::env::vars_os().filter(move |(name, _)| !is_changed(name)).chain(set)
    }

    pub fn variable(&self, wanted: &str) -> Option<OsString> {
        self.variables().find(|(name, _)| name == wanted).map(|(_, value)| value)
    }

    /// Finds the usual reasons why it would not start, without starting it.
    pub fn check(&self) -> Result<(), LaunchError> {
        let directory = self.working_directory();
        if !directory.is_dir() {
            let reason = format!("there is no folder {} to run it in", directory.display());
            return Err(self.failure(reason, io::ErrorKind::NotFound));
        }
        if !self.is_a_path() && self.variable("PATH").is_none() {
            return Ok(());
        }
        match self.candidates().map(|path| is_executable(&path)).max() {
            Some(true) => self.check_architecture(),
            Some(false) => Err(self.refused(&io::Error::from_raw_os_error(libc::EACCES))),
            None => Err(self.refused(&io::Error::from_raw_os_error(libc::ENOENT))),
        }
    }

    /// The files of its name, in the order in which `exec` tries them.
    fn candidates(&self) -> impl Iterator<Item = PathBuf> {
        let search = self.variable("PATH").filter(|_| !self.is_a_path()).unwrap_or_default();
        let (directory, folders) = (self.working_directory(), Vec::from_iter(std::env::split_paths(&search)));
        folders.into_iter().map(move |folder| directory.join(folder).join(&self.path)).filter(|path| path.exists())
    }

    /// The C library hands a file that the kernel will not run to the shell, which would then be profiled.
    pub(super) fn check_architecture(&self) -> Result<(), LaunchError> {
        use object::elf::ELFMAG;
        let native = super::ABI.elf_machines;
        let mut header = [0; 20];
        let file = self.candidates().find(|path| is_executable(path)).and_then(|path| std::fs::File::open(path).ok());
        let is_elf =
            file.is_some_and(|mut file| io::Read::read_exact(&mut file, &mut header).is_ok()) && header[..4] == ELFMAG;
        if is_elf && !native.iter().any(|machine| machine.0.to_le_bytes() == header[18..]) {
            return Err(self.failure("it is built for another architecture".to_owned(), io::ErrorKind::InvalidData));
        }
        Ok(())
    }

    pub(super) fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(&self.path);
        command.args(&self.arguments);
        for (name, value) in &self.environment {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if self.directory.is_some() {
            let directory = self.working_directory();
            command.current_dir(&directory).env("PWD", &directory);
        }
        if let Some(input) = &self.input {
            command.stdin(input.try_clone()?);
        }
        if let Some(output) = &self.output {
            command.stdout(output.try_clone()?);
        }
        Ok(command)
    }

    pub(super) fn refused(&self, cause: &io::Error) -> LaunchError {
        let exists = self.working_directory().join(&self.path).is_file();
        let reason = match cause.kind() {
            io::ErrorKind::NotFound if exists && !self.is_a_path() => {
                format!("not on the PATH; try ./{}", self.path.display())
            }
            io::ErrorKind::NotFound if exists => "its interpreter or loader was not found".to_owned(),
            _ => cause.to_string(),
        };
        self.failure(reason, cause.kind())
    }

    fn failure(&self, reason: String, kind: io::ErrorKind) -> LaunchError {
        LaunchError::Exec { program: self.path.to_string_lossy().into(), reason, kind }
    }

    fn is_a_path(&self) -> bool {
        self.path.as_bytes().contains(&b'/')
    }
}

fn is_executable(path: &Path) -> bool {
    path.is_file() && access(path, AccessFlags::X_OK).is_ok()
}
