/* logbook FILE: keeps a run's row and its frame in one transaction, and undoes a bad run. */
#include "../../arraydb.h"

#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *context, int count, char **values, char **names) {
    (void)context;
    (void)count;
    (void)names;
    return printf("%s %s\n", values[0], values[1]) < 0;
}

static int run(sqlite3 *sql, const char *text) {
    return sqlite3_exec(sql, text, print_row, NULL, NULL);
}

static int record(sqlite3 *sql, arraydb *db) {
    const uint16_t frame[4] = {1, 2, 3, 4};
    return run(sql, "BEGIN; CREATE TABLE runs(id INTEGER PRIMARY KEY, sample TEXT)") ||
           arraydb_exec(db, "create array frames (run(0:*), x(0:3)) of uint16") ||
           run(sql, "INSERT INTO runs VALUES (0, 'quartz')") ||
           arraydb_append(db, "frames", 0, 1, frame, sizeof frame, NULL, NULL) ||
           run(sql, "SAVEPOINT doubtful; INSERT INTO runs VALUES (1, 'dropped')") ||
           arraydb_append(db, "frames", 0, 1, frame, sizeof frame, NULL, NULL) ||
           run(sql, "ROLLBACK TO doubtful; COMMIT") ||
           run(sql, "SELECT sample, array_value('add_cells(frames[$1, *:*])', id) FROM runs");
}

int main(int count, char **arguments) {
    if (count != 2) return 2;
    sqlite3 *sql = NULL;
    arraydb *db = NULL;
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE;
    int failed = arraydb_sqlite_register(NULL) || /* the VFS alone */
                 sqlite3_open_v2(arguments[1], &sql, flags, "arraydb") ||
                 arraydb_sqlite_register(sql) || arraydb_from_sqlite(sql, "main", &db) ||
                 record(sql, db);
    if (failed) {
        (void)fprintf(stderr, "SQLite: %s\narraydb: %s\n", sqlite3_errmsg(sql), arraydb_errmsg(db));
    }
    arraydb_close(db);
    sqlite3_close(sql);
    return failed;
}
