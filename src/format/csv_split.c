/* csv_split.c: cuts text into rows and fields.
 *
 * S1. A quote opens a quoted field only at the start of a field, blanks aside. Elsewhere it is a
 *     character, as in 5" pipe. csv_whole_rows() and csv_split() must agree on this.
 * S2. A cursor's text ends with a line end, so no loop in a field tests for the text's end. */
#include "csv_parts.h"

static bool csv_ends_line(uint8_t c) {
    return c == '\n' || c == '\r';
}

uint64_t csv_count_lines(span text) {
    if (text.size == 0) return 0;
    uint32_t count = csv_ends_line(text.bytes[text.size - 1]);
    for (size_t i = 0; i + 1 < text.size; i++) {
        bool is_lone_return = (text.bytes[i] == '\r') & (text.bytes[i + 1] != '\n');
        count += (uint32_t)((text.bytes[i] == '\n') | is_lone_return);
    }
    return count;
}

uint64_t csv_line_at(const csv_cursor *c, size_t offset) {
    return c->first_line + csv_count_lines((span){c->text.bytes, offset});
}

int csv_check_text(worker *w, const csv_cursor *c, size_t size) {
    size_t valid = csv_valid_size((span){c->text.bytes, size});
    if (valid == size) return ARRAYDB_OK;
    return worker_fail(w, ARRAYDB_ERROR,
                       "line %" PRIu64 " is not UTF-8, at the byte 0x%02X: name the file's "
                       "encoding, as in --encoding windows-1252",
                       csv_line_at(c, valid), c->text.bytes[valid]);
}

/* The quote that closes a field, or NULL. */
static const uint8_t *csv_closing_quote(const uint8_t *at, const uint8_t *end, bool *has_pairs) {
    while ((at = memchr(at, '"', (size_t)(end - at))) && at + 1 < end && at[1] == '"') {
        *has_pairs = true;
        at += 2;
    }
    return at;
}

static bool csv_opens_field(const uint8_t *start, const uint8_t *quote, uint8_t separator) {
    while (quote > start && quote[-1] == ' ' && separator != ' ') {
        quote--;
    }
    return quote == start || quote[-1] == separator || csv_ends_line(quote[-1]);
}

/* Goes from quote to quote, and looks for line ends only between quoted fields. */
size_t csv_whole_rows(span text, uint8_t separator) {
    const uint8_t *end = text.bytes + text.size;
    if (text.size > 0 && end[-1] == '\r') end--; /* it may be half of a line end */
    const uint8_t *cut = text.bytes;
    bool has_pairs;
    for (const uint8_t *at = text.bytes; at && at < end;) {
        const uint8_t *quote = memchr(at, '"', (size_t)(end - at));
        const uint8_t *last = quote ? quote : end;
        while (last > at && !csv_ends_line(last[-1])) {
            last--;
        }
        if (last > at) cut = last;
        if (quote && csv_opens_field(text.bytes, quote, separator)) {
            quote = csv_closing_quote(quote + 1, end, &has_pairs);
        }
        at = quote ? quote + 1 : NULL;
    }
    return (size_t)(cut - text.bytes);
}

static const uint8_t *csv_take_bare(const uint8_t *start, const uint8_t *at, uint8_t separator,
                                    csv_field *out) {
    while (*at != separator && (*at > '\r' || !csv_ends_line(*at))) {
        at++;
    }
    const uint8_t *last = at;
    while (last > start && (last[-1] == ' ' || last[-1] == '\0')) {
        last--;
    }
    *out = (csv_field){.text = {start, (size_t)(last - start)}};
    return at;
}

/* Returns the byte after the field, or NULL after describing what is wrong with it. */
static const uint8_t *csv_take_quoted(worker *w, const csv_cursor *c, const uint8_t *start,
                                      csv_field *out) {
    *out = (csv_field){.is_quoted = true};
    const uint8_t *close =
        csv_closing_quote(start + 1, c->text.bytes + c->text.size, &out->has_pairs);
    if (close) {
        out->text = (span){start + 1, (size_t)(close - start - 1)};
        const uint8_t *after = close + 1;
        while (*after == ' ' && c->separator != ' ') {
            after++;
        }
        if (*after == c->separator || csv_ends_line(*after)) return after;
        /* As in: "Big" Bob */
        const uint8_t *end = csv_take_bare(start, start, c->separator, out);
        if (end > close) return end;
    }
    worker_describe(w, "line %" PRIu64 " opens a quote that %s",
                    csv_line_at(c, (size_t)(start - c->text.bytes)),
                    close ? "does not close at the end of a field" : "never closes");
    return NULL;
}

int csv_split(worker *w, csv_cursor *c, csv_field *fields, size_t room, size_t *count) {
    const uint8_t separator = c->separator;
    *count = 0;
    while (c->next < c->text.size) {
        c->row = c->next;
        const uint8_t *at = c->text.bytes + c->next;
        size_t found = 0;
        bool has_value = false;
        do {
            csv_field spare;
            csv_field *field = found < room ? &fields[found] : &spare;
            while (*at == ' ') {
                at++;
            }
            if (separator == ' ' && csv_ends_line(*at)) continue; /* blanks at the end of a row */
            at = *at == '"' ? csv_take_quoted(w, c, at, field)
                            : csv_take_bare(at, at, separator, field);
            if (!at) return ARRAYDB_ERROR;
            has_value |= field->text.size > 0 || field->is_quoted;
            found++;
        } while (*at++ == separator);
        c->next = (size_t)(at - c->text.bytes);
        if (at[-1] == '\r' && c->next < c->text.size && *at == '\n') c->next++;
        if (!has_value) continue;
        *count = found;
        break;
    }
    return ARRAYDB_OK;
}

int csv_split_exactly(worker *w, csv_cursor *c, csv_field *fields, size_t width, bool *found) {
    size_t count;
    int rc = csv_split(w, c, fields, width, &count);
    *found = count > 0;
    if (rc != ARRAYDB_OK || count == 0 || count == width) return rc;
    return worker_fail(w, ARRAYDB_ERROR, "line %" PRIu64 " has %zu field%s, but the header has %zu",
                       csv_line_at(c, c->row), count, count == 1 ? "" : "s", width);
}

bool csv_needs_guard(span text) {
    size_t at = 0;
    while (at < text.size && text.bytes[at] == '\'') {
        at++;
    }
    return at < text.size && text.bytes[at] && strchr("=+-@\t\r", text.bytes[at]);
}

void csv_append_text(worker *w, const csv_field *field, buffer *out) {
    span text = field->text;
    if (text.size == 0) return;
    size_t at = text.bytes[0] == '\'' && csv_needs_guard(text);
    const uint8_t *quote;
    while (field->has_pairs && (quote = memchr(text.bytes + at, '"', text.size - at))) {
        size_t after = (size_t)(quote - text.bytes) + 1;
        buffer_append(w, out, text.bytes + at, after - at);
        at = after + 1;
    }
    buffer_append(w, out, text.bytes + at, text.size - at);
}

int csv_shown(span text) {
    return (int)csv_valid_size((span){text.bytes, BASE_MIN(text.size, CSV_SHOWN)});
}
