use std::collections::BTreeSet;
use std::os::unix::fs::FileExt;

use super::{Built, all_functions, open};
use crate::binary::{Detail, FileOffset, FunctionCode, Module};

/// The functions that samples all over a file would fall in.
fn sampled(built: &Built) -> Vec<FunctionCode> {
    let offsets: Vec<_> = (0..built.path().metadata().unwrap().len()).map(FileOffset).collect();
    open(&built.path()).extract(&offsets, Detail::SymbolsOnly).functions
}

fn names(functions: &[FunctionCode]) -> BTreeSet<String> {
    functions.iter().filter_map(FunctionCode::name).map(|name| name.full).collect()
}

fn check_symbols(compiler: &str) {
    let build = format!("{compiler} -O2 -shared -fPIC $P/binaries/symbols.c -o app");
    let built = Built::by(&build);
    let found = names(&sampled(&built));
    for name in ["total", "puts@plt", "sizeless", "narrow", "wide"] {
        assert!(found.contains(name), "{compiler}: {name} is not in {found:?}");
    }
    assert!(!found.iter().any(|name| name.contains('$') || name == "again"), "{compiler}: {found:?}");

    let functions = built.functions();
    let by_name = |name: &str| {
        functions.iter().find(|(function, _)| function.name().is_some_and(|found| found.full == name)).unwrap()
    };
    assert_eq!(by_name("sizeless").1.loops.len(), 1);
    let (greet, graph) = by_name("greet");
    assert_eq!(graph.instructions.iter().filter_map(|call| greet.callee_name(call)).collect::<Vec<_>>(), ["puts@plt"]);

    let stripped = names(&sampled(&Built::by(&format!("{build} -s"))));
    assert_eq!(
        stripped.iter().filter(|name| name.starts_with("scale [ifunc 0x")).count(),
        2,
        "{compiler}: {stripped:?}"
    );
}

#[test]
fn aliases_stubs_ifuncs_and_sizeless_assembly_are_named() {
    check_symbols("cc");
}

#[test]
#[ignore = "needs clang-19, lld-19, mold and aarch64-linux-gnu-gcc"]
fn other_linkers_and_aarch64_give_the_same_names() {
    for compiler in ["gcc -fuse-ld=mold", "clang-19 -fuse-ld=lld-19", "aarch64-linux-gnu-gcc"] {
        check_symbols(compiler);
    }
}

#[test]
fn no_byte_belongs_to_two_functions_or_to_a_neighbours_name() {
    let flags = "-O2 -shared -fPIC -DENTRY=entry $P/binaries/twin.c -o app";
    let functions = sampled(&Built::by(&format!("cc -s {flags}")));
    let mut parts: Vec<_> = functions.iter().flat_map(|function| &function.code.parts).collect();
    parts.sort_by_key(|part| part.address);
    assert!(parts.windows(2).all(|pair| pair[0].address.0 + pair[0].bytes.len() as u64 <= pair[1].address.0));

    let entry = |functions: &[FunctionCode]| {
        let named = functions.iter().filter(|function| function.name().is_some_and(|name| name.full == "entry"));
        named.map(|function| (function.code.entry, function.code.parts[0].bytes.len())).collect::<Vec<_>>()
    };
    assert_eq!(entry(&functions), entry(&sampled(&Built::by(&format!("cc {flags}")))));
}

#[test]
fn the_vdso_has_named_functions() {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap();
    let line = maps.lines().find(|line| line.ends_with("[vdso]")).unwrap();
    let bounds: Vec<u64> =
        line.split([' ', '-']).take(2).map(|bound| u64::from_str_radix(bound, 16).unwrap()).collect();
    let mut bytes = vec![0; (bounds[1] - bounds[0]) as usize];
    std::fs::File::open("/proc/self/mem").unwrap().read_exact_at(&mut bytes, bounds[0]).unwrap();
    let functions = all_functions(&Module::from_bytes(bytes, "[vdso]").unwrap());
    assert!(
        functions.iter().filter_map(|(function, _)| function.name()).any(|name| name.base.ends_with("clock_gettime"))
    );
}
