#!/usr/bin/env bash
# Runs a build, or the program, with what `loopscope tune` found to be fastest.
# Usage: with-best make -B, and then with-best ./program
#@variables

# The flags that go after the build's own, by a source's base name or for "the link".
choose_flags() {
    flags=()
#@flags
}

# redirect.so sends each start of a compiler back to this script.
if [[ $1 != --compiler ]]; then
    WITH_BEST=$(readlink -f "$0")
    library=${WITH_BEST%/*}/redirect.so
    # LD_PRELOAD cannot hold a space.
    [[ $library != *' '* ]] || export LD_LIBRARY_PATH=${library%/*}${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} library=redirect.so
    export WITH_BEST CCACHE_DISABLE=1 LD_PRELOAD=$library${LD_PRELOAD:+:$LD_PRELOAD}
    exec sh -c 'exec "$@"' with-best "$@"
fi
# shellcheck disable=SC2034
here=${0%/*} compiler=$2
unset WITH_BEST
shift 2

compile() { "$compiler" "${options[@]}" "${flags[@]}" -c "$1" -o "$2"; }
run_link() { "$compiler" "${words[@]}" "${flags[@]}"; }
#@trial

words=("$@") options=() sources=() output='' links=yes has_objects=''
for ((at = 0; at < $#; at++)); do
    case ${words[at]} in
        -E | -M | -MM | -S | -fsyntax-only) exec "$compiler" "$@" ;;
        -c) links='' ;;
        -o) output=${words[++at]} ;;
        -o*) output=${words[at]#-o} ;;
        -Xclang)
            # CMake's precompiled header does not fit other flags, and its text is included too.
            if [[ ${words[++at]} == -include-pch ]]; then ((at += 2)); else options+=(-Xclang "${words[at]}"); fi ;;
        -include | -MF | -MT | -MQ | -I | -D) options+=("${words[at]}" "${words[++at]}") ;;
        -L | -l | -Xlinker) ((++at)) ;;
        -l* | -L* | -Wl,*) ;;
        -*) options+=("${words[at]}") ;;
        *.[cC] | *.cc | *.cpp | *.cxx | *.c++ | *.[fF] | *.for | *.[fF]77 | *.[fF]9[05] | *.[fF]0[38]) sources+=("$at") ;;
        *.o | *.a | *.so | *.so.* | *.[sS]) has_objects=yes ;;
        @*) has_objects=yes options+=("${words[at]}") ;;
        *) options+=("${words[at]}") ;;
    esac
done
[[ ${sources[*]} && ($links || ! $has_objects || $output) || $links && $has_objects ]] || exec "$compiler" "$@"
[[ $output != /dev/* ]] || exec "$compiler" "$@"
#@compiler

# Each source is compiled apart, so that it can have its own flags.
[[ ! $links ]] || options+=(-Wno-unused-command-line-argument)
if [[ $links && $output && " ${options[*]} " =~ \ -MM?D\  ]]; then
    [[ " ${options[*]}" == *' -M'[TQ]* ]] || options+=(-MQ "$output")
    [[ " ${options[*]}" == *' -MF'* ]] || options+=(-MF "$output.d")
fi
temporary=()
trap '((${#temporary[@]} == 0)) || rm -f -- "${temporary[@]}"' EXIT
for at in "${sources[@]}"; do
    source=${words[at]} name=${words[at]##*/}
    object=${output:-${name%.*}.o}
    if [[ $links ]]; then
        object=${output:-a.out}-$at.o
        words[at]=$object temporary+=("$object")
    fi
    # CMake compiles Fortran from a preprocessed copy.
    name=${name%-pp.*}
    choose_flags "$name"
    compile "$source" "$object" || exit
done
[[ $links ]] || exit 0
choose_flags 'the link'
run_link
