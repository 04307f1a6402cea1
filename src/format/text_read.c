/* text_read.c: the cells of an array from numbers in any brackets. */
#include "text.h"

#include "cf.h"

#include <math.h>

#define TEXT_CELLS_UNCHECKED 65536 /* between looks for an interruption */
#define TEXT_SHOWN 40              /* bytes of a word in a message */

static bool text_separates(uint8_t c) {
    static const bool separators[256] = {
        [' '] = true, ['\t'] = true, ['\r'] = true, ['\n'] = true, [','] = true,
        [';'] = true, ['"'] = true,  ['\''] = true, ['('] = true,  [')'] = true,
        ['['] = true, [']'] = true,  ['{'] = true,  ['}'] = true};
    return separators[c];
}

span text_next_word(span *text) {
    size_t start = 0;
    while (start < text->size && text_separates(text->bytes[start])) {
        start++;
    }
    size_t end = start;
    while (end < text->size && !text_separates(text->bytes[end])) {
        end++;
    }
    span word = {text->bytes + start, end - start};
    *text = (span){text->bytes + end, text->size - end};
    return word;
}

static bool text_is_one_of(span word, const char *words) {
    char copy[sizeof "false"] = "";
    if (word.size >= sizeof copy) return false;
    memcpy(copy, word.bytes, word.size);
    return strlen(copy) == word.size && cf_is_one_of(copy, words);
}

/* Digits are exact at any size. Other forms, such as 2.0 and 1e3, must be whole numbers. */
static bool text_read_magnitude(span word, uint64_t *out) {
    size_t i = word.bytes[0] == '-' || word.bytes[0] == '+';
    bool is_plain = i < word.size;
    for (*out = 0; i < word.size && is_plain; i++) {
        unsigned digit = (unsigned)word.bytes[i] - '0';
        is_plain = digit < 10 && !__builtin_mul_overflow(*out, 10, out) &&
                   !__builtin_add_overflow(*out, digit, out);
    }
    if (is_plain) return true;
    double real;
    if (!text_to_double((const char *)word.bytes, word.size, &real)) return false;
    if (real != floor(real) || fabs(real) >= 0x1p53) return false;
    *out = (uint64_t)fabs(real);
    return true;
}

bool text_to_number(span word, arraydb_type type, number *out) {
    if (word.size == 0) return false;
    if (type_is_float(type)) {
        return text_to_double((const char *)word.bytes, word.size, &out->f) &&
               (type == ARRAYDB_FLOAT64 || isinf(out->f) || !isinf((float)out->f));
    }
    uint64_t magnitude;
    if (!text_read_magnitude(word, &magnitude)) {
        out->u = text_is_one_of(word, "t true");
        return type == ARRAYDB_BOOL && (out->u || text_is_one_of(word, "f false"));
    }
    bool is_negative = word.bytes[0] == '-' && magnitude > 0;
    uint64_t most =
        type == ARRAYDB_BOOL ? 1 : UINT64_MAX >> (64 - 8 * type_size(type) + type_is_signed(type));
    out->u = is_negative ? 0 - magnitude : magnitude;
    return is_negative ? type_is_signed(type) && magnitude - 1 <= most : magnitude <= most;
}

static int text_refuse_count(worker *w, span text, const arraydb_schema *schema, uint64_t wanted) {
    uint64_t found = 0;
    while (text_next_word(&text).size > 0) {
        found++;
    }
    return worker_fail(w, ARRAYDB_ERROR,
                       "the domain %s needs %" PRIu64 " values, and the text has %" PRIu64,
                       box_format(&schema->domain).text, wanted, found);
}

int text_read_view(worker *w, arena *a, span text, const arraydb_schema *schema, view *out) {
    static const char mark[] = "\xef\xbb\xbf"; /* of byte order */
    if (text.size >= strlen(mark) && memcmp(text.bytes, mark, strlen(mark)) == 0)
        text = (span){text.bytes + strlen(mark), text.size - strlen(mark)};
    uint64_t cells = box_cells(&schema->domain);
    uint64_t count = size_multiply(cells, (uint64_t)schema->field_count);
    if (count > text.size) return text_refuse_count(w, text, schema, count);
    uint8_t *values = arena_allocate(w, a, cells * view_cell_size(schema));
    uint8_t *nulls = arena_allocate(w, a, count);
    if (!values || !nulls) return ARRAYDB_NOMEM;
    span rest = text;
    uint8_t *next = values;
    for (size_t i = 0, field = 0; i < count; i++) {
        arraydb_type type = schema->fields[field].type;
        span word = text_next_word(&rest);
        if (word.size == 0) return text_refuse_count(w, text, schema, count);
        number value = {0};
        nulls[i] = !text_to_number(word, type, &value);
        if (nulls[i] && !text_is_one_of(word, "null nan -nan")) {
            return worker_fail(w, ARRAYDB_ERROR, "value %zu, \"%.*s\", does not fit %s", i + 1,
                               (int)BASE_MIN(word.size, TEXT_SHOWN), word.bytes, type_name(type));
        }
        number_store(type, value, next);
        next += type_size(type);
        field = field + 1 == (size_t)schema->field_count ? 0 : field + 1;
        int rc = i % TEXT_CELLS_UNCHECKED ? ARRAYDB_OK : worker_check_interrupt(w);
        if (rc != ARRAYDB_OK) return rc;
    }
    if (text_next_word(&rest).size > 0) return text_refuse_count(w, text, schema, count);
    return view_of_memory(w, a, schema, values, memchr(nulls, 1, (size_t)count) ? nulls : NULL,
                          out);
}
