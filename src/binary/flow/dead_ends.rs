//! Calls that never return. Compilers put unrelated code after one, so an edge there would join loops that are apart.

use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Image, MachineCode, got_slot};
use crate::binary::{Control, ElfAddress, Instruction};

/// How many stubs and tail calls are followed. The limit also ends cycles, in the same way for every caller.
const DEPTH: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target {
    Direct(ElfAddress),
    Slot(ElfAddress),
}

pub struct DeadEnds<'a> {
    image: &'a dyn Image,
    /// Only answers at full depth are kept, so none depends on which thread asked first.
    known: RwLock<FxHashMap<Target, bool>>,
}

impl<'a> DeadEnds<'a> {
    pub fn new(image: &'a dyn Image) -> Self {
        Self { image, known: RwLock::default() }
    }

    /// The calls in a function that never return, in address order.
    pub fn find(&self, code: &MachineCode, instructions: &[Instruction]) -> Vec<ElfAddress> {
        let arch = self.image.arch();
        let is_padding = |instruction: &&Instruction| arch.is_padding(code.bytes_of(instruction));
        // Only unwinding enters a landing pad, and nothing runs off the end of a part.
        let walls: FxHashSet<_> = code
            .landing_pads
            .iter()
            .map(|landing| landing.pad)
            .chain(code.parts.iter().map(|part| part.end()))
            .collect();

        let mut dead_ends = Vec::new();
        let (mut suspects, mut others) = (FxHashSet::default(), Vec::new());
        for (index, call) in instructions.iter().enumerate() {
            let Control::Call(direct) = call.control else { continue };
            let target = direct.map(Target::Direct).or_else(|| got_slot(arch, code, call).map(Target::Slot));
            if walls.contains(&call.end()) {
                dead_ends.push(call.address);
                suspects.extend(target);
            } else if target.is_some_and(|target| self.cached(target)) {
                dead_ends.push(call.address);
            } else {
                others.extend(target.map(|target| (index, target)));
            }
        }

        // A callee that ends one path here probably ends the others. `error(1, …)` does and `error(0, …)` does not,
        // so this is believed only where the code after the call has another way in.
        others.retain(|(_, target)| suspects.contains(target));
        if !others.is_empty() {
            let labels: FxHashSet<_> = instructions.iter().filter_map(|other| other.control.target()).collect();
            for (index, _) in others {
                let next = instructions[index + 1..].iter().find(|next| !is_padding(next));
                if next.is_none_or(|next| labels.contains(&next.address) || walls.contains(&next.address)) {
                    dead_ends.push(instructions[index].address);
                }
            }
            dead_ends.sort_unstable();
        }
        dead_ends
    }

    fn cached(&self, target: Target) -> bool {
        let known = self.known.read().unwrap_or_else(PoisonError::into_inner).get(&target).copied();
        known.unwrap_or_else(|| {
            let answer = self.never_returns(target, DEPTH);
            self.known.write().unwrap_or_else(PoisonError::into_inner).insert(target, answer);
            answer
        })
    }

    fn never_returns(&self, target: Target, depth: u8) -> bool {
        let Some(depth) = depth.checked_sub(1) else { return false };
        let defined = |entry| self.never_returns(Target::Direct(entry), depth);
        match target {
            Target::Slot(slot) => match self.image.import_at(slot) {
                Some(symbol) => is_known_dead_end(symbol) || self.image.definition_at(slot).is_some_and(defined),
                // A pointer in writable data may change, but not from a function that never returns to one that does.
                None => self.image.pointer_at(slot).is_some_and(defined),
            },
            Target::Direct(entry) => self.image.function_at(entry).is_some_and(|callee| {
                callee.symbol.is_some_and(is_known_dead_end) || self.has_no_way_out(entry, callee.end, depth)
            }),
        }
    }

    /// Any return counts, even one that no known edge reaches: it may end a `catch`. So the callee's own calls need no
    /// look, since a compiler that knew one to be a dead end put no return after it.
    fn has_no_way_out(&self, entry: ElfAddress, end: ElfAddress, depth: u8) -> bool {
        let arch = self.image.arch();
        let size = end.0.saturating_sub(entry.0) as usize;
        let Some(bytes) = self.image.bytes_at(entry).and_then(|bytes| bytes.get(..size)) else { return false };
        let mut exits = FxHashSet::default();
        let mut runs_off_the_end = true;
        for instruction in arch.sweep(entry, bytes) {
            let offset = (instruction.address.0 - entry.0) as usize;
            let through_end = &bytes[..offset + usize::from(instruction.length)];
            match instruction.control {
                Control::Return | Control::Unknown => return false,
                Control::IndirectJump => {
                    // A stub, or a tail call through the GOT.
                    let stub = || arch.plt_stubs(entry, through_end).pop().filter(|(stub, _)| stub.start == entry);
                    let slot = arch.got_slot(instruction.address, &through_end[offset..]);
                    let Some(slot) = slot.or_else(|| stub().map(|(_, slot)| slot)) else { return false };
                    exits.insert(Target::Slot(slot));
                    if offset < 16 && exits.len() == 1 {
                        // What follows a stub's jump only runs the lazy binding.
                        runs_off_the_end = false;
                        break;
                    }
                }
                Control::Jump(target) | Control::Branch(target) if !(entry..end).contains(&target) => {
                    exits.insert(Target::Direct(target));
                }
                _ => {}
            }
            if runs_off_the_end || !arch.is_padding(&through_end[offset..]) {
                runs_off_the_end = matches!(instruction.control, Control::Next | Control::Branch(_));
            }
        }
        !runs_off_the_end && exits.into_iter().all(|exit| self.never_returns(exit, depth))
    }
}

/// The functions that the C, C++, Fortran and Rust runtimes declare never to return.
fn is_known_dead_end(symbol: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "abort", "exit", "_exit", "_Exit", "quick_exit", "pthread_exit", "thrd_exit", "err", "errx", "verr", "verrx",
        "longjmp", "_longjmp", "siglongjmp", "__longjmp_chk", "__libc_longjmp", "__libc_siglongjmp",
        "__assert", "__assert_fail", "__assert_perror_fail", "__stack_chk_fail", "__stack_chk_fail_local",
        "__chk_fail", "__fortify_fail", "__libc_fatal", "__libc_start_main", "__pthread_unwind_next",
        "_dl_signal_error", "_dl_signal_exception", "_dl_fatal_printf",
        "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "__cxa_bad_cast", "__cxa_bad_typeid", "__cxa_pure_virtual",
        "__cxa_deleted_virtual", "__cxa_call_unexpected", "__cxa_call_terminate", "__cxa_throw_bad_array_new_length",
        "__clang_call_terminate", "_ZSt9terminatev", "_ZSt10unexpectedv", "rust_begin_unwind", "rust_panic",
    ];
    #[rustfmt::skip]
    const PREFIXES: &[&str] = &[
        "_ZSt17rethrow_exception", "_ZSt21__glibcxx_assert_fail", "_ZNSt3__122__libcpp_verbose_abort",
        "_gfortran_stop_", "_gfortran_error_stop_", "_gfortran_runtime_error", "_gfortran_os_error",
        "_gfortran_exit_i", "_gfortran_abort", "_FortranAStopStatement", "_FortranAReportFatalUserError",
    ];
    /// Paths as both of Rust's manglings spell them.
    #[rustfmt::skip]
    const RUST_PATHS: &[&str] = &[
        "4core9panicking", "3std9panicking11begin_panic", "3std7process4exit", "3std7process5abort",
        "4core6option13unwrap_failed", "4core6option13expect_failed", "4core6result13unwrap_failed",
        "4core5slice5index16slice_index_fail", "4core3str16slice_error_fail", "4core4cell22panic_already_borrowed",
        "5alloc5alloc18handle_alloc_error", "5alloc7raw_vec12handle_error", "5alloc7raw_vec17capacity_overflow",
    ];
    let name = symbol.split('@').next().unwrap_or(symbol);
    // `std::__throw_length_error` and its kin, in libstdc++ and libc++.
    let in_std = name.strip_prefix("_ZSt").or_else(|| name.strip_prefix("_ZNSt3__1"));
    // The v0 mangling puts the crate's hash, which ends in `_`, before the path.
    let in_rust = name.strip_prefix("_ZN").or_else(|| Some(name.strip_prefix("_RNv")?.split_once('_')?.1));
    NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || in_std.is_some_and(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with("__throw_"))
        || in_rust.is_some_and(|path| RUST_PATHS.iter().any(|known| path.starts_with(known)))
}
