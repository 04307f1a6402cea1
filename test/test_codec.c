/* test_codec.c: round trips, the documented format, damaged blocks and sizes. */
#include "../src/codec/codec.h"

#include "codec_sample.h"

#include <math.h>

#define GUARD_BYTE 0xa5
#define GUARD_CELLS 40

static runtime rt;
static worker *const w = &rt.caller;

static int start(void **state) {
    (void)state;
    runtime_init(&rt, NULL, &(arraydb_os){0});
    return 0;
}

static int stop(void **state) {
    (void)state;
    runtime_destroy(&rt);
    return 0;
}

/* ---- A block in a larger box, whose other cells are guards ---- */

typedef struct frame {
    const codec_format *format;
    size_t count; /* of cells in the box */
    size_t first;
    uint8_t *values;
    uint8_t *nulls;
    codec_cells cells;
} frame;

static void *allocate_filled(size_t size, int byte) {
    void *memory = malloc(BASE_MAX(size, 1));
    if (!memory) abort();
    return memset(memory, byte, size);
}

/* With no gap there are no guards either, so that the sanitizer sees any read outside. */
static frame frame_make(const codec_format *format, size_t gap) {
    size_t size = type_size(format->type);
    frame f = {.format = format, .first = gap ? GUARD_CELLS + gap : 0};
    f.cells.row_stride = format->columns + gap;
    f.cells.plane_stride = f.cells.row_stride * format->rows + gap;
    f.count = 2 * f.first + f.cells.plane_stride * format->planes;
    f.values = allocate_filled(f.count * size, GUARD_BYTE);
    f.nulls = allocate_filled(f.count, GUARD_BYTE);
    f.cells.values = f.values + f.first * size;
    f.cells.nulls = type_is_float(format->type) ? NULL : f.nulls + f.first;
    return f;
}

static void frame_free(frame *f) {
    free(f->values);
    free(f->nulls);
}

static void frame_put(frame *f, const twin_cells *cells, bool with_nulls) {
    size_t size = type_size(f->format->type);
    size_t i = 0;
    for (size_t plane = 0; plane < f->format->planes; plane++) {
        for (size_t row = 0; row < f->format->rows; row++) {
            size_t at = f->first + plane * f->cells.plane_stride + row * f->cells.row_stride;
            for (size_t column = 0; column < f->format->columns; column++, i++, at++) {
                memcpy(f->values + at * size, &cells->bits[i], size);
                if (with_nulls) f->nulls[at] = cells->nulls[i];
            }
        }
    }
}

static void frame_check(const frame *f, const frame *expected) {
    assert_int_equal(memcmp(f->values, expected->values, f->count * type_size(f->format->type)), 0);
    assert_int_equal(memcmp(f->nulls, expected->nulls, f->count), 0);
}

/* ---- Both directions, on every instruction set ---- */

static bool has_nulls(const sample *s) {
    return memchr(s->cells.nulls, 1, sample_count(&s->format));
}

/* The caller frees the bytes. */
static span encode_as(arraydb_codec codec, cpu_isa isa, const sample *s, size_t gap) {
    frame f = frame_make(&s->format, gap);
    frame_put(&f, &s->cells, true);
    if (!has_nulls(s) && gap % 2) f.cells.nulls = NULL;
    size_t bound = codec_bound(&s->format);
    uint8_t *bytes = allocate_filled(bound, (int)gap);
    size_t size = 0;
    rt.isa = isa;
    assert_int_equal(codec_encode_as(w, codec, &s->format, &f.cells, bytes, &size), ARRAYDB_OK);
    assert_in_range(size, 1, bound);
    assert_in_range(bound, 1, 1 << 17);
    frame_free(&f);
    return (span){bytes, size};
}

static span encode_with(cpu_isa isa, const sample *s, size_t gap) {
    return encode_as(ARRAYDB_CODEC_FAST, isa, s, gap);
}

/* What is left in scratch memory must not matter. */
static void spoil_scratch(test_random *random) {
    enum {
        SIZE = 48 << 10
    };
    scratch_mark mark = scratch_save(w);
    void *memory = scratch_allocate(w, SIZE);
    assert_non_null(memory);
    memset(memory, (uint8_t)test_random_bits(random), SIZE);
    scratch_restore(w, mark);
}

/* The decoder must give these cells and touch nothing else; or, for NULL, refuse the block. */
static void check_decoding(test_random *random, const codec_format *format, span block,
                           const twin_cells *expected, bool with_nulls) {
    size_t skew = (size_t)test_random_between(random, 0, 3);
    uint8_t *copy =
        allocate_filled(skew + block.size + CODEC_PADDING, (uint8_t)test_random_bits(random));
    block.bytes = memcpy(copy + skew, block.bytes, block.size);
    size_t gap = (size_t)test_random_between(random, 0, 3);
    frame wanted = frame_make(format, gap);
    if (expected) {
        frame_put(&wanted, expected, with_nulls);
        assert_int_equal(codec_has_nulls(format, block), with_nulls);
    }
    for (cpu_isa isa = CPU_BASELINE; isa <= cpu_detect(); isa++) {
        frame f = frame_make(format, gap);
        spoil_scratch(random);
        rt.isa = isa;
        int rc = codec_decode(w, format, block, &f.cells);
        assert_int_equal(rc, expected ? ARRAYDB_OK : ARRAYDB_CORRUPT);
        if (expected) {
            frame_check(&f, &wanted);
        } else {
            static const twin_cells zeros;
            assert_contains(w->message, "malformed");
            frame_put(&f, &zeros, true);
            frame_put(&wanted, &zeros, true);
            frame_check(&f, &wanted);
        }
        frame_free(&f);
    }
    frame_free(&wanted);
    free(copy);
}

typedef struct outcome {
    uint32_t features;
    size_t size;
} outcome;

static outcome round_trip_as(arraydb_codec codec, test_random *random, const sample *s) {
    span block = encode_as(codec, CPU_BASELINE, s, 0);
    for (cpu_isa isa = CPU_BASELINE; isa <= cpu_detect(); isa++) {
        spoil_scratch(random);
        span again = encode_as(codec, isa, s, (size_t)test_random_between(random, 0, 3));
        assert_int_equal(again.size, block.size);
        assert_int_equal(memcmp(again.bytes, block.bytes, block.size), 0);
        free((void *)again.bytes);
    }
    static twin_cells decoded;
    outcome result = {twin_decode(&s->format, block, &decoded), block.size};
    assert_int_not_equal(result.features, 0);
    for (size_t i = 0; i < sample_count(&s->format); i++) {
        uint64_t expected = s->cells.nulls[i] ? 0 : s->cells.bits[i];
        if (decoded.bits[i] != expected || decoded.nulls[i] != s->cells.nulls[i]) {
            fail_msg("cell %zu is %" PRIx64 ", not %" PRIx64, i, decoded.bits[i], expected);
        }
    }
    check_decoding(random, &s->format, block, &decoded, has_nulls(s));
    free((void *)block.bytes);
    return result;
}

static outcome round_trip(test_random *random, const sample *s) {
    return round_trip_as(ARRAYDB_CODEC_FAST, random, s);
}

static uint32_t features_of(arraydb_type type) {
    uint32_t all = TWIN_BIT(TWIN_FEATURE_COUNT) - 1;
    if (type != ARRAYDB_FLOAT64) all &= ~TWIN_BIT(TWIN_NARROW);
    if (type_is_float(type)) return all;
    if (type == ARRAYDB_BOOL) {
        return TWIN_BIT(TWIN_RAW) | TWIN_BIT(TWIN_CONSTANT) | TWIN_BIT(TWIN_PACKED) |
               TWIN_BIT(TWIN_EMPTY) | TWIN_BIT(TWIN_MASK) | TWIN_BIT(TWIN_TURNED);
    }
    return all & ~(TWIN_BIT(TWIN_NAN) | TWIN_BIT(TWIN_PAYLOADS) | TWIN_BIT(TWIN_ERRORS) |
                   TWIN_BIT(TWIN_ROTATED) | TWIN_BIT(TWIN_BINARY) | TWIN_BIT(TWIN_DECIMAL) |
                   TWIN_BIT(TWIN_SCALED));
}

/* Goes on past the usual rounds until each type has used all that it can. */
static void random_blocks_reach_every_mode(void **state) {
    (void)state;
    enum {
        MOST_EXTRA_ROUNDS = 20000
    };
    test_random random = test_random_start();
    static sample s;
    for (arraydb_type type = ARRAYDB_BOOL; type <= ARRAYDB_FLOAT64; type++) {
        int rounds = test_rounds(type_is_float(type) ? 1500 : 300);
        uint32_t missing = features_of(type);
        for (int round = 0; round < rounds + (missing ? MOST_EXTRA_ROUNDS : 0); round++) {
            sample_make(&random, type, &s);
            missing &= ~round_trip(&random, &s).features;
        }
        if (missing) fail_msg("no %s block had features %#x", type_name(type), missing);
    }
}

static void other_codecs_round_trip_and_compact_is_never_larger(void **state) {
    (void)state;
    test_random random = test_random_start();
    static sample s;
    int shorter = 0;
    for (int round = 0; round < test_rounds(400); round++) {
        sample_make(&random, (arraydb_type)(ARRAYDB_BOOL + round % ARRAYDB_FLOAT64), &s);
        outcome none = round_trip_as(ARRAYDB_CODEC_NONE, &random, &s);
        assert_true(none.features & (TWIN_BIT(TWIN_RAW) | TWIN_BIT(TWIN_EMPTY)));
        size_t compact = round_trip_as(ARRAYDB_CODEC_COMPACT, &random, &s).size;
        span fast = encode_with(CPU_BASELINE, &s, 0);
        assert_in_range(compact, 1, fast.size);
        shorter += compact < fast.size;
        free((void *)fast.bytes);
    }
    assert_true(shorter > 40);
}

/* ---- Damage ---- */

static span damage(test_random *random, span block, uint8_t *bytes) {
    memcpy(bytes, block.bytes, block.size);
    int64_t last = (int64_t)block.size - 1;
    int64_t kind = test_random_between(random, 0, 9);
    if (kind == 0) return (span){bytes, (size_t)test_random_between(random, 0, last)};
    if (kind == 1) return (span){bytes, block.size + 1};
    for (int64_t hits = test_random_between(random, 1, 2); hits > 0; hits--) {
        /* Most of the structure is at the two ends. */
        int64_t at = test_random_between(random, 0, kind < 8 ? BASE_MIN(last, 3 * kind) : last);
        uint64_t bits = test_random_bits(random);
        bytes[kind == 7 ? last - at : at] ^= (uint8_t)(bits & 8 ? 1U << bits % 8 : bits >> 8);
    }
    return (span){bytes, block.size};
}

static void damaged_blocks_decode_as_documented_or_fail(void **state) {
    (void)state;
    test_random random = test_random_start();
    static sample s;
    static twin_cells decoded;
    static uint8_t bytes[1 << 17];
    int outcomes[2] = {0};
    for (int round = 0; round < test_rounds(900); round++) {
        int64_t type = test_random_between(&random, ARRAYDB_BOOL, ARRAYDB_FLOAT64 + 4);
        sample_make(&random,
                    (arraydb_type)(type > ARRAYDB_FLOAT64 ? ARRAYDB_FLOAT32 + type % 2 : type), &s);
        arraydb_codec codec = round % 4 ? ARRAYDB_CODEC_FAST : ARRAYDB_CODEC_COMPACT;
        span block = encode_as(codec, CPU_BASELINE, &s, 0);
        for (int i = 0; i < 10; i++) {
            span damaged = damage(&random, block, bytes);
            uint32_t features = twin_decode(&s.format, damaged, &decoded);
            bool with_nulls = (features & (TWIN_BIT(TWIN_MASK) | TWIN_BIT(TWIN_EMPTY))) &&
                              !type_is_float(s.format.type);
            check_decoding(&random, &s.format, damaged, features ? &decoded : NULL, with_nulls);
            outcomes[features != 0]++;
        }
        free((void *)block.bytes);
    }
    assert_true(outcomes[false] > 1000 && outcomes[true] > 1000);
}

/* ---- Known blocks ---- */

/* Worked out by hand from doc/format-codec.md. */
static void a_documented_block_decodes(void **state) {
    (void)state;
    static const uint8_t bytes[] = {
        0x06,                         /* packed, with a mask */
        0x01, 0x01, 0x00, 0x04, 0x00, /* cell 2 is null */
        0x01, 0xc8, 0x01,             /* from the left, origin 100 */
        0x82, 0x00,                   /* every width is 2, and there are patches */
        0,    2,    1,    2,    0,    3, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0, /* 0 +1 -1 +1 0 -2 +1 */
        0x05, 0x64, 0x00, /* number 4 is 100 << 2, which is +200 */
    };
    static const twin_cells expected = {{100, 101, 0, 100, 101, 301, 299, 300}, {0, 0, 1}};
    test_random random = test_random_start();
    codec_format format = {ARRAYDB_INT16, 1, 1, 8, 0, 0};
    check_decoding(&random, &format, (span){bytes, sizeof bytes}, &expected, true);

    int16_t values[8];
    codec_cells no_nulls = {values, NULL, 8, 8};
    assert_int_equal(codec_decode(w, &format, (span){bytes, sizeof bytes}, &no_nulls),
                     ARRAYDB_CORRUPT);
    assert_contains(w->message, "nulls");
}

static void impossible_fields_are_refused(void **state) {
    (void)state;
    static const struct {
        arraydb_type type;
        uint32_t planes;
        size_t size;
        uint8_t bytes[48];
    } cases[] = {
        {ARRAYDB_INT16, 1, 4, {0x05, 0x00, 7}},                           /* a mask of no nulls */
        {ARRAYDB_FLOAT32, 1, 6, {0x02, 0x31, 23, 0, 0, 0}},               /* 23 decimals */
        {ARRAYDB_FLOAT32, 1, 6, {0x02, 0x31, 0xff, 0, 0, 0}},             /* -1 decimals */
        {ARRAYDB_INT16, 1, 8, {0x42, 0x01, 16, 0, 0, 0, 0, 0}},           /* a shift of 16 */
        {ARRAYDB_INT16, 17, 24, {0x42, 0x01, 0x80}},                      /* 17 bases */
        {ARRAYDB_INT16, 1, 8, {0x02, 0x01, 0, 0x80, 0, 17, 1, 0}},        /* patch 16 of 16 */
        {ARRAYDB_INT16, 1, 40, {0x02, 0x01, 0, 0x90, 0, [37] = 1, 1, 0}}, /* no room to patch */
    };
    test_random random = test_random_start();
    for (size_t i = 0; i < BASE_COUNT(cases); i++) {
        codec_format format = {cases[i].type, cases[i].planes, 2, 8, 0, 0};
        check_decoding(&random, &format, (span){cases[i].bytes, cases[i].size}, NULL, false);
    }
}

/* ---- Sizes ---- */

#define NOISE_BITS 6

/* Each of these hides NOISE_BITS of information in a cell of a 4 x 16 x 16 block. */
typedef double (*disguise)(double noise, size_t i);

static double as_whole(double noise, size_t i) {
    (void)i;
    return noise - 20;
}

static double as_sixteenths(double noise, size_t i) {
    return as_whole(noise, i) / 16;
}

static double as_decimals(double noise, size_t i) {
    return i == 77 ? -0.0 : as_whole(noise, i) / 1000;
}

static double as_single_decimals(double noise, size_t i) {
    return (float)as_decimals(noise, i);
}

static double as_scaled(double noise, size_t i) {
    return as_whole(noise, i) * 0.0457777642 + 1500;
}

static double as_grib(double noise, size_t i) {
    size_t plane = i / 256;
    return 280 + noise / 512 + (double)plane / 16384;
}

static double as_sea(double noise, size_t i) {
    return i % 16 < i / 16 % 16 ? NAN : noise;
}

static void floats_take_the_room_of_their_information(void **state) {
    (void)state;
    static const disguise disguises[] = {as_whole,  as_sixteenths, as_decimals, as_single_decimals,
                                         as_scaled, as_grib,       as_sea};
    test_random random = test_random_start();
    static sample s;
    for (arraydb_type type = ARRAYDB_FLOAT32; type <= ARRAYDB_FLOAT64; type++) {
        for (size_t kind = 0; kind < BASE_COUNT(disguises); kind++) {
            s.format = (codec_format){
                type, 4, 16, 16, disguises[kind] == as_scaled ? 0.0457777642 : 0, 1500};
            size_t live = 0;
            for (size_t i = 0; i < sample_count(&s.format); i++) {
                double value =
                    disguises[kind]((double)(test_random_bits(&random) >> (64 - NOISE_BITS)), i);
                s.cells.bits[i] = twin_float_bits(value, type_size(type));
                if (!isnan(value)) live++;
            }
            assert_in_range(round_trip(&random, &s).size, 1, live * (NOISE_BITS + 1) / 8 + 64);
        }
    }
}

static void plain_blocks_take_a_few_bytes(void **state) {
    (void)state;
    test_random random = test_random_start();
    static sample s = {.format = {ARRAYDB_INT64, 1, 1, 4096, 0, 0}};
    assert_int_equal(round_trip(&random, &s).size, 1 + sizeof(int64_t));
    for (size_t i = 0; i < s.format.columns; i++) {
        s.cells.bits[i] = 1700000000000000000 + (uint64_t)i * 1000000007;
    }
    assert_in_range(round_trip(&random, &s).size, 1, 32);
    memset(s.cells.nulls, 1, s.format.columns);
    assert_int_equal(round_trip(&random, &s).size, 1);
}

static void random_bits_grow_by_one_byte(void **state) {
    (void)state;
    test_random random = test_random_start();
    static sample s = {.format = {ARRAYDB_UINT64, 2, 64, 64, 0, 0}};
    for (size_t i = 0; i < CODEC_MAX_CELLS; i++) {
        s.cells.bits[i] = test_random_bits(&random);
    }
    assert_int_equal(round_trip(&random, &s).size, 1 + CODEC_MAX_CELLS * sizeof(uint64_t));
}

/* ---- Memory ---- */

static void *allocate_nothing(void *context, size_t size) {
    (void)context;
    (void)size;
    return NULL;
}

static void lack_of_memory_is_an_error(void **state) {
    (void)state;
    arraydb_allocator allocator = runtime_default_allocator();
    allocator.allocate = allocate_nothing;
    runtime poor;
    runtime_init(&poor, &allocator, &(arraydb_os){0});
    codec_format format = {ARRAYDB_UINT8, 1, 1, 1, 0, 0};
    uint8_t cell = 7;
    codec_cells cells = {&cell, NULL, 1, 1};
    uint8_t bytes[1024] = {0};
    size_t size = 0;
    assert_int_equal(codec_encode(&poor.caller, &format, &cells, bytes, &size), ARRAYDB_NOMEM);
    assert_int_equal(codec_decode(&poor.caller, &format, (span){bytes, 2}, &cells), ARRAYDB_NOMEM);
    runtime_destroy(&poor);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_blocks_reach_every_mode),
        cmocka_unit_test(other_codecs_round_trip_and_compact_is_never_larger),
        cmocka_unit_test(damaged_blocks_decode_as_documented_or_fail),
        cmocka_unit_test(a_documented_block_decodes),
        cmocka_unit_test(impossible_fields_are_refused),
        cmocka_unit_test(floats_take_the_room_of_their_information),
        cmocka_unit_test(plain_blocks_take_a_few_bytes),
        cmocka_unit_test(random_bits_grow_by_one_byte),
        cmocka_unit_test(lack_of_memory_is_an_error),
    };
    return cmocka_run_group_tests(tests, start, stop);
}
