//! Whether the user can change a function's source and flags.

use super::{Function, Profile};
use crate::binary::is_interpreter;
use crate::store::{ModuleKind, ModuleRecord, Source};

/// Where package managers put what they install: how such a path begins, and what it holds.
const PACKAGED: [&str; 2] = [
    "/usr/bin/ /usr/sbin/ /usr/lib /bin/ /sbin/ /lib/ /lib64/ /snap/ /nix/store/",
    "/site-packages/ /dist-packages/ /lib-dynload/ conda",
];

pub fn is_packaged(module: &ModuleRecord) -> bool {
    let path = module.path().to_string_lossy();
    PACKAGED[0].split(' ').any(|start| path.starts_with(start))
        || PACKAGED[1].split(' ').any(|part| path.contains(part))
}

impl Profile<'_> {
    /// Not if it is an interpreter's, or an installed library's whose source is not here.
    pub fn can_change(&self, function: &Function) -> bool {
        let has_source = || {
            function
                .declaration()
                .is_some_and(|at| matches!(self.run.code.sources.get(&*at.file), Some(Source::Text(_))))
        };
        let is_foreign = |module: &ModuleRecord| {
            is_interpreter(&module.name())
                // oneDNN names its kernels so.
                || module.kind == ModuleKind::Jit && function.name.starts_with("jit_")
                || module.kind == ModuleKind::Library
                    && (is_packaged(module) || self.came_with_an_interpreter(module))
                    && !has_source()
        };
        function.user_code && !function.module.is_some_and(is_foreign)
    }

    /// It lies in the `lib` beside an interpreter's `bin`, as in a conda environment.
    fn came_with_an_interpreter(&self, library: &ModuleRecord) -> bool {
        let programs = self.run.recording.modules.iter().filter(|module| module.kind == ModuleKind::Executable);
        let mut folders = programs
            .filter(|program| is_interpreter(&program.name()))
            .filter_map(|program| program.path().ancestors().nth(2));
        folders.any(|folder| library.path().starts_with(folder.join("lib")))
    }
}
