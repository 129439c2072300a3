//! Where the programs stand in a launcher's command line, so that a wrapper can go before each.

use std::ffi::OsString;
use std::path::Path;

use crate::process::Program;

const MPIRUN: &str = "mpirun mpiexec orterun prterun oshrun";

/// Commands that run the rest of their words, and so may stand before a launcher.
const PREFIXES: &str = "env time timeout nice nohup stdbuf taskset numactl setarch setpriv chrt ionice";

/// A launcher's options, by the number of words that follow each.
struct Options {
    flags: &'static str,
    one_value: &'static str,
    two_values: &'static str,
    /// With these, the launcher finds its programs elsewhere than in the command line.
    hiding: &'static str,
}

/// Open MPI's, and those of Hydra, which starts MPICH and its descendants. Both take one dash or two.
const OF_MPIRUN: Options = Options {
    flags: "allow-run-as-root oversubscribe nooversubscribe use-hwthread-cpus report-bindings display-map \
        display-allocation tag-output timestamp-output merge-stderr-to-stdout bind-to-core bind-to-socket bycore \
        bynode byslot pernode nolocal noprefix novm q quiet v verbose d debug-daemons leave-session-attached \
        enable-recovery continuous xml l prepend-rank genvall genvnone envall envnone print-all-exitcodes \
        print-rank-map disable-auto-cleanup enable-x disable-x",
    one_value: "n np c N H host hosts hostfile machinefile default-hostfile f rf rankfile x wd wdir prefix map-by \
        rank-by bind-to membind cpu-list cpu-set cpus-per-proc cpus-per-rank npernode npersocket ppr ppn perhost am \
        tune timeout stdin output output-filename display launch-agent launcher launcher-exec bootstrap \
        bootstrap-exec rmk iface localhost genvlist envlist outfile-pattern errfile-pattern prepend-pattern usize",
    two_values: "mca gmca omca pmixmca prtemca genv env",
    hiding: "app configfile s preload-binary path",
};

const OF_SRUN: Options = Options {
    flags: "exclusive exact overlap overcommit oversubscribe label unbuffered verbose quiet pty preserve-env \
        kill-on-bad-exit no-kill immediate contiguous spread-job disable-status quit-on-interrupt use-min-nodes \
        propagate nice x11 E H I k K l O Q s u v X Z",
    one_value: "ntasks nodes cpus-per-task ntasks-per-node ntasks-per-socket ntasks-per-core threads-per-core \
        partition account qos time job-name mpi cpu-bind mem-bind gpu-bind distribution hint nodelist exclude \
        constraint reservation mem mem-per-cpu gres gpus gpus-per-task gpus-per-node export chdir input output error \
        jobid prolog epilog task-prolog task-epilog comment A b B c C d D e G i J L m M n N o p q r S t T w W x",
    two_values: "",
    hiding: "multi-prog bcast container container-image",
};

/// With these, a program's relative path does not start at our folder.
const MOVING: &str = "wd wdir chdir D";

fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// A command that starts ranks.
pub struct Launch<'a> {
    program: &'a Program,
    words: Vec<String>,
    /// The launcher's place in `words`.
    at: usize,
    is_srun: bool,
}

/// One of the programs of a launch.
pub struct Part {
    /// Its place among the words of the command.
    at: usize,
    /// Whether it starts in the launcher's folder.
    stays: bool,
}

impl<'a> Launch<'a> {
    pub fn of(program: &'a Program) -> Option<Self> {
        let words = program.words();
        let searched = if lists(PREFIXES, &program.name()) { words.len() } else { 1 };
        let (at, is_srun) = words[..searched].iter().enumerate().find_map(|(at, word)| {
            // Debian has `mpirun.mpich` and `mpiexec.openmpi`. A script such as `mpirun.sh` has options of its own.
            let name = Path::new(word).file_name()?.to_str()?;
            let (stem, variant) = name.split_once('.').unwrap_or((name, ""));
            let is_mpirun = lists(MPIRUN, stem) && !lists("sh bash py pl", variant);
            (is_mpirun || name == "srun").then_some((at, !is_mpirun))
        })?;
        Some(Self { program, words, at, is_srun })
    }

    pub fn launcher(&self) -> &str {
        &self.words[self.at]
    }

    /// Whether even the ranks on this node are a daemon's children, not the launcher's.
    pub fn is_detached(&self) -> bool {
        self.is_srun
    }

    /// The programs, which `:` separates, or why they cannot be told from the options.
    pub fn parts(&self) -> Result<Vec<Part>, String> {
        let (mut start, mut stays, mut parts) = (self.at + 1, true, Vec::new());
        for words in self.words[start..].split(|word| word == ":") {
            parts.push(Part { at: start + self.find_program(words, &mut stays)?, stays });
            start += words.len() + 1;
        }
        Ok(parts)
    }

    pub fn program_of(&self, part: &Part) -> Program {
        self.beside(&self.words[part.at])
    }

    /// The programs that must be files here, if they are to run at all.
    pub fn local_programs(&self, parts: &[Part]) -> Vec<Program> {
        let words = parts.iter().filter(|part| part.stays).map(|part| &self.words[part.at]);
        words.filter(|word| word.contains('/') && !word.starts_with('/')).map(|word| self.beside(word)).collect()
    }

    pub fn with_wrapper(&self, parts: &[Part], wrapper: &[OsString]) -> Program {
        let mut program = self.program.clone();
        for part in parts.iter().rev() {
            program.arguments.splice(part.at - 1..part.at - 1, wrapper.iter().cloned());
        }
        program
    }

    fn find_program(&self, words: &[String], stays: &mut bool) -> Result<usize, String> {
        let options = if self.is_srun { &OF_SRUN } else { &OF_MPIRUN };
        let (mut at, mut unknown) = (0, None);
        while let Some(word) = words.get(at) {
            at += 1;
            if word == "--" && at < words.len() {
                return Ok(at);
            } else if !word.starts_with('-') {
                // After an unknown option, a word may be its value. Only a program is executable.
                match unknown {
                    None => return Ok(at - 1),
                    Some(_) if !self.is_executable(word) => continue,
                    Some(_) if !words[at..].iter().any(|later| self.is_executable(later)) => return Ok(at - 1),
                    Some(_) => break,
                }
            }
            let (name, is_attached) = self.option(word);
            *stays &= !lists(MOVING, name);
            if lists(options.hiding, name) {
                return Err(format!("with {word}, its programs are not those of its command line"));
            } else if is_attached || lists(options.flags, name) {
                unknown = None;
            } else if lists(options.one_value, name) || lists(options.two_values, name) {
                // Hydra takes `-genv NAME=VALUE` too.
                let is_joined = words.get(at).is_some_and(|value| value.contains('='));
                at += 1 + usize::from(lists(options.two_values, name) && !is_joined);
                unknown = None;
            } else {
                unknown = Some(word);
            }
        }
        Err(match unknown {
            Some(option) => format!("its option {option} is not known, so it is not clear which word is the program"),
            None => "its command line names no program".to_owned(),
        })
    }

    /// An option's name, and whether its value is in the same word, as in `--ntasks=4` and srun's `-ln4`.
    fn option<'word>(&self, word: &'word str) -> (&'word str, bool) {
        let name = word.trim_start_matches('-');
        if self.is_srun && !word.starts_with("--") && name.is_ascii() && !name.is_empty() {
            let is_valued = |at: &usize| lists(OF_SRUN.one_value, &name[*at..=*at]);
            let at = (0..name.len()).find(is_valued).unwrap_or(0);
            return (&name[at..=at], at + 1 < name.len());
        }
        name.split_once('=').map_or((name, false), |(name, _)| (name, true))
    }

    fn is_executable(&self, word: &str) -> bool {
        [word.to_owned(), format!("./{word}")].iter().any(|path| self.beside(path).check().is_ok())
    }

    /// A program with the launcher's folder and environment.
    fn beside(&self, path: &str) -> Program {
        Program { path: path.into(), arguments: Vec::new(), ..self.program.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wrapped(line: &str) -> Option<Result<String, String>> {
        let program = Program::of(&Vec::from_iter(line.split(' ')));
        let launch = Launch::of(&program)?;
        Some(launch.parts().map(|parts| launch.with_wrapper(&parts, &["@".into()]).words().join(" ")))
    }

    #[test]
    fn the_wrapper_goes_before_each_program() {
        for expected in [
            "mpirun -n 4 @ ./app -n 5",
            "/opt/bin/mpiexec.hydra -genv A 1 -genv B=2 -l -ppn 2 @ app",
            "mpirun --mca plm_rsh_agent sh -x A=1 --map-by=core -np 1 @ ./a 1 : -wdir /tmp -np 2 @ ./b -x",
            "env A=1 timeout 9 mpirun --oversubscribe -- @ ./app",
            "srun -N2 -ln 4 -J sh --cpu-bind=cores --exclusive -K1 @ ./app",
            "srun -n 1 @ ./a : --ntasks 2 @ ./b",
            "mpirun --new-flag -n 2 @ ./app",
            "mpirun --new-option 3 4 @ sh input",
            "mpirun --new-flag @ sh input",
        ] {
            assert_eq!(wrapped(&expected.replace("@ ", "")), Some(Ok(expected.to_owned())));
        }
    }

    #[test]
    fn a_line_that_can_be_read_in_two_ways_is_left_alone() {
        for (line, reason) in [
            ("mpirun --new-agent sh cat", "--new-agent is not known"),
            ("mpirun --app file", "with --app"),
            ("srun --multi-prog file", "with --multi-prog"),
            ("mpirun -n 2 ./a : -n", "names no program"),
        ] {
            assert!(wrapped(line).unwrap().unwrap_err().contains(reason), "{line}");
        }
    }

    #[test]
    fn a_launchers_name_as_an_argument_or_a_script_is_no_launch() {
        assert_eq!(wrapped("grep mpirun file"), None);
        assert_eq!(wrapped("./mpirun.sh 4 ./app"), None);
    }
}
