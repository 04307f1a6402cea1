/* test_prompt.c: the shell on a pseudo-terminal. */
#include "support.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROMPT "arraydb> "
#define PATIENCE_MILLISECONDS 30000

typedef struct terminal {
    int descriptor;
    pid_t shell;
    char seen[1 << 16]; /* since the last thing typed */
    size_t size;
} terminal;

static void expect(terminal *t, const char *text) {
    while (!strstr(t->seen, text)) {
        struct pollfd ready = {.fd = t->descriptor, .events = POLLIN};
        if (t->size > sizeof t->seen / 2) t->size = 0;
        ssize_t size = poll(&ready, 1, PATIENCE_MILLISECONDS) == 1
                           ? read(t->descriptor, t->seen + t->size, sizeof t->seen / 2 - 1)
                           : 0;
        if (size <= 0) fail_msg("no \"%s\" after \"%s\"", text, t->seen);
        t->size += (size_t)size;
        t->seen[t->size] = '\0';
    }
}

/* Types the keys, and waits until the terminal shows `awaited`. */
static void type(terminal *t, const char *keys, const char *awaited) {
    t->size = 0;
    t->seen[0] = '\0';
    assert_int_equal(write(t->descriptor, keys, strlen(keys)), strlen(keys));
    expect(t, awaited);
}

static int start_shell(void **state) {
    terminal *t = calloc(1, sizeof *t);
    *state = t;
    if (!t) return -1;
    const char *path = test_path("prompt.adb");
    t->descriptor = posix_openpt(O_RDWR | O_NOCTTY);
    if (t->descriptor < 0 || grantpt(t->descriptor) || unlockpt(t->descriptor)) return -1;
    t->shell = fork();
    if (t->shell == 0) {
        setsid(); /* the terminal that it opens next becomes its own, and sends it Ctrl-C */
        int own = open(ptsname(t->descriptor), O_RDWR);
        for (int stream = 0; stream <= STDERR_FILENO; stream++) {
            dup2(own, stream);
        }
        close(t->descriptor);
        execl(TEST_BUILD_FOLDER "/arraydb", "arraydb", path, (char *)NULL);
        _exit(127);
    }
    if (t->shell < 0) return -1;
    expect(t, PROMPT);
    return 0;
}

static int stop_shell(void **state) {
    terminal *t = *state;
    if (t->shell > 0) {
        kill(t->shell, SIGKILL);
        waitpid(t->shell, NULL, 0);
    }
    close(t->descriptor);
    free(t);
    return 0;
}

static void expect_clean_exit(terminal *t) {
    int status = -1;
    assert_int_equal(waitpid(t->shell, &status, 0), t->shell);
    t->shell = 0;
    assert_int_equal(status, 0);
}

static void test_statement_over_lines_gives_a_box(void **state) {
    terminal *t = *state;
    type(t, "select 40 +\n", "...> ");
    type(t, "2 as n;\n", PROMPT);
    assert_contains(t->seen, "│ n  │\r\n├────┤\r\n│ 42 │");
    type(t, "\004", "\n");
    expect_clean_exit(t);
}

static void test_errors_keep_the_shell(void **state) {
    terminal *t = *state;
    type(t, "select 1 + ;\n", PROMPT);
    assert_contains(t->seen, "Error: ");
    assert_contains(t->seen, "  select 1 + ;\r\n             ^");
    type(t, ".nothing\n", PROMPT);
    type(t, ".quit\n", "\n");
    expect_clean_exit(t);
}

static void test_ctrl_c_drops_a_half_typed_statement(void **state) {
    terminal *t = *state;
    type(t, "select 1 +\n", "...> ");
    type(t, "\003", PROMPT);
    type(t, "select 6 * 7;\n", PROMPT);
    assert_contains(t->seen, " 42 │");
}

static void test_ctrl_c_stops_a_query(void **state) {
    terminal *t = *state;
    type(t, "create array a as marray x in [0:99999999999] values sin(x) > 0;\n", "%");
    type(t, "\003", PROMPT);
    assert_contains(t->seen, "interrupted");
    type(t, "select a;\n", PROMPT);
    assert_contains(t->seen, "no such array");
}

int main(void) {
#define ON_A_TERMINAL(test) cmocka_unit_test_setup_teardown(test, start_shell, stop_shell)
    const struct CMUnitTest tests[] = {
        ON_A_TERMINAL(test_statement_over_lines_gives_a_box),
        ON_A_TERMINAL(test_errors_keep_the_shell),
        ON_A_TERMINAL(test_ctrl_c_drops_a_half_typed_statement),
        ON_A_TERMINAL(test_ctrl_c_stops_a_query),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
