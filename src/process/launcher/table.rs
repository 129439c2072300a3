//! The launchers and their options. To add a launcher, add a row.

/// How a launcher's ranks come to run.
#[derive(Clone, Copy, PartialEq)]
pub enum Start {
    /// Those on its own node are its descendants.
    Children,
    /// A daemon starts them, even on its own node.
    Daemon,
    /// It only queues a job.
    Queue,
}

/// Each list holds words. Options are listed without their dashes.
pub struct Launcher {
    /// `mpirun.*` stands for `mpirun.mpich` and the like. Several launchers may have one name.
    pub names: &'static str,
    /// The other processes that it runs beside its ranks. A `*` at the end stands for any rest.
    pub helpers: &'static str,
    /// The word that must follow the name.
    pub subcommand: Option<&'static str>,
    pub start: Start,
    /// Whether one dash begins a group of letters, as in `-ln4`. If not, a long option may have one dash too.
    pub groups_letters: bool,
    /// Whether `:` separates several programs.
    pub has_colons: bool,
    /// Options with no value, or with one only in the same word.
    pub flags: &'static str,
    pub one_value: &'static str,
    pub two_values: &'static str,
    /// Options whose one value is the number of ranks.
    pub ranks: &'static str,
    /// Of the options above, those with which the user places ranks.
    pub placing: &'static str,
    /// Those that only say how many ranks a node gets, or their order, and leave the launcher its default binding.
    pub spreading: &'static str,
    /// Those with which a program's relative path does not start at the launcher's folder.
    pub moving: &'static str,
    /// Those with which a wrapper cannot stand before the program: the launcher reads its programs from a file, looks
    /// for them elsewhere, copies them, or does not wait for them.
    pub hiding: &'static str,
    /// Those with which the launcher itself writes files.
    pub writing: &'static str,
}

const PLAIN: Launcher = Launcher {
    names: "",
    helpers: "",
    subcommand: None,
    start: Start::Daemon,
    groups_letters: false,
    has_colons: false,
    flags: "",
    one_value: "",
    two_values: "",
    ranks: "",
    placing: "",
    spreading: "",
    moving: "",
    hiding: "",
    writing: "",
};

pub static LAUNCHERS: [Launcher; 9] = [
    // Open MPI 4 and 5.
    Launcher {
        names: "mpirun mpirun.* mpiexec mpiexec.* orterun prterun oshrun shmemrun",
        helpers: "orted prte prted",
        start: Start::Children,
        has_colons: true,
        flags: "allow-run-as-root oversubscribe nooversubscribe use-hwthread-cpus report-bindings display-map \
            display-devel-map display-allocation display-comm display-comm-finalize tag-output timestamp-output \
            merge-stderr-to-stdout bind-to-core bind-to-socket bycore bynode byslot pernode nolocal noprefix novm q \
            quiet v verbose d debug-devel debug-daemons debug-daemons-file leave-session-attached enable-recovery \
            disable-recovery continuous xml get-stack-traces report-state-on-timeout report-child-jobs-separately \
            show-progress index-argv-by-rank fwd-mpirun-port set-cwd-to-session-dir s preload-binary",
        one_value: "N H host hostfile machinefile default-hostfile rf rankfile x wd wdir prefix map-by rank-by bind-to \
            cpu-list cpu-set cpus-per-proc cpus-per-rank npernode npersocket ppr am amca tune timeout spawn-timeout \
            stdin output output-filename output-directory xml-file display launch-agent report-pid report-uri \
            ompi-server personality tmpdir forward-signals max-vm-size max-restarts preload-files pset with-ft \
            runtime-options initial-errhandler memory-alloc-kinds stream-buffering xterm app path",
        two_values: "mca gmca omca gomca pmixmca prtemca",
        ranks: "n np c",
        placing: "rf rankfile map-by bind-to bind-to-core bind-to-socket bycore cpu-list cpu-set cpus-per-proc \
            cpus-per-rank npersocket ppr am amca tune app",
        spreading: "N npernode pernode bynode byslot rank-by use-hwthread-cpus",
        moving: "wd wdir set-cwd-to-session-dir",
        hiding: "app path s preload-binary",
        writing: "output output-filename output-directory xml-file report-pid report-uri",
        ..PLAIN
    },
    // Hydra, of MPICH, MVAPICH and Intel MPI.
    Launcher {
        names: "mpirun mpirun.* mpiexec mpiexec.*",
        helpers: "hydra_*",
        start: Start::Children,
        has_colons: true,
        flags: "l prepend-rank prepend-timestamp genvall genvnone envall envnone v verbose print-all-exitcodes \
            print-rank-map report-bindings enable-auto-cleanup disable-auto-cleanup enable-x disable-x \
            enable-hostname-propagation disable-hostname-propagation hybrid-hosts skip-launch-node pmi-port profile \
            nolocal silent-abort prot rr aps mps",
        one_value: "f hostfile machinefile machine host hosts hostlist hosts-group rankmap ppn perhost grr wdir gwdir \
            bind-to binding map-by membind cpu-bind topolib launcher launcher-exec bootstrap bootstrap-exec rmk demux \
            iface localhost nameserver order-nodes genvlist envlist outfile-pattern errfile-pattern prepend-pattern \
            output-from usize gpus-per-proc gpu-subdevs-per-proc memory-alloc-kinds s tune gtool gtoolfile configfile \
            path",
        two_values: "genv env",
        ranks: "n np",
        placing: "rankmap ppn perhost grr rr bind-to binding map-by cpu-bind",
        moving: "wdir gwdir",
        hiding: "configfile path",
        writing: "outfile-pattern errfile-pattern",
        ..PLAIN
    },
    // HPE Cray's PALS.
    Launcher {
        names: "mpirun mpiexec",
        has_colons: true,
        flags: "l label no-label envall envnone genvall genvnone transfer no-transfer exclusive shared line-buffer \
            no-line-buffer abort-on-failure no-abort-on-failure sstartup no-sstartup no-vni single-node-vni v verbose",
        one_value: "ppn d depth cpu-bind mem-bind gpu-bind host hosts hostlist f hostfile soft arch file wdir umask \
            envlist genvlist include-tasks exclude-tasks procinfo-file pmi rlimits configfile path",
        two_values: "env genv",
        ranks: "n np",
        placing: "ppn d depth cpu-bind",
        moving: "wdir",
        hiding: "configfile path transfer",
        ..PLAIN
    },
    // Slurm.
    Launcher {
        names: "srun",
        groups_letters: true,
        has_colons: true,
        flags: "exclusive exact overlap overcommit oversubscribe label unbuffered verbose quiet pty preserve-env \
            kill-on-bad-exit no-kill immediate contiguous spread-job disable-status quit-on-interrupt use-min-nodes \
            propagate nice x11 compress hold no-allocate reboot resv-ports send-libs multi-prog bcast \
            E H I k K l O Q s u v X Z",
        one_value: "nodes cpus-per-task ntasks-per-node tasks-per-node ntasks-per-socket ntasks-per-core \
            ntasks-per-gpu threads-per-core cores-per-socket sockets-per-node extra-node-info core-spec thread-spec \
            partition account qos time time-min begin deadline dependency job-name mpi cpu-bind cpu_bind cpu-freq \
            mem-bind gpu-bind gpu-freq accel-bind tres-bind tres-per-task distribution hint nodelist nodefile exclude \
            relative constraint prefer clusters cluster-constraint reservation licenses mem mem-per-cpu mem-per-gpu \
            mincpus tmp gres gres-flags gpus gpus-per-task gpus-per-node gpus-per-socket cpus-per-gpu network switches \
            export chdir input output error open-mode jobid het-group prolog epilog task-prolog task-epilog comment \
            acctg-freq profile priority signal wait threads wckey mail-type mail-user msg-timeout slurmd-debug bb bbf \
            bcast-exclude container container-id container-image container-name \
            A b B c C d D e F G i J L m M N o p q r S t T w W x",
        ranks: "n ntasks",
        placing: "c cpus-per-task cpus-per-gpu tres-per-task cpu-bind cpu_bind m distribution hint jobid",
        moving: "D chdir",
        hiding: "multi-prog bcast container container-id container-image container-name",
        writing: "o output e error",
        ..PLAIN
    },
    // Cray's ALPS, and PALS in its likeness.
    Launcher {
        names: "aprun",
        has_colons: true,
        flags: "b bypass-app-transfer B batch-args C reconnect q quiet silent ss strict-memory-containment T \
            sync-output z zone-sort abort-on-failure no-abort-on-failure sstartup no-sstartup",
        one_value: "a architecture cc cpu-binding cp cpu-binding-file d cpus-per-pe D debug e environment-override E \
            exclude-node-list exclude-node-list-file F access-mode j cpus-per-cu L node-list l node-list-file m \
            memory-per-pe mpmd-env N pes-per-node p protection-domain p-governor p-state r specialized-cpus R relaunch \
            S pes-per-numa-node sl sn t Z zone-sort-secs wdir procinfo-file pmi",
        ranks: "n pes",
        placing: "cc cpu-binding cp cpu-binding-file d cpus-per-pe N pes-per-node S pes-per-numa-node",
        moving: "wdir",
        ..PLAIN
    },
    // IBM's JSM. Its `-n` counts resource sets, each of which may have several ranks.
    Launcher {
        names: "jsrun",
        groups_letters: true,
        flags: "i immediate",
        one_value: "n nrs a tasks_per_rs c cpu_per_rs g gpu_per_rs r rs_per_host m memory_per_rs b bind d \
            launch_distribution l latency_priority E env h chdir e stdio_mode o stdio_stdout k stdio_stderr X \
            exit_on_error smpiargs progress erf_output erf_input f appfile",
        ranks: "p np",
        placing: "c cpu_per_rs b bind d launch_distribution",
        moving: "h chdir",
        hiding: "i immediate erf_input f appfile",
        writing: "e stdio_mode o stdio_stdout k stdio_stderr erf_output",
        ..PLAIN
    },
    // Flux.
    Launcher {
        names: "flux",
        helpers: "flux-*",
        subcommand: Some("run"),
        groups_letters: true,
        flags: "u unbuffered l label-io x exclusive v verbose quiet",
        one_value: "N nodes c cores-per-task g gpus-per-task cores tasks-per-node tasks-per-core gpus-per-node B bank \
            q queue t time-limit urgency job-name o setopt S setattr add-file dependency requires begin-time env \
            env-remove env-file rlimit input output error cwd flags signal taskmap wait-event",
        ranks: "n ntasks",
        placing: "c cores-per-task taskmap",
        moving: "cwd",
        hiding: "add-file",
        writing: "output error",
        ..PLAIN
    },
    // TACC's script around the site's launchers.
    Launcher { names: "ibrun", start: Start::Children, one_value: "o", ranks: "n np", ..PLAIN },
    Launcher { names: "sbatch qsub bsub oarsub pjsub ccc_msub", start: Start::Queue, ..PLAIN },
];

pub fn lists(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

impl Launcher {
    /// How many words follow the option, if it is known.
    pub fn values_of(&self, option: &str) -> Option<usize> {
        let kinds = [(self.flags, 0), (self.one_value, 1), (self.ranks, 1), (self.two_values, 2)];
        kinds.into_iter().find(|(list, _)| lists(list, option)).map(|(_, values)| values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_option_has_one_number_of_values() {
        for launcher in &LAUNCHERS {
            let known = [launcher.flags, launcher.one_value, launcher.ranks, launcher.two_values].join(" ");
            let described =
                [&known, launcher.placing, launcher.spreading, launcher.moving, launcher.hiding, launcher.writing]
                    .join(" ");
            for option in described.split_whitespace() {
                let times = known.split_whitespace().filter(|listed| *listed == option).count();
                assert_eq!(times, 1, "{option} of {}", launcher.names);
            }
        }
    }
}
