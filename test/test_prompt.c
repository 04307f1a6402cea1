/* test_prompt.c: the shell on a pseudo-terminal of 80 columns.
 *
 * Each step waits for what the terminal must show, and the queries that are interrupted would run
 * for hours, so nothing depends on the speed of the machine. */
#include "support.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PROMPT "arraydb> "
#define NEXT_PROMPT "...> "
#define COLUMNS 80
#define UP "\033[A"
#define LEFT "\033[D"
#define CTRL_C "\003"
#define PATIENCE_MILLISECONDS 30000

typedef struct terminal {
    int descriptor;
    pid_t shell;
    const char *home;   /* and the working folder */
    char seen[1 << 16]; /* since the last thing typed */
    size_t size;
} terminal;

/* Takes out the sequences with which the editor moves the cursor along its line. */
static void forget_moves(terminal *t) {
    for (char *move = t->seen; (move = strstr(move, "\r\033["));) {
        char *end = move + 3 + strspn(move + 3, "0123456789");
        if (*end == 'G') {
            memmove(move, end + 1, strlen(end + 1) + 1);
            t->size -= (size_t)(end + 1 - move);
        } else {
            move++;
        }
    }
}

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
        forget_moves(t);
    }
}

/* Types the keys, and waits until the terminal shows `awaited`. */
static void type(terminal *t, const char *keys, const char *awaited) {
    t->size = 0;
    t->seen[0] = '\0';
    assert_int_equal(write(t->descriptor, keys, strlen(keys)), strlen(keys));
    expect(t, awaited);
}

/* Types a line, and asserts that its answer has `part`. */
static void ask(terminal *t, const char *line, const char *part) {
    type(t, line, PROMPT);
    assert_contains(t->seen, part);
}

static void launch(terminal *t) {
    t->descriptor = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(t->descriptor >= 0 && grantpt(t->descriptor) == 0 && unlockpt(t->descriptor) == 0);
    t->shell = fork();
    if (t->shell == 0) {
        setsid(); /* the terminal that it opens next becomes its own, and sends it Ctrl-C */
        int own = open(ptsname(t->descriptor), O_RDWR);
        ioctl(own, TIOCSWINSZ, &(struct winsize){.ws_row = 24, .ws_col = COLUMNS});
        for (int stream = 0; stream <= STDERR_FILENO; stream++) {
            dup2(own, stream);
        }
        close(t->descriptor);
        setenv("HOME", t->home, 1);
        setenv("TERM", "xterm", 1);
        setenv("LC_ALL", "C", 1);
        unsetenv("EDITRC");
        if (chdir(t->home) == 0) execl(TEST_BUILD_FOLDER "/arraydb", "arraydb", "db", (char *)NULL);
        _exit(127);
    }
    assert_true(t->shell > 0);
    type(t, "", PROMPT);
}

static int start_shell(void **state) {
    static int count;
    terminal *t = calloc(1, sizeof *t);
    *state = t;
    if (!t) return -1;
    char name[32];
    snprintf(name, sizeof name, "home%d", count++);
    t->home = test_path(name);
    if (mkdir(t->home, S_IRWXU) != 0) return -1;
    launch(t);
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

static const char *at_home(const terminal *t, const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s", t->home, name);
    return path;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* For text whose characters are each one column wide. */
static void assert_boxes_fit(const terminal *t) {
    const char *top = strstr(t->seen, "┌");
    assert_non_null(top);
    int width = 0;
    for (const char *p = top; *p; p++) {
        width = *p == '\r' || *p == '\n' ? 0 : width + ((*p & 0xc0) != 0x80);
        if (width > COLUMNS) fail_msg("too wide: %s", top);
    }
}

static void expect_clean_exit(terminal *t) {
    int status = -1;
    assert_int_equal(waitpid(t->shell, &status, 0), t->shell);
    t->shell = 0;
    assert_int_equal(status, 0);
}

static void test_statement_over_lines_gives_a_box(void **state) {
    terminal *t = *state;
    type(t, "select 40 +\n", NEXT_PROMPT);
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

static void test_editing(void **state) {
    terminal *t = *state;
    ask(t, "elect 4;\001s\005" LEFT "2 + 100\n", " 142 │");
    ask(t, "select 1 wrong\027+ 299;\n", " 300 │");
    ask(t, "select upper('größe日本\177\177\177x') as u;\n", "│ GRößX │");
    ask(t, "select\t5 *\t111;\n", " 555 │");
}

static void test_history_recalls_a_statement_whole(void **state) {
    terminal *t = *state;
    type(t, "select 1000 -- größe\n", NEXT_PROMPT);
    ask(t, "+ 1;\n", " 1001 │");
    ask(t, "select 2000 + 2;\n", " 2002 │");
    ask(t, UP UP LEFT "7\n", " 1017 │");
    type(t, "\0222000", "+ 2;");
    type(t, "\n", " 2002 │");
}

static void test_history_is_kept_for_its_owner_alone(void **state) {
    terminal *t = *state;
    int file = open(at_home(t, ".arraydb_history"), O_WRONLY | O_CREAT, 0666);
    assert_int_equal(fchmod(file, 0644), 0);
    close(file);
    type(t, "select 'é' || -- two lines\n", NEXT_PROMPT);
    ask(t, "'è';\n", "│ éè ");
    type(t, "\004", "\n");
    expect_clean_exit(t);
    struct stat status;
    assert_int_equal(stat(at_home(t, ".arraydb_history"), &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    close(t->descriptor);
    launch(t);
    ask(t, UP "\n", "│ éè ");
}

/* Types the keys and a tab, and then drops the line. */
static void completes(terminal *t, const char *keys, const char *awaited) {
    char line[256];
    snprintf(line, sizeof line, "%s\t", keys);
    type(t, line, awaited);
    type(t, CTRL_C, "^C\r\n" PROMPT);
}

static void test_completion_of_names(void **state) {
    terminal *t = *state;
    ask(t, "create array breeze (height(0:1)) of (eastward float32, upward float32);\n", "");
    ask(t, "create table stations (elevation, größe);\n", "");
    completes(t, "sele", "select");
    completes(t, "SELE", "SELECT");
    completes(t, "select avg_c", "avg_cells");
    completes(t, "select ST_MakeEnv", "ST_MakeEnvelope");
    completes(t, "select bre", "breeze");
    completes(t, "select breeze.ea", "breeze.eastward");
    completes(t, "select add_cells(breeze along h", "along height");
    completes(t, "select * from breeze_", "breeze_cells");
    completes(t, "select * from stat", "stations");
    completes(t, "select * from stations where grö", "größe");
    completes(t, ".export a.npy bre", "a.npy breeze");
    type(t, "select * from stations\n", NEXT_PROMPT);
    type(t, "where elev\t", "elevation");
    ask(t, " > 0;\n", "0 rows");
}

static void test_completion_of_commands_and_paths(void **state) {
    terminal *t = *state;
    ask(t, ".export \"sea level.npy\" <[0:1] 20, 22>\n", "");
    completes(t, ".imp", ".import");
    completes(t, ".import --ext", "--external");
    completes(t, ".plot a.png --hist", "--histogram");
    completes(t, ".mode mark", "markdown");
    completes(t, ".help reco", "recover");
    assert_int_equal(mkdir(at_home(t, "inbox"), S_IRWXU), 0);
    completes(t, ".read ~/inb", "~/inbox/");
    type(t, ".re\t", ".recover");
    assert_contains(t->seen, ".read");
    type(t, CTRL_C, "^C\r\n" PROMPT);
    type(t, ".import se\t", "level.npy\"");
    ask(t, "level\n", "");
    ask(t, "select add_cells(level);\n", " 42 │");
}

static void test_missing_semicolon(void **state) {
    terminal *t = *state;
    type(t, "create table t (a)\n", NEXT_PROMPT);
    type(t, "\n", "a statement ends with a semicolon");
    expect(t, NEXT_PROMPT);
    ask(t, ".tables\n", "had no semicolon");
    assert_contains(t->seen, "0 rows");
    type(t, "quit\n", "\n");
    expect_clean_exit(t);
}

static void test_ctrl_c_drops_a_half_typed_statement(void **state) {
    terminal *t = *state;
    type(t, "select 1 +\n", NEXT_PROMPT);
    type(t, CTRL_C, PROMPT);
    ask(t, "select 6 * 7;\n", " 42 │");
}

static void test_progress_and_ctrl_c(void **state) {
    terminal *t = *state;
    double start = seconds();
    type(t, "create array a as marray x in [0:999999999999] values sin(x) > 0;\n", "░");
    assert_true(seconds() - start > 0.3); /* load can only make it later */
    expect(t, "%, ");
    expect(t, " left");
    ask(t, CTRL_C, "interrupted");
    ask(t, "select a;\n", "no such array");
}

static void test_ctrl_c_stops_sql(void **state) {
#define ENDLESS "with recursive n(i) as (select 1 union all select i + 1 from n) "
    terminal *t = *state;
    type(t, ENDLESS "select max(i) from n;\n", " so far");
    ask(t, CTRL_C, "interrupted");
    ask(t, "create table t (i); begin; insert into t values (7);\n", "");
    type(t, ENDLESS "insert into t select i from n where i < 0;\n", " so far");
    ask(t, CTRL_C, "the whole transaction is rolled back");
    ask(t, "select count(*) + 100 from t;\n", " 100 │");
}

static void test_large_array_shows_only_its_corners(void **state) {
    terminal *t = *state;
    /* A row in between divides by 0, and all the cells would take days. */
    ask(t,
        "select marray y in [0:9999], x in [1:1000000000] values y + 100000 * x + div(0, y - 5) as "
        "a;\n",
        "10000 × 1000000000 cells of int64");
    assert_contains(t->seen, "│    [0]  100000  200000     99999999900000  100000000000000 │");
    assert_contains(t->seen, "│ [9999]  109999  209999     99999999909999  100000000009999 │");
    assert_boxes_fit(t);
    ask(t, "create array sea (time(0:*) coordinates time, x(0:199)) of float32;\n", "");
    ask(t, "alter array sea set units = 'K';\n", "");
    ask(t, "update sea set sea[time('2008-06-16')] assign marray x in [0:199] values 0.5f;\n", "");
    ask(t, "select sea;\n", "1 × 200 cells of float32, in K");
    assert_contains(t->seen, "time  0:0    2008-06-16 to 2008-06-16");
    assert_contains(t->seen, "0.5");
}

static void test_box_fits_the_terminal(void **state) {
    terminal *t = *state;
    ask(t, ".maxrows 4\n", "");
    ask(t, ENDLESS "select i, printf('%.200c', 'x') as x from n limit 1234;\n",
        "1,234 rows (4 shown)");
    const char *rows[] = {"│    1 │", "│    2 │", "│    ⋮ │", "│ 1233 │", "│ 1234 │", "x… │"};
    const char *rest = t->seen;
    for (size_t i = 0; i < BASE_COUNT(rows); i++) {
        assert_contains(rest, rows[i]);
        rest = strstr(rest, rows[i]);
    }
    assert_boxes_fit(t);
    ask(t, "select 1 / 3. a, 1 / 7. b, 1 / 9. c, 1 / 11. d, 1 / 13. e;\n", "5 columns (3 shown");
    assert_contains(t->seen,
                    "│ 0.3333333333333333 │ 0.14285714285714285 │ … │ 0.07692307692307693 │");
    assert_boxes_fit(t);
}

static void test_data_cannot_steer_the_terminal(void **state) {
    static const char *const modes[] = {"box", "csv", "json", "line", "list", "markdown"};
    terminal *t = *state;
    FILE *script = fopen(at_home(t, "odd.sql"), "w");
    assert_non_null(script);
    fputs("create table t (\"\033]0;name\"); insert into t values ('\033]0;title\xc2\x9b');",
          script);
    fclose(script);
    ask(t, ".read odd.sql\n", "");
    for (size_t i = 0; i < BASE_COUNT(modes); i++) {
        char line[64];
        snprintf(line, sizeof line, ".mode %s\n", modes[i]);
        ask(t, line, "");
        ask(t, "select * from t;\n", "0;title");
        assert_null(strstr(t->seen, "\033]"));
        assert_null(strstr(t->seen, "\xc2\x9b"));
    }
    ask(t, ".schema\n", "\\x1b]0;name");
    ask(t, "select array_value(char(96, 27, 93, 96));\n", "no such array: '\\x1b]'");
}

static void test_prompt_stays_when_the_output_goes_to_a_file(void **state) {
    terminal *t = *state;
    ask(t, ".output answer\n", "");
    ask(t, "select 6 * 7 as n;\n", "");
    assert_null(strstr(t->seen, "42"));
    ask(t, ".output\n", "");
    ask(t, ".param file 1 answer\n", "");
    ask(t, "select instr(cast($1 as text), '│ 42 │') > 0 as found;\n", "│     1 │");
}

int main(void) {
#define ON_A_TERMINAL(test) cmocka_unit_test_setup_teardown(test, start_shell, stop_shell)
    const struct CMUnitTest tests[] = {
        ON_A_TERMINAL(test_statement_over_lines_gives_a_box),
        ON_A_TERMINAL(test_errors_keep_the_shell),
        ON_A_TERMINAL(test_editing),
        ON_A_TERMINAL(test_history_recalls_a_statement_whole),
        ON_A_TERMINAL(test_history_is_kept_for_its_owner_alone),
        ON_A_TERMINAL(test_completion_of_names),
        ON_A_TERMINAL(test_completion_of_commands_and_paths),
        ON_A_TERMINAL(test_missing_semicolon),
        ON_A_TERMINAL(test_ctrl_c_drops_a_half_typed_statement),
        ON_A_TERMINAL(test_progress_and_ctrl_c),
        ON_A_TERMINAL(test_ctrl_c_stops_sql),
        ON_A_TERMINAL(test_large_array_shows_only_its_corners),
        ON_A_TERMINAL(test_box_fits_the_terminal),
        ON_A_TERMINAL(test_data_cannot_steer_the_terminal),
        ON_A_TERMINAL(test_prompt_stays_when_the_output_goes_to_a_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
