/* style.c: reads the options of a plot. */
#include "style.h"

#include "../format/text.h"
#include "../records/search_clause.h"

#include <stddef.h>

#define STYLE_BLANKS " \t\r\n"
#define STYLE_CAPTION_SIZE 160

typedef enum style_kind {
    STYLE_SWITCH,
    STYLE_FORM,
    STYLE_WORD,
    STYLE_CAPTION,
    STYLE_NUMBER,
    STYLE_SIZE,
    STYLE_RANGE,
    STYLE_EXTENT
} style_kind;

/* All that one layer's options can set. */
typedef struct style_target {
    style_picture picture;
    style_layer layer;
} style_target;

typedef struct style_option {
    const char *name;
    style_kind kind;
    size_t place; /* of its member in a style_target, or its form */
    double least;
    double most;
} style_option;

#define STYLE_AT(member) offsetof(style_target, member)

static const style_option style_options[] = {
    {"size", STYLE_SIZE, 0, STYLE_MIN_SIDE, STYLE_MAX_SIDE},
    {"title", STYLE_CAPTION, STYLE_AT(picture.title), 0, 0},
    {"xlabel", STYLE_CAPTION, STYLE_AT(picture.x_title), 0, 0},
    {"ylabel", STYLE_CAPTION, STYLE_AT(picture.y_title), 0, 0},
    {"extent", STYLE_EXTENT, 0, 0, 0},
    {"bare", STYLE_SWITCH, STYLE_AT(picture.is_bare), 0, 0},
    {"flip", STYLE_SWITCH, STYLE_AT(picture.is_flipped), 0, 0},
    {"delay", STYLE_NUMBER, STYLE_AT(picture.frame_seconds), 0.02, 600},
    {"label", STYLE_CAPTION, STYLE_AT(layer.label), 0, 0},
    {"by", STYLE_WORD, STYLE_AT(layer.by), 0, 0},
    {"colours", STYLE_WORD, STYLE_AT(layer.colours), 0, 0},
    {"colors", STYLE_WORD, STYLE_AT(layer.colours), 0, 0},
    {"colour", STYLE_WORD, STYLE_AT(layer.colours), 0, 0},
    {"color", STYLE_WORD, STYLE_AT(layer.colours), 0, 0},
    {"range", STYLE_RANGE, 0, 0, 0},
    {"log", STYLE_SWITCH, STYLE_AT(layer.is_log), 0, 0},
    {"linear", STYLE_SWITCH, STYLE_AT(layer.is_linear), 0, 0},
    {"fill", STYLE_SWITCH, STYLE_AT(layer.is_filled), 0, 0},
    {"outline", STYLE_SWITCH, STYLE_AT(layer.is_outlined), 0, 0},
    {"width", STYLE_NUMBER, STYLE_AT(layer.width), 0.1, 50},
    {"opacity", STYLE_NUMBER, STYLE_AT(layer.opacity), 0.01, 1},
    {"bins", STYLE_NUMBER, STYLE_AT(layer.bins), 1, 10000},
    {"levels", STYLE_NUMBER, STYLE_AT(layer.levels), 1, STYLE_MAX_DEPTH + 1},
    {"image", STYLE_FORM, STYLE_IMAGE, 0, 0},
    {"dots", STYLE_FORM, STYLE_DOTS, 0, 0},
    {"heat", STYLE_FORM, STYLE_HEAT, 0, 0},
    {"line", STYLE_FORM, STYLE_LINE, 0, 0},
    {"scatter", STYLE_FORM, STYLE_SCATTER, 0, 0},
    {"histogram", STYLE_FORM, STYLE_HISTOGRAM, 0, 0},
};

/* ---- Captions ---- */

/* The bytes of the first character, or 0 if it is none that can be shown. */
static size_t style_character_size(const uint8_t *at, size_t left) {
    static const uint32_t least[] = {0, ' ', 0xa0, 0x800, 0x10000};
    size_t size = at[0] < 0x80 ? 1 : (size_t)__builtin_clz(~((unsigned)at[0] << 24));
    if (size > BASE_MIN(left, 4) || (at[0] & 0xc0) == 0x80) return 0;
    uint32_t point = size == 1 ? at[0] : at[0] & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80) return 0;
        point = point << 6 | (at[i] & 0x3fU);
    }
    bool is_reserved = (point >= 0xd800 && point <= 0xdfff) ||
                       (point >= 0xfdd0 && point <= 0xfdef) || (point & 0xfffe) == 0xfffe;
    return point >= least[size] && point <= 0x10ffff && !is_reserved ? size : 0;
}

const char *style_caption(worker *w, arena *a, const void *bytes, size_t size) {
    const uint8_t *from = bytes;
    char text[STYLE_CAPTION_SIZE + 4];
    size_t done = 0;
    while (done < size && done < STYLE_CAPTION_SIZE) {
        size_t length = style_character_size(from + done, size - done);
        memcpy(text + done, from + done, length);
        if (length == 0) text[done] = from[done] < ' ' ? ' ' : '?';
        done += BASE_MAX(length, 1);
    }
    return arena_format(w, a, "%.*s%s", (int)done, text, done < size ? "..." : "");
}

/* ---- Values ---- */

/* Whether the text is finite numbers with just these marks between them. */
static bool style_read_numbers(const char *text, const char *marks, double *out) {
    for (;; marks++, out++) {
        size_t size = strcspn(text, (char[]){*marks, '\0'});
        if (!text_to_double(text, size, out) || !isfinite(*out) || text[size] != *marks)
            return false;
        if (!*marks) return true;
        text += size + 1;
    }
}

static int style_set_size(worker *w, const style_option *option, const char *value,
                          style_picture *picture) {
    double sides[2] = {0, 0};
    bool has_height = strchr(value, 'x');
    bool is_sound = style_read_numbers(value, has_height ? "x" : "", sides);
    for (int i = 0; i <= has_height; i++) {
        is_sound &= sides[i] >= option->least && sides[i] <= option->most;
    }
    if (!is_sound) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "--size takes pixels from %d to %d, as in 800 or 800x600, not \"%s\"",
                           STYLE_MIN_SIDE, STYLE_MAX_SIDE, value);
    }
    picture->width = (int32_t)sides[0];
    picture->height = (int32_t)sides[1];
    return ARRAYDB_OK;
}

static int style_set_range(worker *w, const char *value, style_layer *out) {
    double ends[2];
    if (!style_read_numbers(value, ":", ends) || ends[0] >= ends[1]) {
        return worker_fail(w, ARRAYDB_ERROR, "--range takes LOW:HIGH, as in 0:5, not \"%s\"",
                           value);
    }
    out->has_range = true;
    out->low = ends[0];
    out->high = ends[1];
    return ARRAYDB_OK;
}

static int style_set_extent(worker *w, const char *value, style_picture *picture) {
    double ends[4];
    if (!style_read_numbers(value, ":,:", ends) || ends[0] == ends[1] || ends[2] >= ends[3]) {
        return worker_fail(w, ARRAYDB_ERROR,
                           "--extent takes WEST:EAST,SOUTH:NORTH, as in -10:30,35:60, not \"%s\"",
                           value);
    }
    picture->has_extent = true;
    picture->extent = (geo_box){ends[0], ends[2], ends[1], ends[3]};
    return ARRAYDB_OK;
}

static int style_set_number(worker *w, const style_option *option, const char *value, double *out) {
    if (style_read_numbers(value, "", out) && *out >= option->least && *out <= option->most)
        return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "--%s takes a number from %g to %g, not \"%s\"",
                       option->name, option->least, option->most, value);
}

/* A word, or what stands between quotes, where a doubled quote is one. */
static int style_take_value(worker *w, arena *a, const style_option *option, const char **at,
                            const char **value) {
    *at += **at == '=' ? 1 : strspn(*at, STYLE_BLANKS);
    if (**at == '"' || **at == '\'') {
        clause_token token = clause_first(*at);
        if (token.kind == CLAUSE_SYMBOL)
            return worker_fail(w, ARRAYDB_ERROR, "the quote after --%s never ends", option->name);
        *value = clause_unquote(w, a, &token);
        *at += token.size;
    } else {
        size_t size = strcspn(*at, STYLE_BLANKS ";");
        if (size == 0) return worker_fail(w, ARRAYDB_ERROR, "--%s needs a value", option->name);
        *value = arena_copy(w, a, *at, size);
        *at += size;
    }
    return *value ? ARRAYDB_OK : ARRAYDB_NOMEM;
}

static int style_set(worker *w, arena *a, const style_option *option, const char **at,
                     style_target *target) {
    void *member = (char *)target + option->place;
    if (option->kind == STYLE_SWITCH) *(bool *)member = true;
    if (option->kind == STYLE_FORM) target->layer.form = (style_form)option->place;
    if (option->kind <= STYLE_FORM) return ARRAYDB_OK;
    const char *value = NULL;
    int rc = style_take_value(w, a, option, at, &value);
    if (rc != ARRAYDB_OK) return rc;
    switch (option->kind) {
    case STYLE_NUMBER:
        return style_set_number(w, option, value, member);
    case STYLE_SIZE:
        return style_set_size(w, option, value, &target->picture);
    case STYLE_RANGE:
        return style_set_range(w, value, &target->layer);
    case STYLE_EXTENT:
        return style_set_extent(w, value, &target->picture);
    default:
        if (option->kind == STYLE_CAPTION) value = style_caption(w, a, value, strlen(value));
        *(const char **)member = value;
        return value ? ARRAYDB_OK : ARRAYDB_NOMEM;
    }
}

/* ---- Layers ---- */

/* The length of the name after "--", or 0 if the text does not start so. */
static size_t style_name_size(const char *at) {
    return at[0] == '-' && at[1] == '-' ? strcspn(at + 2, STYLE_BLANKS ";=") : 0;
}

static const style_option *style_find_option(const char *at) {
    size_t size = style_name_size(at);
    for (size_t i = 0; size > 0 && i < BASE_COUNT(style_options); i++) {
        const char *name = style_options[i].name;
        if (strlen(name) == size && memcmp(name, at + 2, size) == 0) return &style_options[i];
    }
    return NULL;
}

static int style_refuse_option(worker *w, const char *at) {
    buffer names = {0};
    for (size_t i = 0; i < BASE_COUNT(style_options); i++) {
        if (i > 0 && style_options[i].place == STYLE_AT(layer.colours) &&
            style_options[i - 1].place == STYLE_AT(layer.colours)) {
            continue;
        }
        buffer_format(w, &names, " --%s", style_options[i].name);
    }
    int rc = buffer_status(&names);
    if (rc == ARRAYDB_OK) {
        rc = worker_fail(w, ARRAYDB_ERROR, "a plot has no option %.*s; it has%s",
                         (int)BASE_MIN(style_name_size(at) + 2, 40), at, (const char *)names.bytes);
    }
    buffer_free(w, &names);
    return rc;
}

/* Goes to the semicolon or the end. To both languages an option in a query is a comment, which
 * would pass unnoticed. */
static int style_take_query(worker *w, arena *a, const char *text, const char **at,
                            style_layer *out) {
    const char *end = *at;
    clause_token token = clause_first(end);
    for (;; clause_advance(&token)) {
        const style_option *late = style_find_option(end + strspn(end, STYLE_BLANKS));
        if (late)
            return worker_fail(w, ARRAYDB_ERROR, "--%s must stand before the query", late->name);
        if (token.kind == CLAUSE_END || clause_is(&token, ";")) break;
        end = token.text + token.size;
    }
    char *copy = arena_copy(w, a, text, (size_t)(end - text));
    if (!copy) return ARRAYDB_NOMEM;
    for (ptrdiff_t i = 0; i < *at - text; i++) {
        if (copy[i] != '\n') copy[i] = ' ';
    }
    out->in_place = copy;
    out->query = copy + (*at - text);
    *at = token.text + (token.kind != CLAUSE_END);
    return ARRAYDB_OK;
}

static int style_take_layer(worker *w, arena *a, const char *text, const char **at, style *out) {
    style_target target = {.picture = out->picture};
    bool has_options = false;
    for (*at += strspn(*at, STYLE_BLANKS); style_name_size(*at); *at += strspn(*at, STYLE_BLANKS)) {
        const style_option *option = style_find_option(*at);
        if (!option) return style_refuse_option(w, *at);
        *at += 2 + strlen(option->name);
        int rc = style_set(w, a, option, at, &target);
        if (rc != ARRAYDB_OK) return rc;
        has_options = true;
    }
    int rc = style_take_query(w, a, text, at, &target.layer);
    if (rc != ARRAYDB_OK || (!has_options && !target.layer.query[0])) return rc;
    if (!target.layer.query[0])
        return worker_fail(w, ARRAYDB_ERROR, "expected a query after the options");
    if (target.layer.is_log && target.layer.has_range && target.layer.low <= 0)
        return worker_fail(w, ARRAYDB_ERROR, "with --log, --range must lie above 0");
    if (out->layer_count == STYLE_MAX_LAYERS)
        return worker_fail(w, ARRAYDB_TOOBIG, "a plot has at most %d layers", STYLE_MAX_LAYERS);
    out->picture = target.picture;
    out->layers[out->layer_count++] = target.layer;
    return ARRAYDB_OK;
}

int style_parse(worker *w, arena *a, const char *text, style *out) {
    *out = (style){0};
    for (const char *at = text; *(at += strspn(at, STYLE_BLANKS ";"));) {
        int rc = style_take_layer(w, a, text, &at, out);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (out->layer_count > 0) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR, "expected one expression or select");
}
