//! Source files as DWARF names them, and which of them are not the user's.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const SYSTEM_ROOTS: &[&str] = &[
    "/usr/include/",
    "/usr/lib/",
    "/usr/lib64/",
    "/usr/local/include/",
    "/opt/intel/",
    "/opt/nvidia/",
    "/opt/rocm",
    "/rustc/",
    "/rust/deps/",
];

/// Toolchains are installed anywhere (Spack, conda, a module system), but keep their inner layout.
const TOOLCHAIN_FOLDERS: &[&str] = &[
    "/include/c++/",
    "/lib/gcc/",
    "/lib64/gcc/",
    "/lib/gcc-cross/",
    "/lib/clang/",
    "/lib64/clang/",
    "/usr/include/",
    "-linux-gnu/include/",
    "/opt/compiler/include/",
    "/lib/rustlib/",
    "/<built-in>",
];

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SourceLine {
    /// The full path, as [`SourcePath::display`] gives it.
    pub file: Arc<str>,
    pub line: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourcePath {
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
    /// The digest of the text that was compiled, where DWARF 5 records it.
    #[serde(with = "serde_bytes")]
    pub md5: Option<[u8; 16]>,
}

impl SourceLine {
    /// Whether its file is a system header or a part of a toolchain.
    pub fn is_system(&self) -> bool {
        is_system(&self.file)
    }
}

impl SourcePath {
    pub(super) fn new(path: &Path, md5: Option<[u8; 16]>) -> Self {
        Self { bytes: path.components().collect::<PathBuf>().as_os_str().as_bytes().to_vec(), md5 }
    }

    /// The path to open. It keeps its `..`, which after a symbolic link only the file system can resolve.
    pub fn path(&self) -> PathBuf {
        OsStr::from_bytes(&self.bytes).into()
    }

    /// The path to show and compare: the same from every build folder, since `build/../a.c` becomes `a.c`.
    pub fn display(&self) -> Arc<str> {
        if !self.bytes.windows(2).any(|pair| pair == b"..") {
            return String::from_utf8_lossy(&self.bytes).into();
        }
        let mut plain = PathBuf::new();
        for component in Path::new(OsStr::from_bytes(&self.bytes)).components() {
            if component == Component::ParentDir && plain.file_name().is_some() {
                plain.pop();
            } else {
                plain.push(component);
            }
        }
        plain.to_string_lossy().into()
    }

    /// A cheap test that fails for most paths that differ.
    pub(super) fn has_name_of(&self, other: &Self) -> bool {
        self.bytes.rsplit(|&byte| byte == b'/').next() == other.bytes.rsplit(|&byte| byte == b'/').next()
    }

    /// Whether the file came with the system, the toolchain or a package manager.
    pub fn is_system(&self) -> bool {
        let path = self.display();
        is_system(&path) || is_package(&path)
    }
}

/// A C or C++ source file, as opposed to a header.
pub(super) fn is_compiled_by_itself(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, end)| ["c", "cc", "cpp", "cxx", "c++", "C", "cu", "hip"].contains(&end))
}

/// A crate that cargo fetched.
pub(super) fn is_package(path: &str) -> bool {
    path.contains("/registry/src/") || path.contains("/git/checkouts/")
}

pub(super) fn is_system(path: &str) -> bool {
    SYSTEM_ROOTS.iter().any(|root| path.starts_with(root))
        || TOOLCHAIN_FOLDERS.iter().any(|folder| path.contains(folder))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn source(path: &str) -> SourcePath {
        SourcePath::new(Path::new(path), None)
    }

    #[test]
    fn a_file_is_shown_alike_from_any_build_folder() {
        assert_eq!(&*source("/app/build/.././src//a.c").display(), "/app/src/a.c");
        assert_eq!(&*source("../../a.c").display(), "../../a.c");
        assert_eq!(source("/app/build/../a.c").path(), Path::new("/app/build/../a.c"));
    }

    #[test]
    fn toolchain_headers_are_known_wherever_the_toolchain_is() {
        for path in [
            "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/stl_vector.h",
            "/spack/opt/gcc-13.2/lib/gcc/x86_64-pc-linux-gnu/13.2.0/include/avxintrin.h",
            "/usr/aarch64-linux-gnu/include/stdlib.h",
            "/rustc/59807616e/library/core/src/iter/range.rs",
        ] {
            assert!(source(path).is_system(), "{path}");
        }
        for path in ["/home/me/app/include/grid.h", "/usr/src/app/main.c", "/home/me/gcc/lib/a.c"] {
            assert!(!source(path).is_system(), "{path}");
        }
    }
}
