# What .ci/run and .ci/aarch64 share. Both need an x86-64 Debian 12 machine that has Rust, cc, Node.js and Python.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=${XDG_CACHE_HOME:-$HOME/.cache}/loopscope-ci

# Each build here is made once, and a failed test names its line without debug information. The standard library's
# debug assertions are slow, and loopscope has none of its own. Optimising loopscope a little costs less than it saves the tests.
export CARGO_INCREMENTAL=0 CARGO_PROFILE_DEV_DEBUG=0 CARGO_PROFILE_DEV_OPT_LEVEL=1
export CARGO_PROFILE_DEV_DEBUG_ASSERTIONS=false CARGO_PROFILE_DEV_OVERFLOW_CHECKS=true

# With a profile of their own, build scripts are the same for clippy and for the tests, so the C libraries are built once.
export CARGO_PROFILE_DEV_BUILD_OVERRIDE_OVERFLOW_CHECKS=false

# No test may ask a real debuginfod server.
unset DEBUGINFOD_URLS

step() { printf '\n== %s (at %d s)\n' "$1" "$SECONDS"; }

# In a process group of its own, so that all of it can be ended.
in_background() {
    set -m
    "$@" </dev/null &
    set +m
}
end_background() { for job in $(jobs -pr); do kill -- "-$job"; done; }
trap end_background EXIT

install_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local as_root=()
    [[ $EUID == 0 ]] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends --no-upgrade \
        -o Dpkg::Options::=--force-unsafe-io "$@" >/dev/null
}

# Many tests hold a profile against the program's own clocks. The host of a virtual machine spoils such a test when it
# takes a CPU away for a tenth of a second. So if only a few tests fail, each runs again by itself, twice at most.
cargo_test() {
    local log=target/test.log failed
    cargo test --no-fail-fast "$@" 2>&1 | tee "$log" && return
    mapfile -t failed < <(sed -n 's/^test \(.*\) \.\.\. FAILED$/\1/p' "$log")
    ((${#failed[@]} >= 1 && ${#failed[@]} <= 8)) || return 1
    # A test binary that crashed has named no test.
    (($(grep -c '^error: test failed' "$log") == $(grep -c '^test result: FAILED' "$log"))) || return 1
    for name in "${failed[@]}"; do
        step "Failed, and runs again by itself: $name"
        local again=(cargo test --quiet -- --include-ignored --exact "$name")
        "${again[@]}" || "${again[@]}" || return 1
    done
}
