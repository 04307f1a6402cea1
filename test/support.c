/* support.c: seeds, temporary files and public data for the tests. */
#include "support.h"

#include <ftw.h>
#include <unistd.h>

static uint64_t setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : 1;
}

test_random test_random_start(void) {
    uint64_t seed = setting("ARRAYDB_TEST_SEED");
    print_message("seed %" PRIu64 "\n", seed);
    return (test_random){seed};
}

/* SplitMix64. */
uint64_t test_random_bits(test_random *random) {
    random->state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t bits = random->state;
    bits = (bits ^ (bits >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ (bits >> 27)) * UINT64_C(0x94d049bb133111eb);
    return bits ^ (bits >> 31);
}

int64_t test_random_between(test_random *random, int64_t lo, int64_t hi) {
    uint64_t choices = (uint64_t)hi - (uint64_t)lo + 1;
    uint64_t bits = test_random_bits(random);
    return (int64_t)((uint64_t)lo + (choices ? bits % choices : bits));
}

double test_random_unit(test_random *random) {
    return (double)(test_random_bits(random) >> 11) * 0x1p-53;
}

int test_rounds(int usual) {
    return usual * (int)setting("ARRAYDB_TEST_SCALE");
}

typedef struct kept_path {
    struct kept_path *next;
    char text[];
} kept_path;

static kept_path *kept_paths;
static char *temporary_folder;
static pid_t folder_owner;

static char *join_path(const char *folder, const char *name) {
    size_t size = strlen(folder) + strlen(name) + 2;
    kept_path *path = malloc(sizeof *path + size);
    if (!path) abort();
    snprintf(path->text, size, "%s/%s", folder, name);
    path->next = kept_paths;
    kept_paths = path;
    return path->text;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void remove_folder(void) {
    if (getpid() == folder_owner) nftw(temporary_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *test_path(const char *name) {
    if (!temporary_folder) {
        const char *parent = getenv("TMPDIR");
        temporary_folder = join_path(parent ? parent : "/tmp", "arraydb-test-XXXXXX");
#ifdef _WIN32
        assert_int_equal(mkdir(mktemp(temporary_folder)), 0);
#else
        assert_non_null(mkdtemp(temporary_folder));
#endif
        folder_owner = getpid();
        atexit(remove_folder);
    }
    const char *path = join_path(temporary_folder, name);
    remove(path);
    return path;
}

const char *test_data_path(const char *name) {
    const char *folder = getenv("ARRAYDB_TEST_DATA");
    if (folder && access(folder, R_OK) == 0) return join_path(folder, name);
    skip();
    return NULL;
}
