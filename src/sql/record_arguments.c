/* record_arguments.c: columns such as `mag REAL`, and options such as `srid=4326`. */
#include "record.h"

#define RECORD_BLANKS " \t\r\n"

static int record_reject(char **message, const char *text, const char *cause) {
    *message = sqlite3_mprintf("arraydb: %s: %s", text, cause);
    return SQLITE_ERROR;
}

/* Takes a word, or anything in one of SQL's quotes, and the blanks after it. */
static char *record_take_word(const char **text) {
    const char *at = *text;
    char *word = sqlite3_malloc64(strlen(at) + 1);
    if (!word) return NULL;
    size_t size = 0;
    if (*at && strchr("'\"`[", *at)) {
        int end = *at == '[' ? ']' : *at;
        for (at++; *at && (*at != end || at[1] == end); at += *at == end ? 2 : 1) {
            word[size++] = *at;
        }
        if (*at) at++;
    } else {
        size = strcspn(at, RECORD_BLANKS "=");
        memcpy(word, at, size);
        at += size;
    }
    word[size] = '\0';
    *text = at + strspn(at, RECORD_BLANKS);
    return word;
}

static bool record_read_srid(const char *text, int *out) {
    number n;
    span word = {(const uint8_t *)text, strlen(text)};
    if (!text_to_number(word, ARRAYDB_INT32, &n) || n.i < 0) return false;
    *out = (int)n.i;
    return true;
}

static int record_add_option(record_arguments *out, const char *text, const char *key,
                             const char *rest, char **message) {
    rest += strspn(rest, RECORD_BLANKS);
    char *value = record_take_word(&rest);
    if (!value) return SQLITE_NOMEM;
    char **place = NULL;
    if (sqlite3_stricmp(key, "file") == 0) place = &out->file;
    if (sqlite3_stricmp(key, "table") == 0) place = &out->name;
    if (sqlite3_stricmp(key, "crs") == 0) place = &out->crs;
    const char *fault = NULL;
    if (*rest || !*value) {
        fault = "expected one value, which may be in quotes";
    } else if (place && *place) {
        fault = "that option is given twice";
    } else if (place) {
        *place = value;
        return SQLITE_OK;
    } else if (sqlite3_stricmp(key, "srid") != 0) {
        fault = "the options are srid, crs, file and table";
    } else if (!record_read_srid(value, &out->table.srid)) {
        fault = "expected an EPSG code, such as 4326";
    }
    sqlite3_free(value);
    return fault ? record_reject(message, text, fault) : SQLITE_OK;
}

/* Takes over the name. */
static int record_add_column(record_arguments *out, const char *text, const char *name,
                             const char *declared, char **message) {
    arraydb_type type = record_type_named(declared, &out->table.shape);
    out->columns[out->table.column_count++] = (arraydb_column){name, type};
    if (type == ARRAYDB_NULL) {
        return record_reject(message, text,
                             "a column needs a type: INTEGER, REAL, TEXT, BLOB, TIME, a cell type "
                             "such as float32, or a geometry such as POINT");
    }
    const char *rest = declared + strcspn(declared, RECORD_BLANKS "(");
    if (type == ARRAYDB_TEXT) rest += strspn(rest, RECORD_BLANKS "(0123456789)");
    if (!*rest) return SQLITE_OK;
    return record_reject(message, text, "a column has a name and a type, and no constraints");
}

int record_arguments_parse(int count, const char *const *texts, record_arguments *out,
                           char **message) {
    *out =
        (record_arguments){.columns = sqlite3_malloc64(((size_t)count + 1) * sizeof *out->columns)};
    int rc = out->columns ? SQLITE_OK : SQLITE_NOMEM;
    for (int i = 0; i < count && rc == SQLITE_OK; i++) {
        const char *rest = texts[i];
        char *word = record_take_word(&rest);
        if (!word) return SQLITE_NOMEM;
        if (*rest == '=') {
            rc = record_add_option(out, texts[i], word, rest + 1, message);
            sqlite3_free(word);
        } else {
            rc = record_add_column(out, texts[i], word, rest, message);
        }
    }
    out->table.columns = out->columns;
    out->table.crs = out->crs;
    if (rc != SQLITE_OK) return rc;
    if (out->table.column_count > 0 && out->name)
        return record_reject(message, "table=", "it names a table that exists, so give no columns");
    if (out->table.column_count == 0 && (out->crs || out->table.srid != 0))
        return record_reject(message, RECORD_MODULE, "a new table needs columns");
    return SQLITE_OK;
}

void record_arguments_free(record_arguments *arguments) {
    for (int i = 0; i < arguments->table.column_count; i++) {
        sqlite3_free((void *)arguments->columns[i].name);
    }
    sqlite3_free(arguments->columns);
    sqlite3_free(arguments->file);
    sqlite3_free(arguments->name);
    sqlite3_free(arguments->crs);
}
