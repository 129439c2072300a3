//! What the known libraries' functions do.

use super::Category;
use super::category::Role;
use crate::binary::{Library, is_listed};

/// Names that no user's function has.
const RUNTIME_FUNCTIONS: [(Category, &str); 3] = [
    (Category::Omp, "GOMP_* gomp_* __kmp* omp_get_* omp_set_* omp_unset_* omp_test_*"),
    (Category::Mpi, "PMPI_* MPIR_* MPID_* MPIDI_* MPIC_* ompi_* opal_* mca_btl_* mca_pml_* mca_coll_*"),
    (Category::Tbb, "tbb::detail::r1::*"),
];

const YIELDS: &str = "sched_yield pthread_yield thrd_yield";

const C_FUNCTIONS: [(Category, Role, &str); 8] = [
    (Category::System, Role::Yield, YIELDS),
    (
        Category::System,
        Role::Service,
        "syscall clock_gettime gettimeofday time clock times getrusage sched_getcpu \
         pthread_enable_asynccancel pthread_disable_asynccancel",
    ),
    (Category::Io, Role::Service, "poll ppoll select pselect epoll_wait epoll_pwait"),
    (
        Category::Pthread,
        Role::Wait,
        "pthread_* lll_* futex_abstimed_* futex_lock_pi* do_futex_wait L_lock_* L_unlock_* condvar_* sem_wait sem_post \
         sem_timedwait sem_trywait new_sem_* mtx_lock mtx_unlock cnd_wait cnd_signal start_thread create_thread \
         std::condition_variable::*",
    ),
    (
        Category::Memory,
        Role::Work,
        "malloc calloc realloc free cfree memalign posix_memalign aligned_alloc int_malloc int_free int_free_chunk \
         int_realloc int_memalign malloc_consolidate unlink_chunk sysmalloc systrim tcache_* munmap_chunk mmap mmap64 \
         munmap mremap madvise mprotect brk sbrk operator_new* operator_delete*",
    ),
    (
        Category::String,
        Role::Work,
        "memcpy memmove mempcpy memset memcmp memcmpeq bcmp memchr memrchr rawmemchr memmem bzero strlen strnlen \
         strcmp strncmp strcasecmp strncasecmp strcpy strncpy stpcpy stpncpy strcat strncat strchr strchrnul strrchr \
         strstr strspn strcspn strpbrk strtok strtok_r strdup strcoll strtod* strtof* strtol* strtoul* wmemcpy \
         wmemset wmemchr wmemcmp wcslen wcscmp wcschr intel_fast_mem* intel_avx_rep_mem* gfortran_string_* \
         gfortran_compare_string std::__cxx11::basic_string::* std::string::*",
    ),
    (
        Category::Io,
        Role::Work,
        "read write pread pwrite pread64 pwrite64 readv writev open open64 openat close lseek lseek64 fsync fdatasync \
         stat fstat fstatat64 send recv sendto recvfrom sendmsg recvmsg fopen fclose fread fwrite fflush fgets fputs \
         fgetc fputc getc putc putchar puts getline getdelim fseek printf fprintf sprintf snprintf vfprintf* \
         vsnprintf* printf_* vfscanf* fscanf sscanf isoc99_* IO_* mpn_* gfortran_st_* gfortran_transfer_* gfortrani_* \
         std::basic_filebuf* std::basic_streambuf* std::basic_ostream* std::basic_istream* std::ostream* \
         std::istream* std::num_put* std::num_get* std::__ostream_insert flt128_ais flt128_va flt128_printf_* \
         quadmath_printf_* quadmath_snprintf quadmath_mpn_*",
    ),
    (
        Category::Math,
        Role::Work,
        "sin cos tan asin acos atan atan2 sinh cosh tanh exp exp2 exp10 expm1 log log2 log10 log1p pow sqrt cbrt erf \
         erfc hypot fmod sincos sinf cosf tanf asinf acosf atanf atan2f sinhf coshf tanhf expf exp2f expm1f logf log2f \
         log10f log1pf powf sqrtf cbrtf erff hypotf fmodf sincosf ieee754_* svml_* gfortran_matmul_* matmul_r* \
         addtf3 subtf3 multf3 divtf3",
    ),
];

/// What glibc adds to a function's name for each of its versions: `__memcpy_avx_unaligned_erms`.
const VARIANTS: &str = "avx* evex* sse* ssse3 erms fma* generic sve* simd asimd advsimd a64fx mops zva64 nomte \
    thunderx* falkor kunpeng emag oryon1 chk nocancel unlocked finite";

/// hwloc, and with it every MPI program, loads OpenCL only to list the devices.
pub fn gpu_runtime(loaded: &[String]) -> Option<&String> {
    let has_hwloc = loaded.iter().any(|name| Library::of(name) == Some(Library::Hwloc));
    let computes = |library| library == Library::Gpu || (library == Library::OpenCl && !has_hwloc);
    loaded.iter().find(|name| Library::of(name).is_some_and(computes))
}

pub fn is_yield(function: &str) -> bool {
    is_listed(YIELDS, function.trim_start_matches('_'))
}

pub fn runtime_function(name: &str) -> Option<Category> {
    // Asked of every function of the user's, most of which this settles.
    name.find(['_', ':'])?;
    RUNTIME_FUNCTIONS.into_iter().find(|(_, list)| is_listed(list, name)).map(|(category, _)| category)
}

pub fn c_function(name: &str) -> Option<(Category, Role)> {
    let name = ["GI_", "libc_"].iter().fold(name.trim_start_matches('_'), |name, prefix| {
        name.strip_prefix(prefix).unwrap_or(name).trim_start_matches('_')
    });
    let name = name.replace(' ', "_");
    let plain: Vec<&str> = name.split('_').take_while(|word| !is_listed(VARIANTS, word)).collect();
    let plain = plain.join("_");
    let found = C_FUNCTIONS.into_iter().find(|(_, _, list)| is_listed(list, &name) || is_listed(list, &plain));
    found.map(|(category, role, _)| (category, role))
}
