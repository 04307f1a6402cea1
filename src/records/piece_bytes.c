/* piece_bytes.c: the encodings of text, blobs and WKB. Values that recur go into a dictionary, and
 * those that start or end like the one before leave that part out. */
#include "piece.h"

#define PIECE_SLOTS (8 * PIECE_ROWS)
#define PIECE_LONGEST_WORD 1024 /* longer values are not worth looking up */
#define PIECE_LEAST_SHARED 4    /* shared ends must save 1 part in so many */

#define PIECE_MIXER 0x9e3779b97f4a7c15

typedef struct piece_dictionary {
    size_t count;
    span words[PIECE_ROWS];
    uint8_t codes[PIECE_ROWS];
    uint64_t saved; /* bytes of values that recur */
} piece_dictionary;

static span piece_value(const arraydb_values *values, size_t row) {
    return (span){(const uint8_t *)values->values + values->offsets[row],
                  (size_t)(values->offsets[row + 1] - values->offsets[row])};
}

/* A call of the checksum would cost a short value more than all else. */
static size_t piece_hash(const worker *w, span word) {
    const uint8_t *at = word.bytes;
    size_t size = word.size;
    if (size > 16) return store_checksum(w, at, BASE_MIN(size, PIECE_LONGEST_WORD));
    uint64_t hash = size;
    if (size >= 8) {
        hash += bytes_load64(at) * PIECE_MIXER + __builtin_bswap64(bytes_load64(at + size - 8));
    } else if (size >= 4) {
        hash += (uint64_t)bytes_load32(at) << 32 | bytes_load32(at + size - 4);
    } else if (size > 0) {
        hash += (uint32_t)at[0] << 8 | (uint32_t)at[size / 2] << 16 | (uint32_t)at[size - 1] << 24;
    }
    return (size_t)((hash ^ hash >> 32) * PIECE_MIXER >> 40);
}

static void piece_make_dictionary(const worker *w, const arraydb_values *values, size_t first,
                                  size_t count, piece_dictionary *d) {
    uint16_t slots[PIECE_SLOTS] = {0}; /* a word's number, from 1 */
    d->count = 0;
    d->saved = 0;
    for (size_t i = 0; i < count; i++) {
        span word = piece_value(values, first + i);
        size_t slot = piece_hash(w, word);
        for (slot %= PIECE_SLOTS; slots[slot]; slot = (slot + 1) % PIECE_SLOTS) {
            span known = d->words[slots[slot] - 1];
            if (known.size == word.size && word.size <= PIECE_LONGEST_WORD &&
                key_compare(known, word) == 0) {
                break;
            }
        }
        if (slots[slot]) {
            d->saved += word.size;
        } else {
            d->words[d->count++] = word;
            slots[slot] = (uint16_t)d->count;
        }
        d->codes[i] = (uint8_t)(slots[slot] - 1);
    }
}

/* The bytes at the start and the end of each word that are those of the last one with any. */
typedef struct piece_ends {
    uint8_t heads[PIECE_ROWS];
    uint8_t tails[PIECE_ROWS];
} piece_ends;

/* These two count the equal bytes, up to `most`, eight at a time while both have so many left. */
static size_t piece_shared_head(span a, span b, size_t most) {
    size_t count = 0;
    for (; count < most && count + 8 <= BASE_MIN(a.size, b.size); count += 8) {
        uint64_t differ = bytes_load64(a.bytes + count) ^ bytes_load64(b.bytes + count);
        if (differ) return BASE_MIN(count + (size_t)__builtin_ctzll(differ) / 8, most);
    }
    while (count < most && a.bytes[count] == b.bytes[count]) {
        count++;
    }
    return BASE_MIN(count, most);
}

static size_t piece_shared_tail(span a, span b, size_t most) {
    const uint8_t *a_end = a.bytes + a.size;
    const uint8_t *b_end = b.bytes + b.size;
    size_t count = 0;
    for (; count < most && count + 8 <= BASE_MIN(a.size, b.size); count += 8) {
        uint64_t differ = bytes_load64(a_end - count - 8) ^ bytes_load64(b_end - count - 8);
        if (differ) return BASE_MIN(count + (size_t)__builtin_clzll(differ) / 8, most);
    }
    while (count < most && *(a_end - count - 1) == *(b_end - count - 1)) {
        count++;
    }
    return BASE_MIN(count, most);
}

/* Returns whether leaving them out pays. */
static bool piece_find_ends(const span *words, size_t count, piece_ends *out) {
    uint64_t shared = 0;
    uint64_t total = 0;
    span last = {(const uint8_t *)"", 0};
    for (size_t i = 0; i < count; i++) {
        span word = words[i];
        size_t both = BASE_MIN(word.size, last.size);
        size_t head = piece_shared_head(word, last, BASE_MIN(both, UINT8_MAX));
        size_t tail = piece_shared_tail(word, last, BASE_MIN(both - head, UINT8_MAX));
        out->heads[i] = (uint8_t)head;
        out->tails[i] = (uint8_t)tail;
        shared += head + tail;
        total += word.size;
        if (word.size > 0) last = word;
    }
    return shared > total / PIECE_LEAST_SHARED + sizeof(uint16_t) * count;
}

static int piece_put_words(worker *w, const span *words, const uint8_t *nulls, size_t count,
                           buffer *out) {
    piece_ends ends;
    bool shares = piece_find_ends(words, count, &ends);
    if (!shares) ends = (piece_ends){0};
    uint32_t sizes[PIECE_ROWS] = {0};
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        sizes[i] = (uint32_t)(words[i].size - ends.heads[i] - ends.tails[i]);
        total += sizes[i];
    }
    int rc = piece_put_stream(w, ARRAYDB_UINT32, sizes, nulls, count, out);
    uint8_t *at = buffer_extend(w, out, total);
    for (size_t i = 0; at && i < count; at += sizes[i++]) {
        memcpy(at, words[i].bytes + ends.heads[i], sizes[i]);
    }
    if (rc == ARRAYDB_OK && shares)
        rc = piece_put_stream(w, ARRAYDB_UINT8, ends.heads, NULL, count, out);
    if (rc == ARRAYDB_OK && shares)
        rc = piece_put_stream(w, ARRAYDB_UINT8, ends.tails, NULL, count, out);
    return rc == ARRAYDB_OK ? buffer_status(out) : rc;
}

int piece_put_bytes(worker *w, const arraydb_values *values, size_t first, size_t count,
                    buffer *out) {
    const uint8_t *nulls = values->nulls ? values->nulls + first : NULL;
    piece_dictionary d;
    piece_make_dictionary(w, values, first, count, &d);
    if (d.saved > count / 2) {
        ledger_put_varint(w, out, d.count);
        int rc = piece_put_stream(w, ARRAYDB_UINT8, d.codes, nulls, count, out);
        return rc == ARRAYDB_OK ? piece_put_words(w, d.words, NULL, d.count, out) : rc;
    }
    for (size_t i = 0; i < count; i++) {
        d.words[i] = piece_value(values, first + i);
    }
    ledger_put_varint(w, out, 0);
    return piece_put_words(w, d.words, nulls, count, out);
}

/* Makes whole words of their middles, in scratch memory. */
static int piece_restore_ends(worker *w, bytes_reader *in, size_t count, span *words) {
    piece_ends ends;
    int rc = piece_get_stream(w, in, ARRAYDB_UINT8, count, ends.heads, NULL, NULL);
    if (rc == ARRAYDB_OK)
        rc = piece_get_stream(w, in, ARRAYDB_UINT8, count, ends.tails, NULL, NULL);
    if (rc != ARRAYDB_OK) return rc;
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += words[i].size + ends.heads[i] + ends.tails[i];
    }
    uint8_t *at = scratch_allocate(w, total);
    if (!at) return ARRAYDB_NOMEM;
    span last = {at, 0};
    for (size_t i = 0; i < count; i++) {
        size_t head = ends.heads[i];
        size_t tail = ends.tails[i];
        if (head + tail > last.size) return piece_malformed(w);
        memcpy(at, last.bytes, head);
        memcpy(at + head, words[i].bytes, words[i].size);
        memcpy(at + head + words[i].size, last.bytes + last.size - tail, tail);
        words[i] = (span){at, head + words[i].size + tail};
        at += words[i].size;
        if (words[i].size > 0) last = words[i];
    }
    return ARRAYDB_OK;
}

static int piece_get_words(worker *w, bytes_reader *in, size_t count, span *words, uint8_t *nulls,
                           bool *has_nulls) {
    uint32_t sizes[PIECE_ROWS];
    int rc = piece_get_stream(w, in, ARRAYDB_UINT32, count, sizes, nulls, has_nulls);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < count; i++) {
        words[i] = (span){bytes_take(in, sizes[i]), sizes[i]};
    }
    if (in->failed) return piece_malformed(w);
    return in->left > 0 ? piece_restore_ends(w, in, count, words) : ARRAYDB_OK;
}

int piece_get_bytes(worker *w, bytes_reader *in, size_t count, span *values, uint8_t *nulls,
                    bool *has_nulls) {
    uint64_t word_count = bytes_read_varint(in);
    if (word_count == 0) return piece_get_words(w, in, count, values, nulls, has_nulls);
    if (word_count > count) return piece_malformed(w);
    uint8_t codes[PIECE_ROWS];
    span words[PIECE_ROWS];
    int rc = piece_get_stream(w, in, ARRAYDB_UINT8, count, codes, nulls, has_nulls);
    if (rc == ARRAYDB_OK) rc = piece_get_words(w, in, (size_t)word_count, words, NULL, NULL);
    if (rc != ARRAYDB_OK) return rc;
    for (size_t i = 0; i < count; i++) {
        if (codes[i] >= word_count) return piece_malformed(w);
        values[i] = words[codes[i]];
        if (*has_nulls && nulls[i]) values[i].size = 0;
    }
    return ARRAYDB_OK;
}
