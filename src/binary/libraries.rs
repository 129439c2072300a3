//! The runtimes and system libraries that we know, by their file names.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    OpenMp,
    /// With the network's drivers, in which a rank polls while it waits.
    Mpi,
    Tbb,
    C,
    /// A part of the C library until glibc 2.34. It holds `read`, `write` and every other call that can be cancelled.
    Pthread,
    /// The C++ or Fortran standard library, or a compiler's own support library.
    Language,
    /// The C library's mathematical functions.
    Libm,
    /// Their vector versions.
    Libmvec,
    /// Other mathematical functions, linear algebra and FFTs.
    Math,
    Allocator,
    Io,
    Loader,
    Hwloc,
    System,
    OpenCl,
    Gpu,
}

/// Without `.so`, a version or a wheel's hash.
const NAMES: [(Library, &str); 16] = [
    (Library::OpenMp, "libgomp libomp libiomp5 libnvomp libarcher libcraymp libfjomp libxlsmp"),
    (
        Library::Mpi,
        "libmpi libmpi_* libmpich* libmpifort* libmpicxx libmpl libopen-pal libopen-rte libprrte mca_* libmca_* \
         libpmix libpmi libpmi2 libpals libhcoll libocoms libsharp libsharp_coll libxpmem libucp libuct libuct_* \
         libucs libucm libucc libucc_* libmxm libfabric lib*-fi libpsm2 libpsm_infinipath libinfinipath libpsm3* \
         libibverbs librdmacm lib*-rdmav* libmlx4 libmlx5 libefa libmana libhns libcxi libugni libudreg libdmapp \
         libportals libpami libtofucom",
    ),
    (Library::Tbb, "libtbb libtbb_debug libtbbbind*"),
    (Library::C, "libc libc.musl*"),
    (Library::Pthread, "libpthread"),
    (Library::Language, "libstdc++ libc++ libc++abi libgfortran libifcore* libintlc libirc"),
    (Library::Libm, "libm"),
    (Library::Libmvec, "libmvec"),
    (
        Library::Math,
        "libimf libsvml libamath libalm libamdlibm libsleef* libquadmath libpgmath libblas libblas64 libcblas \
         liblapack* libscalapack* libopenblas* libscipy_openblas* libflexiblas* libblis* libflame libatlas libmkl_* \
         libarmpl* libnvpl_* libfftw3* libsci_*",
    ),
    (Library::Allocator, "libjemalloc libtcmalloc* libmimalloc* libtbbmalloc* libmemkind"),
    (Library::Io, "libhdf5* libnetcdf* libpnetcdf libaio liburing liblustreapi"),
    (Library::Loader, "ld ld-linux* ld-musl*"),
    (Library::Hwloc, "libhwloc"),
    (
        Library::System,
        "libdl librt libutil libresolv libnss_* libgcc_s libatomic libunwind libnuma libevent* libselinux",
    ),
    (Library::OpenCl, "libOpenCL"),
    (Library::Gpu, "libcuda libcudart libamdhip64 libhsa-runtime64 libze_loader libomptarget"),
];

impl Library {
    pub fn of(file_name: &str) -> Option<Self> {
        let name = file_name.contains(".so").then(|| Self::without_version(file_name))?;
        NAMES.into_iter().find(|(_, list)| is_listed(list, name)).map(|(library, _)| library)
    }

    /// Of any library's file name. Also without the hash that a Python wheel adds.
    pub fn without_version(file_name: &str) -> &str {
        let is_tag = |tag: &str| {
            let is_version = tag.trim_start_matches(['r', 'v']).chars().all(|c| c.is_ascii_digit() || c == '.');
            let is_hash = tag.len() >= 8 && tag.chars().all(|c| c.is_ascii_hexdigit());
            is_hash || (is_version && tag.contains(|c: char| c.is_ascii_digit()))
        };
        let mut stem = file_name.split_once(".so").map_or(file_name, |(stem, _)| stem);
        while let Some((bare, _)) = stem.rsplit_once('-').filter(|(_, tag)| is_tag(tag)) {
            stem = bare;
        }
        stem
    }
}

/// Whether a program or a library runs the code of another language, by its file name.
pub fn is_interpreter(file_name: &str) -> bool {
    is_listed("python python2* python3* libpython* node nodejs libnode.so* libjvm.so libjulia* julia", file_name)
}

/// Whether one of the list's words is this name. A `*` in a word stands for any text.
pub fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|word| matches(word, name))
}

fn matches(word: &str, name: &str) -> bool {
    let Some((start, pattern)) = word.split_once('*') else { return word == name };
    name.strip_prefix(start).is_some_and(|rest| {
        pattern.is_empty() || (0..rest.len()).filter_map(|at| rest.get(at..)).any(|end| matches(pattern, end))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_known_without_its_version() {
        let names =
            ["libm.so.6", "libm-2.31.so", "libopenblasp-r0.3.21.so", "libgomp-a34b3233.so.1.0.0", "libggml-cpu.so"];
        assert_eq!(names.map(Library::without_version), ["libm", "libm", "libopenblasp", "libgomp", "libggml-cpu"]);
        let names = ["libggml-cpu-sse42.so", "libfftw3.so.3"];
        assert_eq!(names.map(Library::without_version), ["libggml-cpu-sse42", "libfftw3"]);
    }

    #[test]
    fn old_systems_wheels_and_network_drivers_have_known_libraries() {
        for (file_name, expected) in [
            ("libm-2.17.so", Some(Library::Libm)),
            ("libc-2.28.so", Some(Library::C)),
            ("ld-2.28.so", Some(Library::Loader)),
            ("ld-linux-x86-64.so.2", Some(Library::Loader)),
            ("libgfortran-040039e1-0352e75f.so.5.0.0", Some(Library::Language)),
            ("libscipy_openblas64_-32a4b2a6.so", Some(Library::Math)),
            ("libefa.so.1.3.50.0", Some(Library::Mpi)),
            ("libcxi.so.1.5.0", Some(Library::Mpi)),
            ("libbnxt_re-rdmav34.so", Some(Library::Mpi)),
            ("libverbs-1.12-fi.so", Some(Library::Mpi)),
            ("libcurve-fit.so", None),
            ("libmesh.so.1", None),
            ("ld", None),
        ] {
            assert_eq!(Library::of(file_name), expected, "{file_name}");
        }
    }
}
