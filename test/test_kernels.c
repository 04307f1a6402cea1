/* test_kernels.c: every cell-wise kernel, on every instruction set, against a scalar twin. */
#include "edge_values.h"

#include "../src/query/kernel.h"

#include <math.h>

#define MOST_CELLS 1100
#define MOST_SHIFT 16 /* cells before the first, which vary the alignment */
#define ROOM ((MOST_CELLS + 2 * MOST_SHIFT) * sizeof(number))
#define UNTOUCHED 0xa5

typedef struct subject {
    operation op;
    arraydb_type operands[3];
    arraydb_type result;
    kernel variants[CPU_ISA_COUNT];
} subject;

typedef struct outcome {
    number value;
    bool flagged;
    bool any_value; /* so long as the instruction sets agree */
    bool any_zero;  /* of either sign */
} outcome;

static outcome real(double value) {
    return (outcome){.value.f = value};
}

static outcome whole(uint64_t value) {
    return (outcome){.value.u = value};
}

static outcome flag_if(bool flagged, outcome otherwise) {
    return flagged ? (outcome){.flagged = true, .any_value = true} : otherwise;
}

static outcome unknown(const subject *s) {
    fail_msg("operation %d on %s has no twin", s->op, type_name(s->operands[0]));
    return whole(0);
}

/* ---- The twins ---- */

static outcome twin_cast(arraydb_type from, arraydb_type to, number x) {
    if (type_is_float(from) && !type_is_float(to) && isnan(x.f)) return flag_if(true, whole(0));
    return (outcome){.value = edge_cast(from, to, x)};
}

/* For these four operations, rounding a double to a float gives what IEEE float32 does. */
static outcome twin_real(const subject *s, double x, double y) {
    bool has_nan = isunordered(x, y);
    switch (s->op) {
    case OPERATION_ADD:
        return real(x + y);
    case OPERATION_SUBTRACT:
        return real(x - y);
    case OPERATION_MULTIPLY:
        return real(x * y);
    case OPERATION_DIVIDE:
        return real(y == 0 ? NAN : x / y);
    case OPERATION_ADD_PRESENT:
        return (outcome){.value.f = isnan(x) ? y : isnan(y) ? x : x + y, .any_zero = has_nan};
    case OPERATION_MIN:
        return (outcome){.value.f = has_nan ? NAN : fmin(x, y), .any_zero = x == y};
    case OPERATION_MAX:
        return (outcome){.value.f = has_nan ? NAN : fmax(x, y), .any_zero = x == y};
    case OPERATION_REMAINDER:
        return real(fmod(x, y));
    case OPERATION_ABS:
        return real(fabs(x));
    case OPERATION_CEIL:
        return real(ceil(x));
    case OPERATION_FLOOR:
        return real(floor(x));
    case OPERATION_ROUND:
        return real(round(x));
    case OPERATION_SQRT:
        return real(sqrt(x));
    case OPERATION_EQUAL:
        return flag_if(has_nan, whole(x == y));
    case OPERATION_NOT_EQUAL:
        return flag_if(has_nan, whole(x != y));
    case OPERATION_LESS:
        return flag_if(has_nan, whole(x < y));
    case OPERATION_LESS_EQUAL:
        return flag_if(has_nan, whole(x <= y));
    case OPERATION_IS_NULL:
        return whole((bool)isnan(x));
    default:
        return unknown(s);
    }
}

/* Their accuracy is test_math.c's to check. */
static int elementary_operand_count(operation op) {
    static const operation unary[] = {OPERATION_EXP,  OPERATION_LN,   OPERATION_LOG10,
                                      OPERATION_SIN,  OPERATION_COS,  OPERATION_TAN,
                                      OPERATION_SINH, OPERATION_COSH, OPERATION_TANH,
                                      OPERATION_ASIN, OPERATION_ACOS, OPERATION_ATAN};
    for (size_t i = 0; i < BASE_COUNT(unary); i++) {
        if (op == unary[i]) return 1;
    }
    return op == OPERATION_POWER || op == OPERATION_ATAN2 ? 2 : 0;
}

#define CHECKED(overflows)                                              \
    (is_signed ? overflows(x.i, y.i, &r.i) : overflows(x.u, y.u, &r.u)) \
        ? flag_if(true, whole(0))                                       \
        : flag_if(edge_wrap(type, r).u != r.u, whole(r.u))

static outcome twin_integer(const subject *s, number x, number y) {
    arraydb_type type = s->operands[0];
    bool is_signed = type_is_signed(type);
    bool is_less = is_signed ? x.i < y.i : x.u < y.u;
    number r;
    switch (s->op) {
    case OPERATION_ADD:
    case OPERATION_ADD_PRESENT:
        return whole(x.u + y.u);
    case OPERATION_SUBTRACT:
        return whole(x.u - y.u);
    case OPERATION_MULTIPLY:
        return whole(x.u * y.u);
    case OPERATION_ADD_CHECKED:
        return CHECKED(__builtin_add_overflow);
    case OPERATION_SUBTRACT_CHECKED:
        return CHECKED(__builtin_sub_overflow);
    case OPERATION_MULTIPLY_CHECKED:
        return CHECKED(__builtin_mul_overflow);
    case OPERATION_QUOTIENT:
        if (y.u == 0) return whole(x.u);
        if (is_signed && y.i == -1) return flag_if(x.i == edge_least(type), whole(0 - x.u));
        return whole(is_signed ? (uint64_t)(x.i / y.i) : x.u / y.u);
    case OPERATION_REMAINDER:
        if (y.u == 0 || (is_signed && y.i == -1)) return whole(0);
        return whole(is_signed ? (uint64_t)(x.i % y.i) : x.u % y.u);
    case OPERATION_MIN:
        return whole(is_less ? x.u : y.u);
    case OPERATION_MAX:
        return whole(is_less ? y.u : x.u);
    case OPERATION_BIT:
        return whole(y.u < 8 * type_size(type) ? (x.u >> y.u) & 1 : 0);
    case OPERATION_EQUAL:
        return whole(x.u == y.u);
    case OPERATION_NOT_EQUAL:
        return whole(x.u != y.u);
    case OPERATION_LESS:
        return whole(is_less);
    case OPERATION_LESS_EQUAL:
        return whole(is_less || x.u == y.u);
    case OPERATION_AND:
        return whole(x.u && y.u);
    case OPERATION_OR:
        return whole(x.u || y.u);
    case OPERATION_AND_NOT:
        return whole(x.u && !y.u);
    default:
        return unknown(s);
    }
}

static bool is_ratio(operation op) {
    return op == OPERATION_RATIO_ABOVE || op == OPERATION_RATIO_FROM;
}

static outcome twin_ratio(operation op, int64_t x, int64_t y, uint64_t ratio) {
    int64_t gap = x * (int32_t)(ratio >> 32) - y * (int32_t)ratio;
    outcome o = flag_if(y == 0, whole(op == OPERATION_RATIO_ABOVE ? gap > 0 : gap >= 0));
    o.any_value |= gap != (int32_t)gap;
    return o;
}

static bool is_contrast(operation op) {
    return op == OPERATION_CONTRAST_ABOVE || op == OPERATION_CONTRAST_FROM;
}

static outcome twin_contrast(operation op, int64_t x, int64_t y, uint64_t ratio) {
    int64_t gap = x * (int64_t)(ratio >> 32) - y * (uint32_t)ratio;
    return flag_if(x + y == 0, whole(op == OPERATION_CONTRAST_ABOVE ? gap > 0 : gap >= 0));
}

static outcome twin(const subject *s, number x, number y, number z) {
    if (s->op == OPERATION_CAST) return twin_cast(s->operands[0], s->result, x);
    if (s->op == OPERATION_SELECT) return whole(x.u ? y.u : z.u);
    if (s->op == OPERATION_REQUIRE) return flag_if(!y.u, whole(x.u));
    if (is_ratio(s->op)) return twin_ratio(s->op, x.i, y.i, z.u);
    if (is_contrast(s->op)) return twin_contrast(s->op, x.i, y.i, z.u);
    int count = elementary_operand_count(s->op);
    if (count > 0) {
        return (outcome){.value.f = NAN, .any_value = !isunordered(x.f, count > 1 ? y.f : 0)};
    }
    return type_is_float(s->operands[0]) ? twin_real(s, x.f, y.f) : twin_integer(s, x, y);
}

/* ---- Running a kernel ---- */

typedef struct trial {
    size_t count;
    number operands[3][MOST_CELLS];
    outcome wanted[MOST_CELLS];
    bool any_flagged;
} trial;

static void make_trial(test_random *random, const subject *s, trial *t) {
    int64_t longest = test_random_between(random, 0, 7) == 0 ? MOST_CELLS : 150;
    t->count = (size_t)test_random_between(random, 1, longest);
    t->any_flagged = false;
    /* A lone wild cell shows whether each lane can raise the flag. */
    edge_style usual = (edge_style)test_random_between(random, 0, EDGE_STYLE_COUNT - 1);
    size_t lone = (size_t)(test_random_bits(random) % t->count);
    uint64_t ratio = (uint64_t)test_random_between(random, 1, 9) << 32;
    ratio |= (uint32_t)test_random_between(random, -9, 9);
    if (is_contrast(s->op)) {
        int64_t most = test_random_between(random, 0, 1) ? UINT16_MAX : 3;
        ratio = (uint64_t)test_random_between(random, 0, most) << 32;
        ratio |= (uint64_t)test_random_between(random, 0, most);
    }
    for (size_t i = 0; i < t->count; i++) {
        for (int k = 0; k < 3; k++) {
            t->operands[k][i] = edge_value(random, s->operands[k], i == lone ? EDGE_WILD : usual);
        }
        if (is_ratio(s->op) || is_contrast(s->op)) t->operands[2][i].u = ratio;
        t->wanted[i] = twin(s, t->operands[0][i], t->operands[1][i], t->operands[2][i]);
        t->wanted[i].value = edge_wrap(s->result, t->wanted[i].value);
        t->any_flagged |= t->wanted[i].flagged;
    }
}

static uint8_t *place(test_random *random, uint8_t *room, arraydb_type type) {
    return room + type_size(type) * (size_t)test_random_between(random, 1, MOST_SHIFT);
}

static void fail_cell(const subject *s, const trial *t, cpu_isa isa, size_t i, const char *got) {
    fail_msg("operation %d from %s to %s, instruction set %d, cell %zu of %zu: %s, %s and %s give "
             "%s, not %s%s",
             s->op, type_name(s->operands[0]), type_name(s->result), isa, i, t->count,
             edge_text(s->operands[0], t->operands[0][i]),
             edge_text(s->operands[1], t->operands[1][i]),
             edge_text(s->operands[2], t->operands[2][i]), got,
             edge_text(s->result, t->wanted[i].value), t->wanted[i].flagged ? " with a flag" : "");
}

/* Where the twin allows a choice, the first variant makes it for the rest. */
static void check_variant(test_random *random, const subject *s, trial *t, cpu_isa isa) {
    static _Alignas(64) uint8_t rooms[5][ROOM];
    uint8_t *in[3];
    for (int k = 0; k < 3; k++) {
        in[k] = place(random, rooms[k], s->operands[k]);
        for (size_t i = 0; i < t->count; i++) {
            number_store(s->operands[k], t->operands[k][i], in[k] + i * type_size(s->operands[k]));
        }
    }
    size_t size = type_size(s->result);
    uint8_t *out = place(random, memset(rooms[3], UNTOUCHED, ROOM), s->result);
    uint8_t *flags = place(random, memset(rooms[4], UNTOUCHED, ROOM), ARRAYDB_BOOL);
    bool flagged = s->variants[isa](out, in[0], in[1], in[2], t->count, NULL);
    if (flagged) s->variants[isa](out, in[0], in[1], in[2], t->count, flags);
    for (size_t i = 0; i < t->count; i++) {
        outcome *o = &t->wanted[i];
        number got = number_load(type_storage(s->result), out + i * size);
        if (o->any_value || (o->any_zero && got.f == o->value.f)) {
            *o = (outcome){.value = got, .flagged = o->flagged};
        }
        if (!edge_same(s->result, got, o->value))
            fail_cell(s, t, isa, i, edge_text(s->result, got));
        if ((flagged ? flags[i] : 0) != o->flagged) fail_cell(s, t, isa, i, "the wrong flag");
    }
    assert_int_equal(flagged, t->any_flagged);
    assert_true(out[-1] == UNTOUCHED && out[t->count * size] == UNTOUCHED);
    assert_true(flags[-1] == UNTOUCHED && flags[t->count] == UNTOUCHED);
}

static void check_subject(test_random *random, const subject *s) {
    static trial t;
    for (int round = 0; round < test_rounds(16); round++) {
        make_trial(random, s, &t);
        for (cpu_isa isa = CPU_BASELINE; isa <= cpu_detect(); isa++) {
            assert_non_null(s->variants[isa]);
            check_variant(random, s, &t, isa);
        }
    }
}

static subject describe(operation op, arraydb_type type) {
    subject s = {op, {type, type, type}, type, {NULL}};
    switch (op) {
    case OPERATION_RATIO_ABOVE:
    case OPERATION_RATIO_FROM:
    case OPERATION_CONTRAST_ABOVE:
    case OPERATION_CONTRAST_FROM:
        s.operands[2] = ARRAYDB_UINT64;
        s.result = ARRAYDB_BOOL;
        break;
    case OPERATION_BIT:
    case OPERATION_EQUAL:
    case OPERATION_NOT_EQUAL:
    case OPERATION_LESS:
    case OPERATION_LESS_EQUAL:
    case OPERATION_IS_NULL:
        s.result = ARRAYDB_BOOL;
        break;
    case OPERATION_AND:
    case OPERATION_OR:
    case OPERATION_AND_NOT:
        s = (subject){op, {ARRAYDB_BOOL, ARRAYDB_BOOL, ARRAYDB_BOOL}, ARRAYDB_BOOL, {NULL}};
        break;
    case OPERATION_SELECT:
        s.operands[0] = ARRAYDB_BOOL;
        break;
    case OPERATION_REQUIRE:
        s.operands[1] = ARRAYDB_BOOL;
        s.operands[2] = ARRAYDB_BOOL;
        break;
    default:
        break;
    }
    return s;
}

static void test_operations(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (operation op = OPERATION_CAST + 1; op < OPERATION_COUNT; op++) {
        int types = 0;
        for (arraydb_type type = ARRAYDB_INT8; type < TYPE_LIMIT; type++) {
            subject s = describe(op, type);
            for (cpu_isa isa = CPU_BASELINE; isa < CPU_ISA_COUNT; isa++) {
                s.variants[isa] = kernel_find(isa, op, type);
            }
            if (!s.variants[CPU_BASELINE]) continue;
            check_subject(&random, &s);
            types++;
        }
        if (types == 0) fail_msg("operation %d has no kernel", op);
    }
}

static void test_widening(void **state) {
    (void)state;
    test_random random = test_random_start();
    int found = 0;
    for (operation op = OPERATION_CAST; op < OPERATION_COUNT; op++) {
        for (arraydb_type type = ARRAYDB_INT8; type < TYPE_LIMIT; type++) {
            subject s = describe(op, type);
            for (cpu_isa isa = CPU_BASELINE; isa < CPU_ISA_COUNT; isa++) {
                s.variants[isa] = kernel_find_widening(isa, op, type);
            }
            if (!s.variants[CPU_BASELINE]) continue;
            s.result = type_integer(2 * type_size(type), type_is_signed(type));
            check_subject(&random, &s);
            found++;
        }
    }
    assert_in_range(found, 3 * 4, OPERATION_COUNT * 4);
}

static void test_casts(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (arraydb_type from = ARRAYDB_BOOL; from < TYPE_LIMIT; from++) {
        for (arraydb_type to = ARRAYDB_INT8; to < TYPE_LIMIT; to++) {
            subject s = describe(OPERATION_CAST, from);
            s.result = to;
            for (cpu_isa isa = CPU_BASELINE; isa < CPU_ISA_COUNT; isa++) {
                s.variants[isa] = kernel_find_cast(isa, from, to);
            }
            check_subject(&random, &s);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_operations),
        cmocka_unit_test(test_widening),
        cmocka_unit_test(test_casts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
