# shellcheck shell=bash disable=SC2154
# What the builds of a search do in place of with-best's `compile` and `run_link`. They add debug information, keep the
# vectoriser's remarks and log each call. What an earlier build has compiled with the same flags is taken from the cache.

prepare() {
    real=$(readlink -f "$(command -v "$compiler")")
    case "${compiler##*/} ${real##*/}" in
        *[cf]lang*) family=clang flags+=(-g -Rpass-analysis=loop-vectorize -Rpass-missed=loop-vectorize) ;;
        *gcc* | *g++* | *gfortran*)
            family=gcc flags+=(-g -fopt-info-vec-missed) version=$("$compiler" -dumpversion)
            ((${version%%[!0-9]*} < 9)) || flags[-1]+=-internals ;;
        *) family=other flags+=(-g) ;;
    esac
    key=$({ printf '%s\0' "$PWD" "$real" "${words[@]}" "${flags[@]}" "$@"; (($# == 0)) || with_headers "$1"; } | md5sum)
    key=${key%% *}
}

with_headers() {
    cat -- "$1"
    [[ $1 == *.[fF]* ]] || SOURCE_DATE_EPOCH=0 "$compiler" "${options[@]}" "${flags[@]}" -E "$1" 2>/dev/null
}

quietly() { "$compiler" "$@" 2>"$here/made/$key.txt" || { cat "$here/made/$key.txt" >&2; return 1; }; }

compile() {
    local source=$1 given=() word
    for word in "${options[@]}"; do [[ $word != -[Ofm]* ]] || given+=("$word"); done
#@copies
    prepare "$source"
    printf '%s\t%s\t%s\t%s\t%s\t%s\n' "$key" "$family" "$real" "$name" "$(readlink -f "$1")" "${given[*]}" >>"$here/made/log"
    if [[ ! -e $here/cache/$key.o ]]; then
        quietly "${options[@]}" "${flags[@]}" -c "$source" -o "$2" && cp -- "$2" "$here/made/$key.o"
        return
    fi
    # Module files and lists of headers are not in the cache.
    if [[ $source == *.[fF]* || " ${options[*]}" == *' -M'* ]]; then
        "$compiler" "${options[@]}" "${flags[@]}" -fsyntax-only -c "$source" -o "$2" 2>/dev/null
    fi
    cp -- "$here/cache/$key.o" "$2"
}

run_link() {
    prepare
    echo "$key" >>"$here/made/log"
    quietly "${words[@]}" "${flags[@]}"
}
