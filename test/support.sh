# support.sh: what every test script starts with. The script's argument is the build folder.
#
# A test is a function. It runs in an empty folder of its own and stops at its first failure.
root=$(cd "$(dirname "$0")/.." && pwd)
build=$(cd "$1" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Runs each function whose name starts with test_, and reports as cmocka does.
run_tests() {
    for test in $(sed -n 's/^\(test_[a-z0-9_]*\)() {$/\1/p' "$0"); do
        echo "[ RUN      ] $test"
        mkdir "$scratch/$test"
        (set -e; cd "$scratch/$test"; "$test")
        case $? in
        0) echo "[       OK ] $test" ;;
        77) echo "[  SKIPPED ] $test" ;;
        *) echo "[  FAILED  ] $test" ;;
        esac
    done
}

skip() {
    exit 77
}

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

# prints EXPECTED COMMAND...: it succeeds, with just that on standard output.
prints() {
    expected=$1
    shift
    actual=$("$@") || fail "failed: $*"
    [ "$actual" = "$expected" ] || fail "$*" "printed:" "$actual" "instead of:" "$expected"
}

# refuses PART COMMAND...: it exits with 1, and has PART on standard error.
# Its two streams are left in the files `output` and `errors`.
refuses() {
    part=$1
    shift
    status=0
    "$@" >output 2>errors || status=$?
    [ "$status" = 1 ] || fail "$*" "gave the status $status" "$(cat errors)"
    holds errors "$part"
}

# holds FILE PART
holds() {
    grep -qF -e "$2" "$1" || fail "$1 lacks: $2" "$(cat "$1")"
}

# A program that was built without the sanitizers, but may load a library that has them.
host() {
    LD_PRELOAD=${ARRAYDB_TEST_PRELOAD:-} ASAN_OPTIONS=detect_leaks=0 "$@"
}
