use std::collections::BTreeMap;
use std::process::Command;

use regex_lite::Regex;

use super::*;
use crate::binary::Arch;

const NOTHING: Arithmetic = Arithmetic::None;
const X87: Arithmetic = Arithmetic::Float { flops: 1, precision: Precision::Extended, vector: false };

fn single(flops: u32) -> Arithmetic {
    Arithmetic::Float { flops, precision: Precision::Single, vector: false }
}

fn double(flops: u32) -> Arithmetic {
    Arithmetic::Float { flops, precision: Precision::Double, vector: false }
}

fn halves(flops: u32) -> Arithmetic {
    Arithmetic::Float { flops, precision: Precision::Half, vector: true }
}

fn singles(flops: u32) -> Arithmetic {
    Arithmetic::Float { flops, precision: Precision::Single, vector: true }
}

fn doubles(flops: u32) -> Arithmetic {
    Arithmetic::Float { flops, precision: Precision::Double, vector: true }
}

fn integers(operations: u32) -> Arithmetic {
    Arithmetic::IntegerVector(operations)
}

/// `hex` is in the order of memory. SVE vectors have 256 bits.
fn work_of(arch: Arch, hex: &str) -> InstructionWork {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    arch.instruction_work(&(0..hex.len()).step_by(2).map(byte).collect::<Vec<_>>(), Some(32))
}

fn check(arch: Arch, table: &[(&str, Arithmetic, u32, u32)]) {
    for &(hex, arithmetic, loaded, stored) in table {
        let work = work_of(arch, hex);
        assert_eq!((work.arithmetic, work.traffic), (Some(arithmetic), Some(Traffic { loaded, stored })), "{hex}");
    }
}

#[test]
fn x86_instructions_do_the_work_that_the_manual_gives() {
    let table = [
        ("f20f58c1", double(1), 0, 0),         // addsd %xmm1,%xmm0
        ("f30f5100", single(1), 4, 0),         // sqrtss (%rax),%xmm0
        ("c5f55900", doubles(4), 32, 0),       // vmulpd (%rax),%ymm1,%ymm0
        ("62f174485ec2", singles(16), 0, 0),   // vdivps %zmm2,%zmm1,%zmm0
        ("62f2f559b800", doubles(16), 8, 0),   // vfmadd231pd (%rax){1to8},%zmm1,%zmm0{%k1}
        ("c4e2719fc2", single(2), 0, 0),       // vfnmsub132ss %xmm2,%xmm1,%xmm0
        ("c4e275a6c2", singles(16), 0, 0),     // vfmaddsub213ps %ymm2,%ymm1,%ymm0
        ("c4e3f569c320", doubles(8), 0, 0),    // vfmaddpd %ymm3,%ymm2,%ymm1,%ymm0
        ("660f7cc1", doubles(2), 0, 0),        // haddpd %xmm1,%xmm0
        ("c4e37540c2ff", singles(14), 0, 0),   // vdpps $255,%ymm2,%ymm1,%ymm0
        ("62f5744858c2", halves(32), 0, 0),    // vaddph %zmm2,%zmm1,%zmm0
        ("62f6760856c2", halves(32), 0, 0),    // vfmaddcph %xmm2,%xmm1,%xmm0
        ("62f2764852c2", halves(64), 0, 0),    // vdpbf16ps %zmm2,%zmm1,%zmm0
        ("def9", X87, 0, 0),                   // fdivrp %st,%st(1)
        ("da08", X87, 4, 0),                   // fimull (%rax)
        ("db38", NOTHING, 0, 10),              // fstpt (%rax)
        ("c5f55fc2", NOTHING, 0, 0),           // vmaxpd %ymm2,%ymm1,%ymm0
        ("62f27d484ec1", NOTHING, 0, 0),       // vrsqrt14ps %zmm1,%zmm0
        ("f30f5a00", NOTHING, 4, 0),           // cvtss2sd (%rax),%xmm0
        ("c5f5fec2", integers(8), 0, 0),       // vpaddd %ymm2,%ymm1,%ymm0
        ("660fd8c1", integers(16), 0, 0),      // psubusb %xmm1,%xmm0
        ("62f1f548f4c2", integers(8), 0, 0),   // vpmuludq %zmm2,%zmm1,%zmm0
        ("c4e27504c2", integers(64), 0, 0),    // vpmaddubsw %ymm2,%ymm1,%ymm0
        ("c5f5f5c2", integers(32), 0, 0),      // vpmaddwd %ymm2,%ymm1,%ymm0
        ("62f2754850c2", integers(128), 0, 0), // vpdpbusd %zmm2,%zmm1,%zmm0
        ("480fafc1", NOTHING, 0, 0),           // imul %rcx,%rax
        ("830001", NOTHING, 4, 4),             // addl $1,(%rax)
        ("488d4808", NOTHING, 0, 0),           // lea 8(%rax),%rcx
        ("660f1f0400", NOTHING, 0, 0),         // nopw (%rax,%rax)
        ("0f1808", NOTHING, 0, 0),             // prefetcht0 (%rax)
        ("ff30", NOTHING, 8, 8),               // pushq (%rax)
        ("c5fd2b00", NOTHING, 0, 32),          // vmovntpd %ymm0,(%rax)
        ("c4e2ed9204c8", NOTHING, 32, 0),      // vgatherdpd %ymm2,(%rax,%xmm1,8),%ymm0
        ("c4e26d930488", NOTHING, 16, 0),      // vgatherqps %xmm2,(%rax,%ymm1,4),%xmm0
        ("62f27d49a20488", NOTHING, 0, 64),    // vscatterdps %zmm0,(%rax,%zmm1,4){%k1}
    ];
    check(Arch::X86_64, &table);
}

#[test]
fn aarch64_instructions_do_the_work_that_the_manual_gives() {
    let table = [
        ("2028621e", double(1), 0, 0),    // fadd d0, d1, d2
        ("208c221f", single(2), 0, 0),    // fnmsub s0, s1, s2, s3
        ("2010a24f", singles(8), 0, 0),   // fmla v0.4s, v1.4s, v2.s[1]
        ("2098c25f", double(1), 0, 0),    // fmul d0, d1, v2.d[1]
        ("20fc222e", singles(2), 0, 0),   // fdiv v0.2s, v1.2s, v2.2s
        ("20d8707e", doubles(1), 0, 0),   // faddp d0, v1.2d
        ("20cc226e", halves(8), 0, 0),    // fmlal2 v0.4s, v1.4h, v2.4h
        ("20f0624f", halves(16), 0, 0),   // bfdot v0.4s, v1.8h, v2.2h[1]
        ("20ec426e", halves(32), 0, 0),   // bfmmla v0.4s, v1.8h, v2.8h
        ("2080e265", doubles(8), 0, 0),   // fmad z0.d, p0/m, z1.d, z2.d
        ("20809965", singles(8), 0, 0),   // fsub z0.s, p0/m, z0.s, #1.0
        ("20208065", singles(7), 0, 0),   // faddv s0, p0, z1.s
        ("2020d865", doubles(4), 0, 0),   // fadda d0, p0, d0, z1.d
        ("20c4624e", NOTHING, 0, 0),      // fmaxnm v0.2d, v1.2d, v2.2d
        ("201c7cb3", NOTHING, 0, 0),      // bfi x0, x1, #4, #8
        ("200c029b", NOTHING, 0, 0),      // madd x0, x1, x2, x3
        ("e0e3f004", NOTHING, 0, 0),      // incd x0
        ("2084626e", integers(8), 0, 0),  // sub v0.8h, v1.8h, v2.8h
        ("2080624e", integers(8), 0, 0),  // smlal2 v0.4s, v1.8h, v2.8h
        ("20e0824f", integers(32), 0, 0), // sdot v0.4s, v1.16b, v2.4b[0]
        ("20048244", integers(64), 0, 0), // udot z0.s, z1.b, z2.b
        ("20a4824e", integers(64), 0, 0), // smmla v0.4s, v1.16b, v2.16b
        ("20b8b14e", integers(3), 0, 0),  // addv s0, v1.4s
        ("0068e13c", NOTHING, 16, 0),     // ldr q0, [x0, x1]
        ("40000058", NOTHING, 8, 0),      // ldr x0, #8
        ("20008079", NOTHING, 2, 0),      // ldrsh x0, [x1]
        ("40044069", NOTHING, 8, 0),      // ldpsw x0, x1, [x2]
        ("fd7bbfa9", NOTHING, 0, 16),     // stp x29, x30, [sp, #-16]!
        ("1f0000b9", NOTHING, 0, 4),      // str wzr, [x0]
        ("41fc00c8", NOTHING, 0, 8),      // stlxr w0, x1, [x2]
        ("4100e038", NOTHING, 1, 1),      // ldaddalb w0, w1, [x2]
        ("417ca0c8", NOTHING, 8, 8),      // cas x0, x1, [x2]
        ("000080f9", NOTHING, 0, 0),      // prfm pldl1keep, [x0]
        ("0048c24c", NOTHING, 48, 0),     // ld3 {v0.4s, v1.4s, v2.4s}, [x0], x2
        ("00cc604d", NOTHING, 16, 0),     // ld2r {v0.2d, v1.2d}, [x0]
        ("0090000d", NOTHING, 0, 4),      // st1 {v0.s}[1], [x0]
        ("00a0a0a5", NOTHING, 8, 0),      // ld1sb {z0.s}, p0/z, [x0]
        ("00c0e1c5", NOTHING, 32, 0),     // ld1d {z0.d}, p0/z, [x0, z1.d, lsl #3]
        ("00c04085", NOTHING, 4, 0),      // ld1rw {z0.s}, p0/z, [x0]
        ("002080a5", NOTHING, 16, 0),     // ld1rqd {z0.d}, p0/z, [x0]
        ("00e070e5", NOTHING, 0, 128),    // st4w {z0.s, z1.s, z2.s, z3.s}, p0, [x0]
        ("e84380e5", NOTHING, 0, 32),     // str z8, [sp]
        ("e4038085", NOTHING, 4, 0),      // ldr p4, [sp]
    ];
    check(Arch::Aarch64, &table);
}

#[test]
fn work_that_only_the_run_decides_is_unknown_and_not_zero() {
    let known = |arch, hex| {
        let work = work_of(arch, hex);
        (work.arithmetic.is_some(), work.traffic.is_some())
    };
    assert_eq!(known(Arch::X86_64, "f3a4"), (true, false)); // rep movsb
    assert_eq!(known(Arch::X86_64, "0fae20"), (true, false)); // xsave (%rax)
    assert_eq!(known(Arch::X86_64, "c4e26a5cc1"), (false, true)); // tdpbf16ps
    assert_eq!(known(Arch::X86_64, "c4e27b4b0408"), (true, false)); // tileloadd
    assert_eq!(known(Arch::X86_64, "06"), (false, false));
    assert_eq!(known(Arch::Aarch64, "20740bd5"), (true, false)); // dc zva, x0
    assert_eq!(known(Arch::Aarch64, "00008180"), (false, false)); // fmopa
    assert_eq!(known(Arch::Aarch64, "ffffffff"), (false, false));
    let sve_add = 0x65c2_0020_u32.to_le_bytes();
    assert_eq!(Arch::Aarch64.instruction_work(&sve_add, None).arithmetic, None);
    assert_eq!(Arch::Aarch64.instruction_work(&sve_add, Some(64)).arithmetic, Some(doubles(8)));
}

#[test]
fn masks_and_predicates_are_noticed() {
    assert!(work_of(Arch::X86_64, "62f2f559b800").masked && !work_of(Arch::X86_64, "c5f55900").masked);
    assert!(work_of(Arch::Aarch64, "2080e265").masked && !work_of(Arch::Aarch64, "2000c265").masked);
}

/// What LLVM's disassembler finds in assembled code: the bytes of one instruction for each mnemonic and kind of first operand.
fn specimens(source: &str, arch: Arch) -> BTreeMap<(String, bool), (String, String)> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("code.s"), source).unwrap();
    let (triple, features) = if arch == Arch::Aarch64 { ("aarch64", "--mattr=+all") } else { ("x86_64", "") };
    let script =
        format!("llvm-mc-19 -triple={triple} -filetype=obj code.s -o code.o; llvm-objdump-19 -d {features} code.o");
    let output = Command::new("sh").args(["-ec", &script]).current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let mut found = BTreeMap::new();
    for line in std::str::from_utf8(&output.stdout).unwrap().lines() {
        let mut fields = line.splitn(3, '\t');
        let (Some(bytes), Some(name), Some(operands)) = (fields.next(), fields.next(), fields.next()) else { continue };
        // A scalar instruction may take one lane of a vector.
        let is_scalar = !operands.contains('.') || (operands.ends_with(']') && !operands.starts_with(['v', 'z']));
        let on_vectors = arch == Arch::X86_64 || !is_scalar;
        found.entry((name.to_owned(), on_vectors)).or_insert_with(|| {
            let hex: String = bytes.split(':').nth(1).unwrap().split_whitespace().collect();
            let in_memory = |word| format!("{:08x}", u32::from_str_radix(word, 16).unwrap().swap_bytes());
            (if arch == Arch::Aarch64 { in_memory(&hex) } else { hex }, operands.to_owned())
        });
    }
    found
}

/// Whatever sounds like arithmetic must have some or be unknown, and nothing else may.
fn assert_no_family_is_missed(source: &str, arch: Arch, [float, integer, neither]: [&str; 3], least: usize) {
    let [float, integer, neither] = [float, integer, neither].map(|pattern| Regex::new(pattern).unwrap());
    let (mut wrong, mut counted) = (Vec::new(), 0);
    for ((name, on_vectors), (hex, operands)) in specimens(source, arch) {
        let sounds_float = float.is_match(&name) && !neither.is_match(&name);
        let sounds_integer = !sounds_float && on_vectors && integer.is_match(&name) && !neither.is_match(&name);
        let Some(arithmetic) = work_of(arch, &hex).arithmetic else { continue };
        let is_float = matches!(arithmetic, Arithmetic::Float { flops: 1.., .. });
        let is_integer = matches!(arithmetic, Arithmetic::IntegerVector(1..));
        counted += usize::from(is_float || is_integer);
        if (is_float, is_integer) != (sounds_float, sounds_integer) {
            wrong.push(format!("{name} {operands}: {arithmetic:?}"));
        }
    }
    assert!(wrong.is_empty() && counted >= least, "{counted} counted, and wrong: {wrong:#?}");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs llvm-19 and OpenBLAS"]
fn no_arithmetic_of_openblas_is_missed() {
    use object::{Object, ObjectSection};

    let library = std::fs::read("/usr/lib/x86_64-linux-gnu/openblas-pthread/libopenblas.so.0").unwrap();
    let code = object::File::parse(&*library).unwrap().section_by_name(".text").unwrap().data().unwrap();
    // One instruction of each encoding, since LLVM takes half a minute to print them all.
    let (mut seen, mut source) = (vec![false; iced_x86::Code::values().len()], String::new());
    for instruction in iced_x86::Decoder::new(64, code, 0) {
        if !instruction.is_invalid() && !std::mem::replace(&mut seen[instruction.code() as usize], true) {
            let bytes = &code[instruction.ip() as usize..][..instruction.len()];
            source.extend(bytes.iter().map(|byte| format!(".byte {byte}\n")));
        }
    }
    let patterns = [
        "^f.*(add|sub|mul|div|sqrt)|(add|sub|mul|div|sqrt|^v?dp).*[ps][sdh]$",
        "^v?p.*(add|sub|mul|sad|^v?pdp)",
        "rsqrt",
    ];
    assert_no_family_is_missed(&source, Arch::X86_64, patterns, 80);
}

/// Compilers use a small part of the instruction set, so this takes words at random from all of NEON and SVE.
#[test]
#[ignore = "needs llvm-19"]
fn no_arithmetic_of_neon_and_sve_is_missed() {
    let mut random = fastrand::Rng::with_seed(1);
    let groups = [0x0400_0000, 0x0e00_0000, 0x1e00_0000];
    let word = |at: usize| format!(".inst {:#x}\n", random.u32(..) & !0x1e00_0000 | groups[at % 3]);
    let source: String = (0..600_000).map(word).collect();
    let patterns = [
        "^b?f.*(add|sub|mul|div|sqrt|ml[as]|mad|msb|dot|abd|recps)",
        "add|sub|mul|ml[as]|mad|msb|dot|ab[ad]|adalp|sra$|adcl|sbcl|^(inc|dec)[hwd]",
        "^pmul|rsqrte|^addp?[vp]l$",
    ];
    assert_no_family_is_missed(&source, Arch::Aarch64, patterns, 200);
}
