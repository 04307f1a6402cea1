/* arraydb.h: n-dimensional arrays, spatial records and SQL tables in one crash-safe file.
 *
 * After the types come handles, transactions, arrays, record tables, the upkeep of a file,
 * statements of the array language, other files and pictures, and SQLite. All but the last work in
 * the minimal build, `cc arraydb.c -lz -lm -pthread`; what needs more fails and names it. Sharded
 * and external data is read by the same calls as stored data. doc/c-api.md is the guide.
 *
 * Rules for the whole API:
 * - A function that returns int returns ARRAYDB_OK or an error code, and arraydb_errmsg() then
 *   names the cause. A call that fails changes nothing in the database.
 * - A handle, with its statements and cursors, is for one thread at a time. Open one for each.
 * - Outside arraydb_begin(), each call is a transaction of its own, durable when it returns.
 * - Pointers that are passed in are used only during the call, unless it says otherwise.
 * - Text is UTF-8. Cells in memory are in the machine's byte order, with the last axis varying
 *   fastest. The fields of a struct cell follow each other without padding. */
#ifndef ARRAYDB_H
#define ARRAYDB_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef ARRAYDB_API
#if defined(__GNUC__) && !defined(_WIN32)
#define ARRAYDB_API __attribute__((visibility("default")))
#else
#define ARRAYDB_API
#endif
#endif

#define ARRAYDB_VERSION "0.1.0"

#define ARRAYDB_MAX_RANK 8
#define ARRAYDB_MAX_FIELDS 1024
#define ARRAYDB_MAX_CUTS 65536 /* on one axis */
#define ARRAYDB_MAX_REGIONS 256
#define ARRAYDB_MAX_NAME 255                          /* bytes */
#define ARRAYDB_MAX_INDEX INT64_C(0x3fffffffffffffff) /* and its negative is the least */

typedef struct arraydb arraydb;
typedef struct arraydb_stmt arraydb_stmt;
typedef struct arraydb_cursor arraydb_cursor;

/* ---- Results. The numbers are SQLite's. ---- */

enum {
    ARRAYDB_OK = 0,
    ARRAYDB_ERROR = 1,     /* a wrong query, name, type or input file */
    ARRAYDB_ABORT = 4,     /* the transaction is over, or can only be rolled back */
    ARRAYDB_BUSY = 5,      /* another handle is writing, or a wait timed out */
    ARRAYDB_NOMEM = 7,     /* the allocator failed */
    ARRAYDB_READONLY = 8,  /* a write through a handle or transaction that only reads */
    ARRAYDB_INTERRUPT = 9, /* arraydb_interrupt() or the progress callback stopped the call */
    ARRAYDB_IOERR = 10,    /* the operating system failed a read, write, sync or lock */
    ARRAYDB_CORRUPT = 11,  /* the file is damaged or truncated */
    ARRAYDB_NOTFOUND = 12, /* no array or record table has that name */
    ARRAYDB_FULL = 13,     /* the disk is full */
    ARRAYDB_CANTOPEN = 14, /* a file is missing or forbidden */
    ARRAYDB_TOOBIG = 18,   /* past one of the limits in doc/limits.md */
    ARRAYDB_MISUSE = 21,   /* the call breaks a rule of this header */
    ARRAYDB_RANGE = 25,    /* a box outside the domain, or no such parameter or column */
    ARRAYDB_NOTADB = 26,   /* not an arraydb file, or one that needs a later version */
    ARRAYDB_ROW = 100,     /* a statement has a row, or a cursor has some */
    ARRAYDB_DONE = 101     /* a statement or a cursor has finished */
};

/* ---- Describing arrays ---- */

typedef enum arraydb_type {
    ARRAYDB_BOOL = 1, /* one byte; anything but 0 is stored as 1 */
    ARRAYDB_INT8,
    ARRAYDB_UINT8,
    ARRAYDB_INT16,
    ARRAYDB_UINT16,
    ARRAYDB_INT32,
    ARRAYDB_UINT32,
    ARRAYDB_INT64,
    ARRAYDB_UINT64,
    ARRAYDB_FLOAT32, /* in both float types a NaN is a null */
    ARRAYDB_FLOAT64,
    /* The rest describe attributes and columns, never cells. */
    ARRAYDB_TEXT,
    ARRAYDB_BLOB,
    ARRAYDB_NULL,
    ARRAYDB_ARRAY,
    ARRAYDB_TIME, /* int64 microseconds since 1970 in UTC */
    ARRAYDB_GEOMETRY
} arraydb_type;

/* The cells from lo to hi on each axis, both included. hi = lo - 1 on any axis makes it empty. */
typedef struct arraydb_box {
    int rank;
    int64_t lo[ARRAYDB_MAX_RANK];
    int64_t hi[ARRAYDB_MAX_RANK];
} arraydb_box;

typedef struct arraydb_attribute {
    const char *name;
    arraydb_type type; /* a cell type, or ARRAYDB_TEXT */
    size_t count;      /* numbers, or bytes of text without the terminating zero */
    const void *value;
} arraydb_attribute;

typedef struct arraydb_field {
    const char *name; /* NULL for the only field of an array that is not of structs */
    arraydb_type type;
    /* For floats that were unpacked as integer * scale + offset, which then take no more room
     * than the integers did. A hint that never changes a value; scale is 0 for none. */
    double scale;
    double offset;
} arraydb_field;

enum { /* arraydb_axis.open: the ends at which a write may extend the domain */
    ARRAYDB_OPEN_LO = 1,
    ARRAYDB_OPEN_HI = 2
};

typedef enum arraydb_coordinates {
    ARRAYDB_COORDINATES_NONE,
    ARRAYDB_COORDINATES_REGULAR, /* the centre of cell i is at origin + i * step */
    ARRAYDB_COORDINATES_LISTED   /* one stored number for each index */
} arraydb_coordinates;

typedef enum arraydb_role {
    ARRAYDB_ROLE_NONE,
    ARRAYDB_ROLE_LATITUDE,
    ARRAYDB_ROLE_LONGITUDE,
    ARRAYDB_ROLE_TIME,
    ARRAYDB_ROLE_NORTHING, /* y of a projected system */
    ARRAYDB_ROLE_EASTING,  /* x of a projected system */
    /* For arraydb_create(): whichever CF gives it by its name, its units, and the attributes
     * "NAME:standard_name" and "NAME:axis". */
    ARRAYDB_ROLE_BY_CF
} arraydb_role;

/* All zero is a good axis: unnamed, closed, with no coordinates and the default tiling. */
typedef struct arraydb_axis {
    const char *name;
    int open;
    arraydb_coordinates coordinates;
    double origin;
    double step;
    arraydb_role role;
    const char *units;    /* of the coordinates; for time as in CF: "days since 2000-01-01" */
    const char *calendar; /* as in CF; NULL is "standard" */
    int64_t tile;         /* cells along this axis in a tile, the unit of indexing; 0 chooses */
    int64_t block;        /* cells along this axis in a block, the unit of decoding; 0 chooses */
    /* No block holds cells from both sides of a cut, so a read between cuts decodes nothing else.
     * A cut lies before each multiple of cut_step, unless that is 0, and before each of `cuts`,
     * which rise. Parts of a few cells between regular cuts are joined (doc/layout.md). */
    int64_t cut_step;
    int cut_count;
    const int64_t *cuts;
} arraydb_axis;

typedef enum arraydb_codec { /* none of them loses a bit */
    ARRAYDB_CODEC_FAST,
    ARRAYDB_CODEC_NONE,
    ARRAYDB_CODEC_COMPACT /* adds zlib where it pays */
} arraydb_codec;

typedef struct arraydb_region {
    arraydb_box box; /* it may reach beyond the domain */
    arraydb_codec codec;
} arraydb_region;

typedef struct arraydb_schema {
    arraydb_box domain; /* cells in it that were never written are null */
    arraydb_axis axes[ARRAYDB_MAX_RANK];
    int field_count;
    const arraydb_field *fields;
    int attribute_count; /* "units" and "crs" (as WKT) are known to imports and exports */
    const arraydb_attribute *attributes;
    arraydb_codec codec;
    int region_count; /* a block takes the codec of the last region that it touches, if any */
    const arraydb_region *regions;
    unsigned pyramid_axes; /* a bit for each axis that a pyramid reduces; 0 for no pyramid */
} arraydb_schema;

/* A type's name in the array language, such as "uint16", and the bytes in one value of it. */
ARRAYDB_API const char *arraydb_type_name(arraydb_type type);
ARRAYDB_API size_t arraydb_type_size(arraydb_type type);

/* ---- The caller's memory and files ---- */

/* Both functions may be called from several threads at once. */
typedef struct arraydb_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size); /* aligned as by malloc; NULL on failure */
    void (*release)(void *context, void *memory);
} arraydb_allocator;

/* Every call that the library makes to the file system and the clock. Each function that returns
 * int returns 0 or an errno value. Any of them may be called from several threads at once. */
typedef struct arraydb_os arraydb_os;

enum { /* flags of arraydb_os.open; with none, an existing file is opened for reading */
    ARRAYDB_FILE_WRITE = 1,
    ARRAYDB_FILE_CREATE = 2,    /* if it is missing */
    ARRAYDB_FILE_EXCLUSIVE = 4, /* with CREATE: fail with EEXIST if it is there */
    ARRAYDB_FILE_TEMPORARY = 8  /* a new file with no name; path is NULL */
};

enum { /* modes of arraydb_os.lock */
    ARRAYDB_UNLOCK = 0,
    ARRAYDB_LOCK_SHARED = 1,
    ARRAYDB_LOCK_EXCLUSIVE = 2
};

struct arraydb_os {
    void *context;
    int (*open)(void *context, const char *path, int flags, void **file);
    void (*close)(void *file);
    /* *done is less than size only at the end of the file. */
    int (*read)(void *file, void *bytes, size_t size, uint64_t offset, size_t *done);
    int (*write)(void *file, const void *bytes, size_t size, uint64_t offset);
    /* A hint that a range will soon be synced, so that the disk can start on it. May be NULL. */
    void (*write_back)(void *file, uint64_t offset, uint64_t size);
    /* A hint that a range will soon be read. It is given after slow reads, and may wait for the
     * disk. May be NULL. */
    void (*read_ahead)(void *file, uint64_t offset, uint64_t size);
    /* Returns when the file's bytes and size would survive a loss of power. */
    int (*sync)(void *file);
    int (*size)(void *file, uint64_t *size);
    int (*truncate)(void *file, uint64_t size);
    /* Locks one byte, far past the end of the file, or fails at once with EAGAIN. A lock belongs
     * to this `file`, not to its process, and ends when it is closed or the process dies. A byte
     * that is locked is unlocked before it is locked again. */
    int (*lock)(void *file, uint64_t offset, int mode);
    /* Tells whether another `file` has a lock in a range. Those of this one may count too. */
    int (*probe)(void *file, uint64_t offset, uint64_t size, int *locked);
    /* Makes the name of a new file survive a loss of power. */
    int (*sync_name)(void *context, const char *path);
    /* Replaces any file at `to`, atomically and durably. */
    int (*rename)(void *context, const char *from, const char *to);
    int (*remove)(void *context, const char *path);
    uint64_t (*now)(void *context); /* microseconds on a clock that never steps back */
    void (*sleep)(void *context, uint64_t microseconds);
};

/* The platform's own table, to use or to wrap. */
ARRAYDB_API const arraydb_os *arraydb_default_os(void);

/* ---- Handles ---- */

enum { /* flags of arraydb_open */
    ARRAYDB_OPEN_READONLY = 1,
    ARRAYDB_OPEN_READWRITE = 2,
    ARRAYDB_OPEN_CREATE = 4 /* read and write, and make the file if it is missing */
};

/* The version of the library, which is ARRAYDB_VERSION if it matches this header. */
ARRAYDB_API const char *arraydb_version(void);

/* Opens a file, or with the path ":memory:" a database that lives as long as the handle.
 * Unless memory ran out, *db is set after a failure too: read its message, then close it. */
ARRAYDB_API int arraydb_open(const char *path, int flags, arraydb **db);

/* The same through the caller's tables, which are copied. Either may be NULL for the default. */
ARRAYDB_API int arraydb_open_with(const char *path, int flags, const arraydb_allocator *allocator,
                                  const arraydb_os *os, arraydb **db);

/* Rolls back an open transaction and frees the handle, which may be NULL. While a statement or
 * a cursor is open it returns ARRAYDB_BUSY and does nothing. */
ARRAYDB_API int arraydb_close(arraydb *db);

/* The cause of the last failure, valid until the next call on the handle. */
ARRAYDB_API const char *arraydb_errmsg(arraydb *db);

/* Where in its statement's text the last failure lies, in bytes, or -1. */
ARRAYDB_API int arraydb_error_offset(arraydb *db);

typedef enum arraydb_option {
    ARRAYDB_THREADS = 1,  /* 0, the default, is one for each core */
    ARRAYDB_MEMORY,       /* the budget in bytes for caches and work: 256 MiB, at least 4 MiB */
    ARRAYDB_BUSY_TIMEOUT, /* milliseconds for which a writer waits for another: 5,000 */
    ARRAYDB_GROUP_COMMIT, /* milliseconds between syncs; 0, the default, syncs every commit */
    /* These three change speed and never a result. They are there to measure and to test. */
    ARRAYDB_SUMMARIES,      /* 1, the default, answers or skips tiles by their summaries */
    ARRAYDB_REWRITES,       /* 1, the default, lets the optimizer rewrite expressions */
    ARRAYDB_INSTRUCTION_SET /* at most: 0 baseline, 1 AVX2, 2 AVX-512 (the default) */
} arraydb_option;

ARRAYDB_API int arraydb_set_option(arraydb *db, arraydb_option option, int64_t value);
ARRAYDB_API int64_t arraydb_get_option(arraydb *db, arraydb_option option);

/* Makes the call in progress fail with ARRAYDB_INTERRUPT. Safe in any thread or signal handler. */
ARRAYDB_API void arraydb_interrupt(arraydb *db);

/* The callback is called on the caller's thread about ten times a second during long work, with
 * the share done from 0 to 1. It interrupts the work by returning non-zero. NULL removes it. */
ARRAYDB_API void arraydb_progress(arraydb *db, int (*callback)(void *context, double share),
                                  void *context);

/* The callback hears of choices made for the user, such as the type of an export. */
ARRAYDB_API void arraydb_notices(arraydb *db, void (*callback)(void *context, const char *text),
                                 void *context);

/* Frees what the library allocated for the caller. It accepts NULL. */
ARRAYDB_API void arraydb_free(arraydb *db, void *memory);

/* ---- Transactions (doc/transactions.md) ---- */

enum {                /* modes of arraydb_begin */
    ARRAYDB_READ = 0, /* every call sees one snapshot, whatever others commit */
    ARRAYDB_WRITE = 1 /* the handle becomes the file's one writer */
};

ARRAYDB_API int arraydb_begin(arraydb *db, int mode);
ARRAYDB_API int arraydb_commit(arraydb *db);
ARRAYDB_API int arraydb_rollback(arraydb *db);

/* Savepoints nest inside a write transaction, at levels that count from 0. Rolling back to one
 * undoes what followed it, and keeps it. Releasing one keeps the changes, and forgets it. Both
 * forget the later ones. */
ARRAYDB_API int arraydb_savepoint(arraydb *db, int *level);
ARRAYDB_API int arraydb_rollback_to(arraydb *db, int level);
ARRAYDB_API int arraydb_release(arraydb *db, int level);

/* Waits, outside a transaction, until the file has a later commit than the last one that this
 * handle read or made. After `milliseconds` it returns ARRAYDB_BUSY; a negative time is no limit.
 */
ARRAYDB_API int arraydb_wait(arraydb *db, int64_t milliseconds);

/* ---- Arrays (doc/c-api.md) ---- */

ARRAYDB_API int arraydb_create(arraydb *db, const char *name, const arraydb_schema *schema);
ARRAYDB_API int arraydb_drop(arraydb *db, const char *name);

/* The names of all arrays in byte order, ended by NULL. Free the list with arraydb_free(). An array
 * in a collection has a name such as "scans#0000000012", with its oid, and every call takes that.
 */
ARRAYDB_API int arraydb_list(arraydb *db, char ***names);

/* An array's schema with its present domain. Free it with arraydb_free(). */
ARRAYDB_API int arraydb_describe(arraydb *db, const char *name, arraydb_schema **schema);

/* Its LAYOUT clause (doc/layout.md), which is empty for the default. Free it with arraydb_free().
 */
ARRAYDB_API int arraydb_layout(arraydb *db, const char *name, char **text);

/* Writes the cells of a box, or with NULL of the whole domain. The domain grows to hold the box
 * where its axes are open. size is the bytes in `cells`, and must be what the box holds. `nulls`
 * is NULL, or has one byte for each field of each cell, non-zero for a null. */
ARRAYDB_API int arraydb_write(arraydb *db, const char *name, const arraydb_box *box,
                              const void *cells, size_t size, const uint8_t *nulls);

/* Adds `count` frames after the end of an axis that is open there. They span the domain on the
 * other axes, and `cells`, `size` and `nulls` are as for arraydb_write() of that box.
 * `coordinates` has one number for each frame, and is needed if the axis lists them. They must
 * continue those before them strictly monotonically, so a time that is already there is refused.
 * Regular coordinates become listed if these disagree with them, and an empty axis takes them. */
ARRAYDB_API int arraydb_append(arraydb *db, const char *name, int axis, int64_t count,
                               const void *cells, size_t size, const uint8_t *nulls,
                               const double *coordinates);

/* Sets the domain, open or not. New cells are null, and the cells cut off are gone for good. */
ARRAYDB_API int arraydb_resize(arraydb *db, const char *name, const arraydb_box *domain);

/* Reads a box inside the domain, in the same layout. A null reads as NaN or 0, with 1 in `nulls`.
 * With no `nulls`, a null integer or bool is an ARRAYDB_ERROR rather than a false 0. */
ARRAYDB_API int arraydb_read(arraydb *db, const char *name, const arraydb_box *box, void *cells,
                             size_t size, uint8_t *nulls);

/* The indexes first, first + step and so on of one axis, or those of a list. The lists of a
 * selection have one length, and together they name that many points. */
typedef struct arraydb_pick {
    int64_t first;
    int64_t step;
    int64_t count;
    const int64_t *indexes; /* or NULL */
} arraydb_pick;

/* In memory the points vary slowest, and then the axes that have steps. */
typedef struct arraydb_selection {
    arraydb_pick axes[ARRAYDB_MAX_RANK];
    void *cells;
    size_t size;
    uint8_t *nulls;
    int *is_full; /* or NULL. A read sets it to 1 if it knows that no cell is null, else to 0. */
} arraydb_selection;

/* Fills a selection, which starts all zero, or interrupts by returning non-zero. It sees the array
 * as the call does, whatever others commit, and may not use the handle. */
typedef int (*arraydb_selector)(void *context, const arraydb_schema *schema,
                                arraydb_selection *out);

/* arraydb_read() and arraydb_write() for a selection inside the domain, as other languages' slices
 * need them. Of a point that is written twice, the later cell stays. */
ARRAYDB_API int arraydb_gather(arraydb *db, const char *name, arraydb_selector select,
                               void *context);
ARRAYDB_API int arraydb_scatter(arraydb *db, const char *name, arraydb_selector select,
                                void *context);

/* Move the coordinates of the indexes lo to hi of an axis. Only listed ones can be written. */
ARRAYDB_API int arraydb_write_coordinates(arraydb *db, const char *name, int axis, int64_t lo,
                                          int64_t hi, const double *coordinates);
ARRAYDB_API int arraydb_read_coordinates(arraydb *db, const char *name, int axis, int64_t lo,
                                         int64_t hi, double *coordinates);

/* ---- Spatial records (doc/records.md). arraydb_drop() serves their tables too. ---- */

typedef enum arraydb_shape { /* the numbers are those of WKB */
    ARRAYDB_ANY_SHAPE,
    ARRAYDB_POINT,
    ARRAYDB_LINESTRING,
    ARRAYDB_POLYGON,
    ARRAYDB_MULTIPOINT,
    ARRAYDB_MULTILINESTRING,
    ARRAYDB_MULTIPOLYGON,
    ARRAYDB_GEOMETRYCOLLECTION
} arraydb_shape;

typedef struct arraydb_column {
    const char *name;
    arraydb_type type; /* a cell type, ARRAYDB_TEXT, _BLOB, _TIME or _GEOMETRY */
} arraydb_column;

/* A record table has one geometry column. Its rows are indexed by that and by the first time. */
typedef struct arraydb_table {
    int column_count;
    const arraydb_column *columns;
    arraydb_shape shape;
    int srid;        /* an EPSG code, such as 4326 for longitude and latitude; 0 is a plane */
    const char *crs; /* WKT of a system that has no code, or NULL */
} arraydb_table;

/* One column of some rows. Numbers and times are an array in `values`. Text, blobs and WKB lie
 * there end to end, row i from offsets[i] to offsets[i + 1]. Points may be coordinates instead.
 * A column that is all zero is null in every row. */
typedef struct arraydb_values {
    const void *values;
    const uint8_t *nulls; /* NULL, or non-zero for each null; a NaN is a null too */
    const uint64_t *offsets;
    const double *x; /* NaN in both x and y is POINT EMPTY */
    const double *y;
    const double *z; /* may be NULL; NaN for a point that has none */
} arraydb_values;

typedef struct arraydb_rows {
    size_t count;
    const arraydb_values *columns; /* for each column of the table */
    const int64_t *ids;            /* rowids, or NULL */
    const double *distances;       /* from a nearest search, or NULL */
} arraydb_rows;

ARRAYDB_API int arraydb_records_create(arraydb *db, const char *name, const arraydb_table *table);

/* As arraydb_list() and arraydb_describe(). */
ARRAYDB_API int arraydb_records_list(arraydb *db, char ***names);
ARRAYDB_API int arraydb_records_describe(arraydb *db, const char *name, arraydb_table **table);

/* Adds rows and indexes them. Without ids they are numbered on from *first_id, unless NULL. */
ARRAYDB_API int arraydb_records_append(arraydb *db, const char *name, const arraydb_rows *rows,
                                       int64_t *first_id);
ARRAYDB_API int arraydb_records_delete(arraydb *db, const char *name, const int64_t *ids,
                                       size_t count);

/* All zero asks for every row and column. */
typedef struct arraydb_search {
    const double *window;       /* west, south, east, north; in degrees it may wrap: west > east */
    const int64_t *times;       /* the first and the last */
    const int64_t *id;          /* one row */
    const char *where;          /* comparisons joined by AND; any SQL with arraydb_from_sqlite() */
    const double *around;       /* x and y: rows come nearest first, with their distances */
    const double *radius;       /* with `around`; in metres for longitude and latitude */
    uint64_t limit;             /* 0 is none */
    const char *const *columns; /* the only ones to decode, ended by NULL */
} arraydb_search;

/* A cursor holds its snapshot until it is closed, and counts as a statement of its handle. */
ARRAYDB_API int arraydb_records_search(arraydb *db, const char *name, const arraydb_search *search,
                                       arraydb_cursor **cursor);

/* Returns ARRAYDB_ROW with some rows, which last until the next call, or ARRAYDB_DONE. */
ARRAYDB_API int arraydb_cursor_next(arraydb_cursor *cursor, arraydb_rows *rows);
ARRAYDB_API int arraydb_cursor_close(arraydb_cursor *cursor); /* accepts NULL */

/* ---- Looking after a file ---- */

/* Hears of one problem or loss, on the caller's thread. Returning non-zero interrupts the work. */
typedef int (*arraydb_reporter)(void *context, const char *text);

/* Verifies every page, extent, block and summary, and that each byte is used or free, once. It
 * returns ARRAYDB_CORRUPT after reporting all the problems that it found. `report` may be NULL. */
ARRAYDB_API int arraydb_check(arraydb *db, arraydb_reporter report, void *context);

/* Writes a compact copy of what the handle sees, while others go on writing. The file appears at
 * `path` whole or not at all. It replaces only an arraydb file, and none that a handle is reading
 * or has open for writing. Shards and external files are referred to, and not copied. */
ARRAYDB_API int arraydb_backup(arraydb *db, const char *path);

/* Merges the tiles that partial writes have fragmented, and shrinks the file in place. Call it
 * outside a transaction. A crash loses nothing, and readers go on; but if one keeps its snapshot
 * for the busy timeout, it stops with ARRAYDB_BUSY. It may need twice the data's room meanwhile. */
ARRAYDB_API int arraydb_compact(arraydb *db);

/* Copies all that is readable from the damaged file at `path` into this database, where the names
 * must be free. Lost cells become null. Those, and cells that may be out of date, are reported with
 * their array and box. It returns ARRAYDB_OK even then. `report` may be NULL. */
ARRAYDB_API int arraydb_recover(arraydb *db, const char *path, arraydb_reporter report,
                                void *context);

/* ---- The array language (doc/language.md) ---- */

/* Runs the statements in `text` up to the first failure, and discards their rows. */
ARRAYDB_API int arraydb_exec(arraydb *db, const char *text);

/* Parses the first statement of `text`. Names are looked up when it runs. If `tail` is given it
 * receives the rest. *stmt is NULL if there was only white space and comments. */
ARRAYDB_API int arraydb_prepare(arraydb *db, const char *text, arraydb_stmt **stmt,
                                const char **tail);

/* Parameters are $1, $2 and so on. A value stays bound through arraydb_reset(). Text and blobs
 * are copied; a blob in .npy format is an array. */
ARRAYDB_API int arraydb_bind_count(arraydb_stmt *stmt);
ARRAYDB_API int arraydb_bind_null(arraydb_stmt *stmt, int index);
ARRAYDB_API int arraydb_bind_int64(arraydb_stmt *stmt, int index, int64_t value);
ARRAYDB_API int arraydb_bind_double(arraydb_stmt *stmt, int index, double value);
ARRAYDB_API int arraydb_bind_text(arraydb_stmt *stmt, int index, const char *text);
ARRAYDB_API int arraydb_bind_blob(arraydb_stmt *stmt, int index, const void *bytes, size_t size);

/* Binds an array without copying it: `cells` and `nulls` must live while they are bound. */
ARRAYDB_API int arraydb_bind_array(arraydb_stmt *stmt, int index, arraydb_type type,
                                   const arraydb_box *domain, const void *cells, size_t size,
                                   const uint8_t *nulls);

/* Returns ARRAYDB_ROW, ARRAYDB_DONE or an error. A statement holds its snapshot from its first
 * step until it is done, reset or finalized. A step after the last starts it again. */
ARRAYDB_API int arraydb_step(arraydb_stmt *stmt);
ARRAYDB_API int arraydb_reset(arraydb_stmt *stmt);
ARRAYDB_API int arraydb_finalize(arraydb_stmt *stmt); /* accepts NULL */

/* Whether running the statement leaves the database as it is. */
ARRAYDB_API int arraydb_stmt_readonly(arraydb_stmt *stmt);

/* Columns are numbered from 0. What they return lives until the next step, reset or finalize.
 * A column's type is a cell type for a number, ARRAYDB_NULL, ARRAYDB_TEXT (domains too),
 * ARRAYDB_BLOB, or ARRAYDB_ARRAY; a single struct is an array of rank 0. */
ARRAYDB_API int arraydb_column_count(arraydb_stmt *stmt);
ARRAYDB_API const char *arraydb_column_name(arraydb_stmt *stmt, int column);
ARRAYDB_API arraydb_type arraydb_column_type(arraydb_stmt *stmt, int column);
ARRAYDB_API int64_t arraydb_column_int64(arraydb_stmt *stmt, int column); /* saturates */
ARRAYDB_API double arraydb_column_double(arraydb_stmt *stmt, int column); /* null is NaN */

/* A column as text, or as bytes, which for an array are a .npy file. Floats take the shortest
 * form that reads back exactly. NULL is returned for a null, and after an error. */
ARRAYDB_API const char *arraydb_column_text(arraydb_stmt *stmt, int column);
ARRAYDB_API const void *arraydb_column_blob(arraydb_stmt *stmt, int column, size_t *size);

/* Hands the same text to `write` piece by piece, for arrays too large to hold. That stops it
 * by returning non-zero. */
ARRAYDB_API int arraydb_column_print(arraydb_stmt *stmt, int column,
                                     int (*write)(void *context, const char *text, size_t size),
                                     void *context);

/* An array's cells are computed only when they are read, box by box, as with arraydb_read(). */
ARRAYDB_API const arraydb_schema *arraydb_column_schema(arraydb_stmt *stmt, int column);
ARRAYDB_API int arraydb_column_read(arraydb_stmt *stmt, int column, const arraydb_box *box,
                                    void *cells, size_t size, uint8_t *nulls);
ARRAYDB_API int arraydb_column_coordinates(arraydb_stmt *stmt, int column, int axis, int64_t lo,
                                           int64_t hi, double *coordinates);

/* ---- Other files (doc/files.md, doc/files-records.md) and pictures (doc/plots.md) ---- */

typedef struct arraydb_import_options {
    const char *variable; /* of a file with several; NULL takes each, as NAME_variable */
    int append;           /* non-zero adds the file to the end of the array, if that exists */
    const char *along;    /* the name or number of the axis that grows; NULL is the first */
    const char *raw;      /* the type and shape of bare cells, as "uint16[100,512,512]" */
    int external;         /* non-zero leaves the file where it lies, to be read from there */
    const char *x;        /* the columns of a CSV file that hold coordinates; NULL guesses */
    const char *y;
    const char *time;     /* its column of times, or several with commas, as "year,month,day" */
    int srid;             /* the system of geometry that states none; 0 guesses, -1 is a plane */
    const char *where;    /* which features of a vector file, as "highway=primary" */
    const char *encoding; /* of a CSV file or Shapefile that states none; NULL is UTF-8 */
    const char *decimal;  /* "." or ",", for a CSV file whose numbers do not tell */
    const char *dates;    /* "dmy" or "mdy", for one whose dates do not tell */
} arraydb_import_options;

/* Stores a file, whose format is told by its content, as a new array or table. options may be
 * NULL. */
ARRAYDB_API int arraydb_import(arraydb *db, const char *path, const char *name,
                               const arraydb_import_options *options);

/* Stores several files as one: a series in the order of its times, a mosaic, a stack, or all their
 * rows. Here and above, a path that names no file is a pattern with *, ? or [...]. */
ARRAYDB_API int arraydb_import_files(arraydb *db, const char *const *paths, size_t count,
                                     const char *name, const arraydb_import_options *options);

typedef struct arraydb_import_command {
    arraydb_import_options options;
    const char *const *paths;
    size_t path_count;
    const char *name; /* NULL after --list, which asks for arraydb_inspect() */
    char error[256];
} arraydb_import_command;

/* Understands the words after ".import", or describes a mistake in command->error. It reorders
 * `words`, and the command points into them. */
ARRAYDB_API int arraydb_import_parse(char **words, int count, arraydb_import_command *command);

/* Tells `report` of each variable or layer in a file, with its type and shape. */
ARRAYDB_API int arraydb_inspect(arraydb *db, const char *path, arraydb_reporter report,
                                void *context);

/* Writes a text as the field of a CSV file that an export makes of it: quoted unless it reads back
 * the same, and such that no spreadsheet runs it. A `separator` that is not NULL is quoted besides
 * the usual ones. `out` needs room for 2 * size + 3 bytes. Returns how many it wrote, with no zero.
 */
ARRAYDB_API size_t arraydb_csv_field(const char *text, size_t size, const char *separator,
                                     char *out);

/* Write what `query` gives (an expression, a select or a table's name) to a file, in the format of
 * its extension, or draw its layers. The file appears whole or not at all. */
ARRAYDB_API int arraydb_export(arraydb *db, const char *path, const char *query);
ARRAYDB_API int arraydb_plot(arraydb *db, const char *path, const char *query);

/* ---- SQLite (doc/sql.md), in a library compiled with ARRAYDB_WITH_SQLITE ---- */

struct sqlite3;

/* Both return a code of SQLite's. This adds the VFS "arraydb" to the process and, unless
 * `connection` is NULL, the SQL functions and virtual tables to that connection. */
ARRAYDB_API int arraydb_sqlite_register(struct sqlite3 *connection);

/* The handle of a schema (NULL is "main") that a registered connection has opened through the VFS.
 * The two share one transaction with its savepoints, whichever of them begins or ends it, and are
 * for one thread at a time. Close both, in either order. See doc/sql-files.md. */
ARRAYDB_API int arraydb_from_sqlite(struct sqlite3 *connection, const char *schema, arraydb **db);

/* Opens a file as arraydb_open() does, but as a registered connection and its handle, with the
 * tables NAME_cells deferred. After a failure both are NULL, and arraydb_open() tells the cause. */
ARRAYDB_API int arraydb_sqlite_open(const char *path, int flags, struct sqlite3 **connection,
                                    arraydb **db);

/* Gives such a connection to a handle that has none and is not in a transaction, so that a program
 * pays for SQLite only once it needs SQL. After a failure the handle is as it was. */
ARRAYDB_API int arraydb_sqlite_connect(arraydb *db, struct sqlite3 **connection);

#ifdef __cplusplus
}
#endif
#endif
