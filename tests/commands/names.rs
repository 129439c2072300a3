//! Names that are not where symbols usually are, or not what they seem.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::support::{Bench, Run, assert_at, hottest_loop};

const BUILD: &str = "cc -g -O2 -Wl,--build-id $PROGRAMS/names/moved.c -o app -ldl";

/// What `loopscope loops` says of `app`, under these variables.
fn listed(bench: &Bench, variables: &str) -> Run {
    Run(serde_json::from_str(&bench.shell(&format!("{variables} \"$LOOPSCOPE\" loops app --format json")).stdout)
        .unwrap())
}

fn names(run: &Run) -> Vec<&str> {
    run.list("functions").iter().map(|function| function["name"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs g++, clang-19, lld-19 and mold"]
fn folded_functions_are_named_together_and_aliases_are_not() {
    let bench = Bench::new();
    for compiler in ["g++ -g -fuse-ld=gold", "g++ -fuse-ld=mold", "clang++-19 -g -fuse-ld=lld-19"] {
        bench.shell(&format!("{compiler} -O1 -ffunction-sections -Wl,--icf=all $PROGRAMS/names/folded.cpp -o app"));
        let run = listed(&bench, "");
        let (plain, template) =
            (run.function("density"), names(&run).into_iter().find(|name| name.starts_with("halve")));
        assert_eq!(plain["name"], "density [folded with pressure]", "{compiler}");
        assert_eq!(plain["loops"][0]["first_line"], Value::Null, "{compiler}");
        assert!(template.is_some_and(|name| name.ends_with(" and 97 more]") && name.len() < 120), "{template:?}");
        if compiler.contains("-g") {
            assert_at(&run.function(template.unwrap())["loops"][0], "names/folded.cpp", "halve");
            assert_at(&run.function("blur")["loops"][0], "names/folded.cpp", "smooth");
        }
        assert!(names(&run).contains(&"allocate") && names(&run).contains(&"Grid::Grid(long)"), "{:?}", names(&run));
    }
}

#[test]
#[ignore = "needs xz"]
fn minidebuginfo_names_a_stripped_program() {
    let bench = Bench::new();
    bench
        .shell(&format!("{BUILD}; objcopy --only-keep-debug app names; objcopy -S -K work names; xz names; strip app"));
    bench.shell("head -c 100 names.xz >cut.xz; objcopy --add-section .gnu_debugdata=cut.xz app");
    let damaged = listed(&bench, "");
    assert!(damaged.warns(".gnu_debugdata") && !names(&damaged).contains(&"work"));
    bench.shell("objcopy --update-section .gnu_debugdata=names.xz app");
    assert!(names(&listed(&bench, "")).contains(&"work"));
}

#[test]
fn stripped_go_has_its_names_and_no_advice_for_c() {
    let bench = Bench::new();
    bench.shell("cc -s -no-pie $PROGRAMS/names/go_table.c -o app");
    let run = listed(&bench, "");
    assert!(names(&run).contains(&"main.clone"), "{:?}", names(&run));
    assert!(run.warns("without -s and -w") && !run.warns("with -g"), "{}", run.0["warnings"]);
}

#[test]
fn cython_has_its_own_names_and_a_hint_on_its_lines() {
    let bench = Bench::new();
    bench.shell(&format!("{BUILD} -Dwork=__pyx_pw_4grid_1relax"));
    let (run, _) = bench.profile("./app anonymous");
    assert!(names(&run)[0] == "relax" && run.warns("--line-directives"), "{}", run.0["warnings"]);
    bench.shell("(echo '#line 1 \"grid.pyx\"'; cat $PROGRAMS/names/moved.c) | cc -g -O2 -Dwork=__pyx_pw_4grid_1relax -xc - -o app -ldl");
    assert!(!bench.profile("./app anonymous").0.warns("--line-directives"));
}

#[test]
fn moved_code_keeps_its_names_and_a_jit_never_gets_those_of_an_unloaded_library() {
    let bench = Bench::new();
    bench.shell(&format!("{BUILD}; cc -g -O2 -shared -fPIC $PROGRAMS/names/moved.c -o plugin.so"));
    for sampler in ["", "--sampler ptrace"] {
        for how in ["anonymous", "memfd ./plugin.so"] {
            let (run, _) = bench.profile(&format!("{sampler} ./app {how}"));
            assert_eq!(names(&run)[0], "work", "{sampler} {how}");
            assert_at(hottest_loop(run.function("work")), "names/moved.c", "work");
        }
        let (run, _) = bench.profile(&format!("{sampler} ./app jit ./plugin.so"));
        assert!(names(&run)[0] == "[anonymous code]" && !names(&run).contains(&"work"), "{:?}", names(&run));
    }
    let (run, done) = bench.profile("--count ./app anonymous");
    let results: Vec<&str> = done.stdout.lines().collect();
    assert!(results.len() == 2 && results[0] == results[1], "{results:?}");
    assert!(hottest_loop(run.function("work"))["iterations"].as_f64().unwrap() >= 1e6);
}

#[test]
fn advice_on_vector_maths_follows_the_libmvec_of_the_run() {
    let bench = Bench::new();
    let build = "cc -g -O2 -fno-builtin $PROGRAMS/names/maths.c";
    bench.shell(&format!("{build} -DLIBRARY -shared -fPIC -o libm.so.0; {build} ./libm.so.0 -o app"));
    let advice = || bench.profile("--rate 4000 ./app").0.change("call-in-loop", "squash").to_owned();
    assert!(advice().contains("no vector version"), "{}", advice());
    bench.shell(&format!("{build} -DVECTORS -shared -fPIC -o libmvec.so.1"));
    assert!(advice().contains("-ffast-math, which lets"), "{}", advice());
}

/// A debuginfod server on the loopback interface, which gives one answer to everything.
struct Server {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// For `None` it never answers.
    fn answering(answer: Option<(u16, Vec<u8>)>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            let mut open = Vec::new();
            for mut stream in listener.incoming().flatten() {
                let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                requests.lock().unwrap().extend(Vec::from_iter(head).into_iter().take(1));
                if let Some((status, body)) = &answer {
                    let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {}\r\n\r\n", body.len());
                    let _ = stream.write_all(&[head.as_bytes(), body].concat());
                }
                open.push(stream);
            }
        });
        server
    }

    fn asked(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

#[test]
fn debuginfod_is_asked_once_and_believed_only_for_this_build() {
    let bench = Bench::new();
    bench.shell(&format!("{BUILD} -O1; mv app other; {BUILD}; cp app full; strip app"));
    let serving = |name| Server::answering(Some((200, std::fs::read(bench.path(name)).unwrap())));
    let ask = |cache: &str, servers: &[&Server], more: &str| {
        let urls = Vec::from_iter(servers.iter().map(|server| &*server.url)).join(" ");
        listed(
            &bench,
            &format!("{more} no_proxy='*' NO_PROXY='*' DEBUGINFOD_CACHE_PATH={cache} DEBUGINFOD_URLS='{urls}'"),
        )
    };
    let has_work = |run: Run| names(&run).contains(&"work");
    let (right, wrong, empty) = (serving("full"), serving("other"), Server::answering(Some((404, Vec::new()))));

    assert!(ask("a", &[&wrong], "").warns("not this build's"));
    assert_eq!(bench.shell("find a -type f").stdout, "");
    assert!(has_work(ask("a", &[&empty, &wrong, &right], "")) && has_work(ask("a", &[&right], "")));
    let id = bench.shell("cmp a/*/debuginfo full; ls a").stdout;
    assert_eq!(*right.requests.lock().unwrap(), [format!("GET /buildid/{}/debuginfo HTTP/1.1", id.trim())]);

    assert!(!has_work(ask("b", &[&empty], "")) && !has_work(ask("b", &[&right], "")));
    assert_eq!((empty.asked(), right.asked()), (2, 1));
    bench.shell("echo 0 >b/cache_miss_s");
    assert!(has_work(ask("b", &[&right], "")));

    let silent = Server::answering(None);
    assert!(ask("c", &[&silent], "DEBUGINFOD_TIMEOUT=1").warns("did not answer: "));
    assert!(ask("c", &[&silent], "").warns("a short while ago"));

    bench.shell("mkdir -p home/.cache; mv a home/.cache/debuginfod_client; mv b home/.debuginfod_client_cache");
    for variables in ["HOME=$PWD/home", "HOME=$PWD XDG_CACHE_HOME=$PWD/home/.cache"] {
        assert!(has_work(listed(&bench, variables)), "{variables}");
    }
    bench.shell("cp full app");
    assert!(has_work(ask("d", &[&right], "")) && right.asked() == 2);
}
