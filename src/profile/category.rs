//! What kind of code a function is, and whether it works or waits.

use std::fmt;
use std::sync::Arc;

use regex_lite::Regex;

use super::libraries;
use crate::binary::{FunctionCode, Library, Name};
use crate::store::{ModuleKind, ModuleRecord, Settings};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Category {
    Exe,
    Mpi,
    Omp,
    Tbb,
    Pthread,
    Math,
    Io,
    String,
    Memory,
    System,
    Others,
    /// CPU time that no sample fell in.
    Unsampled,
    /// A library that is neither a runtime nor the system's, by its name.
    UserLibrary(Arc<str>),
    /// One that the user named with `--category`.
    Custom(Arc<str>),
}

impl Category {
    pub const STANDARD: [Self; 11] = [
        Self::Exe,
        Self::Mpi,
        Self::Omp,
        Self::Tbb,
        Self::Pthread,
        Self::Math,
        Self::Io,
        Self::String,
        Self::Memory,
        Self::System,
        Self::Others,
    ];

    /// Time in these is waiting for other threads.
    pub fn is_runtime(&self) -> bool {
        matches!(self, Self::Mpi | Self::Omp | Self::Tbb | Self::Pthread)
    }
}

impl fmt::Display for Category {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Exe => "Exe",
            Self::Mpi => "MPI",
            Self::Omp => "OMP",
            Self::Tbb => "TBB",
            Self::Pthread => "Pthread",
            Self::Math => "Math",
            Self::Io => "IO",
            Self::String => "String",
            Self::Memory => "Memory",
            Self::System => "System",
            Self::Others => "Others",
            Self::Unsampled => "Unsampled",
            Self::UserLibrary(name) | Self::Custom(name) => name,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Work,
    Wait,
    /// Waits, for whichever runtime called it.
    Yield,
    /// A clock, a poll or a system call: it works or waits as its caller does.
    Service,
    /// The kernel, entered from we do not know where.
    HiddenKernel,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kind {
    pub category: Category,
    pub role: Role,
    /// The executable, and every library that is not a known runtime or system library.
    pub user_code: bool,
}

impl Kind {
    pub fn of_system(category: Category, role: Role) -> Self {
        Self { category, role, user_code: false }
    }

    fn known(category: Category) -> Self {
        Self::of_system(category.clone(), if category.is_runtime() { Role::Wait } else { Role::Work })
    }

    fn user(category: Category) -> Self {
        Self { category, role: Role::Work, user_code: true }
    }

    /// The kernel's time when entered from code of this kind.
    pub fn in_kernel(&self) -> Self {
        match self.role {
            Role::Wait if self.category.is_runtime() => self.clone(),
            // A page fault in the user's loop is the loop's doing, even between two barriers.
            Role::Work if self.user_code => Self::of_system(Category::System, Role::Work),
            Role::Work => Self::of_system(Category::System, Role::Service),
            role => Self::of_system(Category::System, role),
        }
    }
}

/// The user's own patterns.
#[derive(Default)]
pub struct Rules {
    waiting: Vec<Regex>,
    categories: Vec<(Category, Regex)>,
}

impl Rules {
    pub fn new(settings: &Settings) -> Result<Self, regex_lite::Error> {
        let category = |name: &str| {
            let standard = Category::STANDARD.into_iter().find(|known| known.to_string().eq_ignore_ascii_case(name));
            standard.unwrap_or_else(|| Category::Custom(name.into()))
        };
        let categories = settings.categories.iter().map(|(name, pattern)| Ok((category(name), Regex::new(pattern)?)));
        Ok(Self {
            waiting: settings.waiting.iter().map(|pattern| Regex::new(pattern)).collect::<Result<_, _>>()?,
            categories: categories.collect::<Result<_, _>>()?,
        })
    }

    pub fn of_module(&self, module: &ModuleRecord) -> ModuleRules<'_> {
        let name = module.name();
        let custom = self.categories.iter().find(|(_, pattern)| pattern.is_match(&name)).map(|(category, _)| category);
        ModuleRules {
            kind: module.kind,
            library: Library::of(&name),
            name: name.into(),
            custom,
            waiting: &self.waiting,
        }
    }
}

/// What is known of all the functions of one module.
pub struct ModuleRules<'a> {
    kind: ModuleKind,
    name: Arc<str>,
    library: Option<Library>,
    custom: Option<&'a Category>,
    waiting: &'a [Regex],
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// It was compiled with debug information, from a file outside the system's.
    OwnSource,
    CLibrary,
    Unknown,
}

impl ModuleRules<'_> {
    pub fn kind(&self, function: &Name, code: Option<&FunctionCode>) -> Kind {
        let origin = match code {
            Some(code) if code.source_files().any(|file| !file.is_system()) => Origin::OwnSource,
            Some(code) if code.in_c_library => Origin::CLibrary,
            _ => Origin::Unknown,
        };
        let mut kind = self.built_in_kind(&function.base, origin);
        if let Some(category) = self.custom {
            kind = Kind { user_code: kind.user_code && !category.is_runtime(), ..Kind::known(category.clone()) };
        }
        if self.waiting.iter().any(|pattern| pattern.is_match(&function.full) || pattern.is_match(&function.short)) {
            kind.role = Role::Wait;
        }
        kind
    }

    fn built_in_kind(&self, function: &str, origin: Origin) -> Kind {
        let of_libc = || libraries::c_function(function).map(|(category, role)| Kind::of_system(category, role));
        let linked_in = || libraries::runtime_function(function).map(Kind::known);
        match (self.kind, self.library) {
            (ModuleKind::Kernel, _) => Kind::of_system(Category::System, Role::HiddenKernel),
            (ModuleKind::Vdso, _) => Kind::of_system(Category::System, Role::Service),
            (ModuleKind::Jit, _) => Kind::user(Category::UserLibrary(self.name.clone())),
            (ModuleKind::Anonymous | ModuleKind::Unknown, _) => Kind::known(Category::Others),
            (_, Some(Library::OpenMp)) => Kind::known(Category::Omp),
            (_, Some(Library::Mpi)) => Kind::known(Category::Mpi),
            (_, Some(Library::Tbb)) => Kind::known(Category::Tbb),
            (_, Some(Library::Libm | Library::Libmvec | Library::Math)) => Kind::known(Category::Math),
            (_, Some(Library::Allocator)) => Kind::known(Category::Memory),
            (_, Some(Library::Io)) => Kind::known(Category::Io),
            (_, Some(Library::Loader | Library::Hwloc | Library::System)) => Kind::known(Category::System),
            // Its system calls have names even when it is stripped.
            (_, Some(Library::Pthread)) if function.is_empty() => Kind::known(Category::Pthread),
            (_, Some(Library::C | Library::Pthread | Library::Language)) => {
                of_libc().unwrap_or(Kind::known(Category::System))
            }
            (ModuleKind::Library, None | Some(Library::Gpu | Library::OpenCl)) => {
                linked_in().unwrap_or(Kind::user(Category::UserLibrary(self.name.clone())))
            }
            // The user may call a function `log` or `read`, but then it is no part of a statically linked C library.
            (ModuleKind::Executable, _) => linked_in()
                .or_else(|| of_libc().filter(|_| origin != Origin::OwnSource))
                .or((origin == Origin::CLibrary).then(|| Kind::known(Category::System)))
                .unwrap_or(Kind::user(Category::Exe)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn category(module: &str, function: &str, has_own_source: bool) -> String {
        let kind = if module.contains(".so") { ModuleKind::Library } else { ModuleKind::Executable };
        Rules::default()
            .of_module(&ModuleRecord::without_file(kind, module))
            .built_in_kind(function, if has_own_source { Origin::OwnSource } else { Origin::Unknown })
            .category
            .to_string()
    }

    #[test]
    fn the_library_decides_and_within_libc_the_function() {
        for (module, function, expected) in [
            ("libgomp.so.1.0.0", "", "OMP"),
            ("libgomp-a34b3233.so.1", "", "OMP"),
            ("libomp.so.5", "__kmp_wait_4", "OMP"),
            ("libompl.so", "plan", "libompl.so"),
            ("libopen-pal.so.40.30.2", "opal_progress", "MPI"),
            ("mca_btl_vader.so", "", "MPI"),
            ("libmpi_mpifh.so.40", "", "MPI"),
            ("libm.so.6", "__sin_fma", "Math"),
            ("libm-2.17.so", "sin", "Math"),
            ("libmesh.so.1", "solve", "libmesh.so.1"),
            ("libopenblasp-r0.3.21.so", "dgemm_kernel", "Math"),
            ("libc.so.6", "__memmove_avx_unaligned_erms", "String"),
            ("libc.so.6", "_int_malloc", "Memory"),
            ("libc.so.6", "__GI___libc_write", "IO"),
            ("libc.so.6", "___pthread_mutex_lock", "Pthread"),
            ("libpthread-2.28.so", "__libc_read", "IO"),
            ("libpthread-2.28.so", "write", "IO"),
            ("libpthread-2.28.so", "__pthread_enable_asynccancel", "System"),
            ("libpthread-2.28.so", "__lll_lock_wait", "Pthread"),
            ("libpthread-2.28.so", "", "Pthread"),
            ("libefa.so.1.3.50.0", "", "MPI"),
            ("libc.so.6", "qsort_r", "System"),
            ("libstdc++.so.6.0.30", "operator new", "Memory"),
            ("libgfortran.so.5", "_gfortran_transfer_real", "IO"),
            ("liblammps.so.0", "LAMMPS_NS::PairLJCut::compute", "liblammps.so.0"),
        ] {
            assert_eq!(category(module, function, false), expected, "{module} {function}");
        }
    }

    #[test]
    fn an_executable_is_the_users_but_for_what_was_linked_in() {
        for (function, has_own_source, expected) in [
            ("gomp_team_barrier_wait_end", false, "OMP"),
            ("flt128_printf_fp", false, "IO"),
            ("__multf3", false, "Math"),
            ("PMPI_Allreduce", true, "MPI"),
            ("__memcpy_avx_unaligned", false, "String"),
            ("__exp_fma", false, "Math"),
            ("log", true, "Exe"),
            ("read_mesh", false, "Exe"),
            ("free_energy", false, "Exe"),
            ("stress", false, "Exe"),
            ("mpi_exchange", false, "Exe"),
            ("omp_kernel", false, "Exe"),
            ("tbb::detail::d1::start_for::execute", false, "Exe"),
        ] {
            assert_eq!(category("app", function, has_own_source), expected, "{function}");
        }
    }
}
