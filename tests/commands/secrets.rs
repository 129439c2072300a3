//! Passwords and tokens reach neither a stored run nor a report. Each here has the word `hunter`.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;

use crate::support::Bench;

/// The text of every file under `folder`, with the frames of the binary ones and a comparison's reports unpacked.
fn stored_text(bench: &Bench, folder: &str) -> String {
    let mut all = Vec::new();
    for name in bench.shell(&format!("find {folder} -type f")).stdout.lines() {
        let bytes = std::fs::read(bench.path(name)).unwrap();
        let mut frames = if name.ends_with(".bin") { &bytes[..] } else { &[] };
        while let Some((length, rest)) = frames.split_first_chunk() {
            let (frame, rest) = rest.split_at(u32::from_le_bytes(*length) as usize);
            all.extend(zstd::decode_all(frame).unwrap());
            frames = rest;
        }
        for packed in String::from_utf8_lossy(&bytes).split("\"packed\":\"").skip(1) {
            let gzipped = BASE64_STANDARD.decode(packed.split('"').next().unwrap()).unwrap();
            GzDecoder::new(&gzipped[..]).read_to_end(&mut all).unwrap();
        }
        all.extend(bytes);
    }
    String::from_utf8_lossy(&all).into()
}

#[track_caller]
fn assert_masked(text: &str, kept: &[&str]) {
    assert_eq!(text.matches("hunter").count(), 0);
    kept.iter().for_each(|word| assert!(text.contains(word), "{word} is gone"));
}

/// gcc records no `-D`, so the flags are put where clang has them.
fn build_with_flags(bench: &Bench, flags: &str) {
    bench.shell(&format!(
        "cc -g -O2 -S $PROGRAMS/processes.c && sed -i 's/\\(\"GNU C[^\"]*\\)/\\1 {flags}/' processes.s
         cc -pthread processes.s -o processes -ldl"
    ));
}

#[test]
fn arguments_variables_and_compiler_flags_are_masked_before_they_are_stored() {
    let bench = Bench::new();
    build_with_flags(&bench, "-DAPI_TOKEN=hunter1 -DBLOCK=64");
    let experiment = r#"
        build = "true --token=hunter6"
        run = "sh -c './processes spin 0.05' --password hunter2 postgres://me:hunter3@host/db"
        environment = { DB_PASS = "hunter4", SOURCE = "https://host/?token=hunter5", NUM_PASSES = "1200" }"#;
    std::fs::write(bench.path("secret.toml"), experiment).unwrap();
    let done = bench.shell("\"$LOOPSCOPE\" experiment secret.toml -o set --count");
    assert_masked(&stored_text(&bench, "set"), &["-DBLOCK=64", "me:***@host/db", "\"NUM_PASSES\": \"1200\""]);
    assert_masked(&done.stderr, &[]);
    bench.shell("grep -qF '\"values\":[\"true --token=***\"]' set/report.html");
    let run = bench.report("set/runs/secret/1");
    assert!(!run.warns("arguments"), "masking made the counting run seem another: {}", run.0["warnings"]);
}

#[test]
fn a_run_that_was_stored_with_secrets_is_shown_and_copied_without_them() {
    let bench = Bench::new();
    build_with_flags(&bench, "-DAPI_XOKEN=hunter1");
    bench.shell("OMP_XOKEN=hunter2 \"$LOOPSCOPE\" run -o old -- sh -c './processes spin 0.05' --xoken=hunter3");
    bench.shell("sed -i 's/XOKEN/TOKEN/; s/xoken/token/' old/loopscope.json old/hosts/0/host.json");
    let path = bench.path("old/hosts/0/code.bin");
    let mut code = zstd::decode_all(&std::fs::read(&path).unwrap()[4..]).unwrap();
    while let Some(at) = code.windows(5).position(|word| word == b"XOKEN") {
        code[at] = b'T';
    }
    let frame = zstd::encode_all(&code[..], 1).unwrap();
    std::fs::write(path, [&(frame.len() as u32).to_le_bytes()[..], &frame].concat()).unwrap();

    assert_masked(&bench.report("old").0.to_string(), &["-DAPI_TOKEN=***", "OMP_TOKEN", "--token=***"]);
    bench.shell("cp -r old twin; \"$LOOPSCOPE\" oneview --compare-reports --inputs=old,twin -xp=copies");
    assert_masked(&stored_text(&bench, "copies"), &["-DAPI_TOKEN=***", "OMP_TOKEN", "--token=***"]);
}
