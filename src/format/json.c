/* json.c: a recursive-descent reader of JSON. */
#include "json.h"

#include <stdlib.h>

#define JSON_BLANKS " \t\r\n"

typedef struct json_reader {
    worker *w;
    arena *arena;
    const char *text;
    const char *at;
} json_reader;

static int json_expected(const json_reader *r, const char *what) {
    return worker_fail(r->w, ARRAYDB_ERROR, "JSON needs %s at character %zu", what,
                       (size_t)(r->at - r->text) + 1);
}

static bool json_accept(json_reader *r, char c) {
    r->at += strspn(r->at, JSON_BLANKS);
    if (*r->at != c) return false;
    r->at++;
    return true;
}

/* The four digits after "\u", or 0 if there are none. */
static unsigned json_read_unit(json_reader *r) {
    char digits[5] = "";
    for (size_t i = 0; i < 4 && r->at[i] && strchr("0123456789abcdefABCDEF", r->at[i]); i++) {
        digits[i] = r->at[i];
    }
    r->at += strlen(digits);
    return digits[3] ? (unsigned)strtoul(digits, NULL, 16) : 0;
}

/* Writes the character of a "\u" as UTF-8, and returns its end; or NULL. */
static char *json_read_character(json_reader *r, char *out) {
    unsigned code = json_read_unit(r);
    if (code >> 10 == 0xd800 >> 10 && strncmp(r->at, "\\u", 2) == 0) {
        r->at += 2;
        unsigned low = json_read_unit(r);
        code = low >> 10 == 0xdc00 >> 10 ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : 0;
    }
    if (code == 0 || code >> 11 == 0xd800 >> 11) return NULL;
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    *out++ = (char)(more ? 0xff80u >> more | code >> 6 * more : code);
    while (more-- > 0) {
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    }
    return out;
}

/* After its opening quote. */
static int json_read_string(json_reader *r, const char **out) {
    static const char escapes[] = "\"\\/bfnrt";
    size_t size = 0;
    while (r->at[size] && r->at[size] != '"') {
        size += r->at[size] == '\\' && r->at[size + 1] ? 2 : 1;
    }
    char *next = arena_allocate(r->w, r->arena, size + 1);
    if (!next) return ARRAYDB_NOMEM;
    *out = next;
    while (next && *r->at && *r->at != '"') {
        char c = *r->at++;
        if (c != '\\') {
            *next++ = c;
        } else if (*r->at && strchr(escapes, *r->at)) {
            *next++ = "\"\\/\b\f\n\r\t"[strchr(escapes, *r->at++) - escapes];
        } else {
            next = json_accept(r, 'u') ? json_read_character(r, next) : NULL;
        }
    }
    if (!next) return json_expected(r, "a valid escape");
    return json_accept(r, '"') ? ARRAYDB_OK : json_expected(r, "a closing quote");
}

static int json_read_value(json_reader *r, int depth, json *out);

static int json_read_members(json_reader *r, int depth, json *parent) {
    bool has_keys = parent->kind == JSON_KIND_OBJECT;
    char end = has_keys ? '}' : ']';
    if (depth == JSON_DEEPEST)
        return worker_fail(r->w, ARRAYDB_TOOBIG, "JSON is nested more than %d deep", JSON_DEEPEST);
    if (json_accept(r, end)) return ARRAYDB_OK;
    const json **link = &parent->first;
    do {
        json *member = arena_allocate(r->w, r->arena, sizeof *member);
        if (!member) return ARRAYDB_NOMEM;
        *link = member;
        link = &member->next;
        int rc = ARRAYDB_OK;
        if (has_keys) {
            rc = json_accept(r, '"') ? json_read_string(r, &member->key)
                                     : json_expected(r, "a key in quotes");
            if (rc == ARRAYDB_OK && !json_accept(r, ':')) rc = json_expected(r, "a colon");
        }
        if (rc == ARRAYDB_OK) rc = json_read_value(r, depth + 1, member);
        if (rc != ARRAYDB_OK) return rc;
    } while (json_accept(r, ','));
    return json_accept(r, end) ? ARRAYDB_OK : json_expected(r, "a comma or a closing bracket");
}

static int json_read_value(json_reader *r, int depth, json *out) {
    out->kind = json_accept(r, '"')   ? JSON_KIND_STRING
                : json_accept(r, '[') ? JSON_KIND_ARRAY
                : json_accept(r, '{') ? JSON_KIND_OBJECT
                                      : JSON_KIND_WORD;
    if (out->kind == JSON_KIND_STRING) return json_read_string(r, &out->text);
    if (out->kind != JSON_KIND_WORD) return json_read_members(r, depth, out);
    size_t size = strcspn(r->at, JSON_BLANKS ",:\"[]{}");
    if (size == 0) return json_expected(r, "a value");
    out->text = arena_copy(r->w, r->arena, r->at, size);
    r->at += size;
    return out->text ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

int json_parse(worker *w, arena *a, const char *text, const json **out) {
    json_reader r = {w, a, text, text};
    json *root = arena_allocate(w, a, sizeof *root);
    *out = root;
    int rc = root ? json_read_value(&r, 0, root) : ARRAYDB_NOMEM;
    return rc != ARRAYDB_OK || json_accept(&r, '\0') ? rc : json_expected(&r, "to end");
}

const json *json_find(const json *object, const char *key) {
    for (const json *member = object ? object->first : NULL; member; member = member->next) {
        if (member->key && strcmp(member->key, key) == 0) return member;
    }
    return NULL;
}
