use super::*;

fn command(line: &str) -> Program {
    Program::of(&Vec::from_iter(line.split(' ')))
}

fn wrapped(line: &str) -> Option<Result<String, String>> {
    let program = command(line);
    let launch = Launch::of(&program)?;
    Some(launch.parts().map(|parts| launch.with_wrapper(&parts, &["@".into()]).words().join(" ")))
}

#[test]
fn the_wrapper_goes_before_each_program_and_the_ranks_are_counted() {
    for (expected, ranks) in [
        ("mpirun -n 4 @ ./app -n 5", Some(4)),
        ("mpirun @ ./app -n 5", None),
        ("mpirun -c 3 -d @ ./app", Some(3)),
        ("mpirun -d @ sh input", None),
        ("mpirun --hostfile ./hosts --np=2 @ app", Some(2)),
        ("mpirun --mca plm_rsh_agent sh -x A=1 --map-by=core -np 1 @ ./a 1 : -wdir /tmp -np 2 @ ./b -x", Some(3)),
        ("mpirun -n 1 @ ./a : @ ./b", None),
        ("env A=1 timeout 9 mpirun --oversubscribe -- @ ./app", None),
        ("/opt/bin/mpiexec.hydra -genv A 1 -genv B=2 -l -ppn 2 @ app", None),
        ("mpirun -s all -n 2 @ sh", Some(2)),
        ("mpiexec -d 16 @ app", None),
        ("mpiexec -n 8 --ppn 4 -d 16 --cpu-bind depth --env A=1 @ ./app -d 2", Some(8)),
        ("mpiexec -n8 -d16 @ app", Some(8)),
        ("srun -c 8 -n 2 @ ./app", Some(2)),
        ("srun -c 8 @ ./app -n 2", None),
        ("srun -N2 -ln 4 -J sh --cpu-bind=cores --exclusive -K1 @ ./app", Some(4)),
        ("srun -n2 -c8 -ln4 -pdebug @ app", Some(4)),
        ("srun -n 1 @ ./a : --ntasks=2 @ ./b", Some(3)),
        ("aprun -n 64 -N32 -cc depth -ss -d 2 @ app", Some(64)),
        ("jsrun -n 6 -a2 -c 7 -bpacked:7 --smpiargs -gpu @ app", None),
        ("jsrun -n 6 -p 12 @ app", Some(12)),
        ("flux run -N2 -xn 8 -o cpu-affinity=per-task @ app : b", Some(8)),
        ("ibrun -n 4 -o 0 @ app", Some(4)),
        ("mpirun --new-flag -n 2 @ ./app", Some(2)),
        ("mpirun --new-option 3 4 @ sh input", None),
        ("mpirun --new-option value -n 2 @ sh input", Some(2)),
        ("mpirun --new-flag @ sh input -n 2", None),
        ("srun --new-option=sh -n 2 @ app", Some(2)),
    ] {
        let line = expected.replace("@ ", "");
        assert_eq!(wrapped(&line), Some(Ok(expected.to_owned())));
        assert_eq!(Launch::of(&command(&line)).unwrap().ranks(), ranks, "{line}");
    }
}

#[test]
fn a_line_that_can_be_read_in_two_ways_is_left_alone() {
    for (line, reason) in [
        ("mpirun --new-agent sh cat", "--new-agent is not known"),
        ("srun --new-prolog sh /on/other/nodes/app", "--new-prolog is not known"),
        ("srun --new-flag /on/other/nodes/app sh", "--new-flag is not known"),
        ("srun -D /tmp --new-flag app sh", "--new-flag is not known"),
        ("srun -Y sh cat", "-Y is not known"),
        ("mpirun --new-file list", "--new-file is not known"),
        ("mpiexec -d sh cat", "not clear which word"),
        ("mpirun --app file", "with --app"),
        ("mpirun -n 2 -s ./app", "with -s"),
        ("mpiexec -configfile file", "with -configfile"),
        ("srun --multi-prog file", "with --multi-prog"),
        ("mpirun -n 2 ./a : -n", "names no program"),
    ] {
        let outcome = wrapped(line).unwrap();
        assert!(outcome.as_ref().is_err_and(|found| found.contains(reason)), "{line}: {outcome:?}");
    }
}

#[test]
fn a_launchers_name_as_an_argument_or_a_script_is_no_launch() {
    for line in ["grep mpirun file", "timeout 9 grep srun file", "./mpirun.sh 4 ./app", "flux jobs", "sbatch job"] {
        assert_eq!(wrapped(line), None, "{line}");
    }
}

#[test]
fn the_options_that_name_output_files_can_be_left_out() {
    for (line, expected) in [
        ("srun -o out -n 2 --error=err -eerr ./app -o out", "srun -n 2 ./app -o out"),
        ("mpirun --output-filename logs -n 2 ./app --output x", "mpirun -n 2 ./app --output x"),
    ] {
        let program = command(line);
        assert_eq!(Launch::of(&program).unwrap().without_output_files().words().join(" "), expected);
    }
}

#[test]
fn the_processes_of_every_launcher_are_known_by_name() {
    assert!("mpiexec.hydra srun aprun jsrun ibrun oshrun".split(' ').all(super::is_launch_command));
    assert!(
        "orted hydra_pmi_proxy flux-job"
            .split(' ')
            .all(|name| super::is_launcher(name) && !super::is_launch_command(name))
    );
    assert!(!["flux", "sbatch", "app", ""].into_iter().any(super::is_launcher));
}
