//! `loopscope doctor`: what this machine allows, found by trying it, and what would allow more.

use std::process::{Command, Stdio};

use anyhow::Context;
use console::Term;
use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use nix::unistd::{Pid, Uid};

use super::output;
use crate::machine::{self, Machine};
use crate::process::{Signals, ThreadFiles};
use crate::record::{Method, Request};
use crate::report::printable;
use crate::session::DEFAULT_RATE_HZ;
use crate::store::{Host, INSTRUCTIONS};

const NAME_WIDTH: usize = 20;

/// What it gives, or what is lost without it and the remedy.
type Verdict = Result<String, String>;

/// Returns 1 if no sampler works.
pub fn doctor() -> anyhow::Result<u8> {
    let limits = limits();
    let signals = Signals::hold().context("cannot take over signals")?;
    let probe = |method| {
        let request = Request {
            method: Some(method),
            rate_hz: DEFAULT_RATE_HZ,
            stack_rate_hz: 1,
            instructions: true,
            misses: false,
        };
        request.probe(&signals).map_err(|refusal| format!("{refusal:#}"))
    };
    let (perf, ptrace) = (probe(Method::Perf), probe(Method::Ptrace));
    drop(signals);

    let said =
        |probed: &Result<Host, String>, gives: &str| probed.as_ref().map(|_| gives.to_owned()).map_err(String::clone);
    let mut checks = vec![("Perf events", said(&perf, "the cheaper sampler"))];
    checks.extend(perf.iter().flat_map(of_perf));
    checks.push(("ptrace", said(&ptrace, "the other sampler, and --count")));
    checks.extend(ptrace.is_ok().then(of_ptrace).into_iter().flatten());
    checks.extend(tools());

    let width = output::terminal(Some(Term::stdout())).width;
    let row = |name: &str, mark: &str, text: &str| {
        let (first, rest) = (format!("{name:NAME_WIDTH$}{mark:5}"), " ".repeat(NAME_WIDTH + 5));
        textwrap::fill(&printable(text), textwrap::Options::new(width).initial_indent(&first).subsequent_indent(&rest))
            + "\n"
    };
    let mut text = format!("{}\n\n", printable(&machine_line()));
    for (name, verdict) in checks {
        text += &verdict.map_or_else(|lack| row(name, "no", &lack), |gives| row(name, "yes", &gives));
    }
    text.extend(limits.iter().map(|(name, limit)| row(name, "", limit)));
    text += match (&perf, &ptrace) {
        (Ok(_), _) => "\nloopscope run will sample by perf events.\n",
        (_, Ok(_)) => "\nloopscope run will sample by ptrace, at a lower rate.\n",
        _ => "\nloopscope run cannot sample here. Stored runs and binaries can still be analysed.\n",
    };
    output::deliver(text.as_bytes(), None)?;
    Ok(u8::from(perf.is_err() && ptrace.is_err()))
}

fn verdict(holds: bool, gives: &str, lack: &str) -> Verdict {
    if holds { Ok(gives.to_owned()) } else { Err(lack.to_owned()) }
}

fn machine_line() -> String {
    let Machine { host, architecture, cpu_model, cpus, affinity, page_bytes, kernel, .. } = Machine::describe();
    let (model, kernel) = (cpu_model.unwrap_or(architecture), kernel.unwrap_or_default());
    format!(
        "{host}: {model}, {} of {} CPUs, {} KiB pages, Linux {kernel}",
        affinity.len(),
        cpus.len(),
        page_bytes >> 10
    )
}

fn of_perf(host: &Host) -> [(&'static str, Verdict); 3] {
    let kernel = "time in the kernel is estimated. To measure it: sysctl kernel.perf_event_paranoid=1";
    let counter = "no FLOPs are estimated, but --count counts them. A virtual machine needs a virtual PMU for this";
    let stacks = host.no_stacks.clone().map_or(Ok("callers, and the flame graph".to_owned()), Err);
    [
        ("Kernel samples", verdict(host.kernel_sampled, "time in the kernel, by the code that entered it", kernel)),
        ("Instruction counter", verdict(host.events.contains_key(INSTRUCTIONS), "estimated FLOPs", counter)),
        ("Call stacks", stacks),
    ]
}

fn of_ptrace() -> [(&'static str, Verdict); 2] {
    let is_exact = ThreadFiles::new(Pid::this(), false).exact_accounts().is_some();
    let coarse = "under ptrace, times are good to 10 ms a thread. The kernel needs CONFIG_SCHED_INFO";
    let may_attach = machine::ptrace_scope().is_none_or(|scope| scope == 0 || Uid::effective().is_root());
    let yama = "--pid needs perf events, or: sysctl kernel.yama.ptrace_scope=0";
    [
        ("Threads' clocks", verdict(is_exact, "exact times under ptrace", coarse)),
        ("Attaching by ptrace", verdict(may_attach, "--pid, by kernel.yama.ptrace_scope", yama)),
    ]
}

fn tools() -> [(&'static str, Verdict); 2] {
    let runs = |program: &std::path::Path| {
        let status = Command::new(program).arg("--version").stdout(Stdio::null()).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    let mca = crate::anatomy::llvm_mca().filter(|program| runs(program));
    let no_mca = "findings lack the cycles that a loop needs on this CPU. On Debian: apt install llvm";
    [
        (
            "llvm-mca",
            mca.map(|path| format!("{}, for the cycles that a loop needs", path.display())).ok_or(no_mca.to_owned()),
        ),
        ("cc", verdict(runs("cc".as_ref()), "loopscope demo", "loopscope demo needs it. On Debian: apt install gcc")),
    ]
}

/// Too little of either shows as a refusal above.
fn limits() -> [(&'static str, String); 2] {
    let shown = |limit: nix::Result<u64>, unit: u64, name: &str| match limit {
        Ok(RLIM_INFINITY) => "unlimited".to_owned(),
        Ok(limit) => format!("{}{name}", limit / unit),
        Err(_) => "unknown".to_owned(),
    };
    let locked = shown(getrlimit(Resource::RLIMIT_MEMLOCK).map(|(soft, _)| soft), 1024, " KiB");
    let allowance = machine::perf_event_mlock_kb().map(|kb| format!(", and {kb} KiB a CPU for perf events"));
    let descriptors = shown(getrlimit(Resource::RLIMIT_NOFILE).map(|(_, hard)| hard), 1, "");
    [
        ("Locked memory", format!("{locked} (ulimit -l){}", allowance.unwrap_or_default())),
        (
            "Descriptors",
            format!("{descriptors} (ulimit -Hn); perf events take up to 3 a CPU, and as many for each rank"),
        ),
    ]
}
