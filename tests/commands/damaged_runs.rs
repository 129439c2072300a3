//! A fuzzer for the run directory: whatever its files hold, a report or a clear error comes, with no panic and no hang.
//!
//! Changed bytes would only fail a checksum, so it changes values and packs them again.
//! `LOOPSCOPE_FUZZ=1000..9000` chooses other seeds.

use std::path::Path;

use fastrand::Rng;
use rmpv::Value;

use crate::stored_runs::STORED;
use crate::support::{Bench, LOOPSCOPE};

const RUNS: [&str; 4] = ["1-counted", "1-job", "1-x86-64", "1-aarch64"];
const FILES: [&str; 7] = [
    "hosts/0/events.bin",
    "hosts/0/code.bin",
    "counts.bin",
    "hosts/0/host.json",
    "ranks/1.json",
    "hosts/0/peaks.json",
    "loopscope.json",
];
const COMMANDS: [&str; 8] = [
    "report run --format html",
    "report run --format json",
    "report run --all --from 0.01",
    "report run -o out.xlsx",
    "report run -o out.pb.gz",
    "report run --format firefox",
    "compare whole run --format html",
    "compare run whole",
];

/// Goes down a random path, so that a rare field is as likely to be hit as a long list.
fn damage(value: &mut Value, random: &mut Rng) {
    let goes_down = random.u8(..12) > 0;
    match value {
        Value::Map(fields) if !fields.is_empty() => {
            let index = random.usize(..fields.len());
            let (key, inner) = &mut fields[index];
            damage(if goes_down || key.is_str() { inner } else { key }, random);
        }
        Value::Array(items) if !items.is_empty() => {
            let index = random.usize(..items.len());
            match random.u8(..4) {
                _ if goes_down => damage(&mut items[index], random),
                0 => items.truncate(index),
                1 => items.push(items[index].clone()),
                2 => items.reverse(),
                _ => items.clear(),
            }
        }
        Value::Integer(number) if goes_down => {
            let old = number.as_u64().unwrap_or(0);
            let near = [old.wrapping_add(1), old.wrapping_sub(1), old.wrapping_mul(1000), random.u64(..300)];
            let edges = [0, 1, 65_535, u32::MAX.into(), 1 << 50, i64::MAX as u64, u64::MAX - 2, u64::MAX];
            *value = random.choice([&near[..], &edges].concat()).unwrap().into();
        }
        Value::Binary(bytes) if !bytes.is_empty() => {
            let index = random.usize(..bytes.len());
            if random.bool() {
                bytes.truncate(index)
            } else {
                random.fill(bytes[index..].chunks_mut(4).next().unwrap())
            }
        }
        Value::F64(number) => *number = random.choice([0.0, -1.0, 1e300, 1e-300]).unwrap(),
        Value::Boolean(flag) => *flag = !*flag,
        Value::String(_) if goes_down => *value = random.choice(["", "/", "é<(\u{1b}[", "_Z1", "("]).unwrap().into(),
        _ => *value = Value::Nil,
    }
}

fn damage_frames(mut bytes: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut values = Vec::new();
    while let Some((length, rest)) = bytes.split_first_chunk() {
        let frame;
        (frame, bytes) = rest.split_at(u32::from_le_bytes(*length) as usize);
        values.push(rmpv::decode::read_value(&mut &zstd::decode_all(frame).unwrap()[..]).unwrap());
    }
    for _ in 0..random.u8(1..4) {
        damage(random.choice(&mut values).unwrap(), random);
    }
    let pack = |value: &Value| {
        let mut plain = Vec::new();
        rmpv::encode::write_value(&mut plain, value).unwrap();
        let frame = zstd::encode_all(&plain[..], 1).unwrap();
        [&(frame.len() as u32).to_le_bytes()[..], &frame].concat()
    };
    values.iter().flat_map(pack).collect()
}

fn damage_file(path: &Path, random: &mut Rng) {
    let bytes = std::fs::read(path).unwrap();
    let damaged = if path.extension().unwrap() == "bin" {
        damage_frames(&bytes, random)
    } else {
        let packed = rmp_serde::to_vec(&serde_json::from_slice::<serde_json::Value>(&bytes).unwrap()).unwrap();
        let mut value = rmpv::decode::read_value(&mut &packed[..]).unwrap();
        damage(&mut value, random);
        let mut packed = Vec::new();
        rmpv::encode::write_value(&mut packed, &value).unwrap();
        rmp_serde::from_slice::<serde_json::Value>(&packed).unwrap().to_string().into()
    };
    std::fs::write(path, damaged).unwrap();
}

/// Whether it opened, or what went wrong.
fn attempt(seed: u64) -> Result<bool, String> {
    let (bench, mut random) = (Bench::new(), Rng::with_seed(seed));
    let stored = RUNS[[0, 0, 0, 1, 1, 1, 2, 3][random.usize(..8)]];
    bench.shell(&format!("cp -r '{STORED}/{stored}' whole; cp -r whole run"));
    if random.bool() {
        bench.shell("cp -r run/hosts/0 run/hosts/7");
    }
    let present: Vec<&str> = FILES.into_iter().filter(|name| bench.path("run").join(name).exists()).collect();
    // The earlier files have more in them.
    let file = present[random.usize(..present.len()).min(random.usize(..present.len()))];
    damage_file(&bench.path("run").join(file), &mut random);
    let command = random.choice(COMMANDS).unwrap();
    let output = bench.command("timeout").args(["60", LOOPSCOPE]).args(command.split(' ')).output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    match output.status.code() {
        Some(status @ (0 | 1)) if !stderr.contains("panicked") => Ok(status == 0),
        _ => Err(format!("seed {seed}, {stored}/{file}, {command}: {}: {:.300}", output.status, stderr.trim())),
    }
}

#[test]
fn a_damaged_run_opens_or_is_refused() {
    let seeds = std::env::var("LOOPSCOPE_FUZZ").unwrap_or("0..100".to_owned());
    let (first, end) = seeds.split_once("..").unwrap();
    let outcomes: Vec<_> = (first.parse().unwrap()..end.parse().unwrap()).map(attempt).collect();
    let faults: Vec<&str> = outcomes.iter().filter_map(|outcome| Some(outcome.as_ref().err()?.as_str())).collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    let opened = outcomes.iter().filter(|outcome| **outcome == Ok(true)).count();
    assert!(opened > outcomes.len() / 3, "only {opened} got past the parser");
}

#[test]
fn a_run_past_a_limit_is_refused_by_name() {
    let bench = Bench::new();
    bench.shell(&format!("cp -r '{STORED}/1-x86-64' run; cp -r run/hosts/0 run/hosts/1"));
    bench.shell("sed -i 's/\"started_ns\": 1/\"started_ns\": 2/' run/hosts/1/host.json");
    bench.try_shell("$LOOPSCOPE report run").assert_refused(1, "more than 60 days");
    bench.shell("cd run/hosts; seq 2 16384 | xargs touch");
    bench.try_shell("$LOOPSCOPE report run").assert_refused(1, "more than 16384 folders in hosts/");
}
