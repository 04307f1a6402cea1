/* test_math.c: the functions of floats against the C library's long double ones. */
#include "support.h"

#include "../src/query/kernel.h"

#include <float.h>
#include <math.h>

#define COUNT 2003

typedef struct function {
    const char *name;
    operation op;
    long double (*of_one)(long double);
    long double (*of_two)(long double, long double);
    double most_ulps;
} function;

static const function functions[] = {
    {"abs", OPERATION_ABS, fabsl, NULL, 0},       {"ceil", OPERATION_CEIL, ceill, NULL, 0},
    {"floor", OPERATION_FLOOR, floorl, NULL, 0},  {"round", OPERATION_ROUND, roundl, NULL, 0},
    {"sqrt", OPERATION_SQRT, sqrtl, NULL, 0.501}, {"exp", OPERATION_EXP, expl, NULL, 1},
    {"ln", OPERATION_LN, logl, NULL, 1},          {"log", OPERATION_LOG10, log10l, NULL, 1},
    {"sin", OPERATION_SIN, sinl, NULL, 1},        {"cos", OPERATION_COS, cosl, NULL, 1},
    {"tan", OPERATION_TAN, tanl, NULL, 1},        {"sinh", OPERATION_SINH, sinhl, NULL, 1},
    {"cosh", OPERATION_COSH, coshl, NULL, 1},     {"tanh", OPERATION_TANH, tanhl, NULL, 1},
    {"asin", OPERATION_ASIN, asinl, NULL, 1},     {"acos", OPERATION_ACOS, acosl, NULL, 1},
    {"atan", OPERATION_ATAN, atanl, NULL, 1},     {"atan2", OPERATION_ATAN2, NULL, atan2l, 1},
    {"pow", OPERATION_POWER, NULL, powl, 1.5},    {"mod", OPERATION_REMAINDER, NULL, fmodl, 0},
};

static double random_operand(test_random *random) {
    static const double special[] = {
        0,      1,       2,     0.5,    3,      INFINITY, NAN,   DBL_MAX, DBL_MIN,
        5e-324, FLT_MAX, 1e-45, 0x1p52, 0x1p23, 709.78,   710.4, 745.1,   0x1.fffffffffffffp-2};
    double unit = test_random_unit(random);
    double sign = test_random_bits(random) & 1 ? -1 : 1;
    switch (test_random_between(random, 0, 8)) {
    case 0:
        return sign * special[test_random_between(random, 0, BASE_COUNT(special) - 1)];
    case 1:
        return sign * ldexp(1 + unit, (int)test_random_between(random, -1075, 1023));
    case 2:
        return sign * ldexp(1 + unit, (int)test_random_between(random, -60, 60));
    case 3:
        return sign * (double)test_random_between(random, 0, 5000000) * M_PI_2;
    case 4:
        return sign * (1 + ldexp(unit - 0.5, (int)test_random_between(random, -52, 0)));
    case 5:
        return sign * (double)test_random_between(random, 0, 100) / 2;
    case 6:
        return sign * 2000 * unit;
    default:
        return sign * 2 * unit;
    }
}

/* Runs a kernel on doubles that the type holds. */
static void run(cpu_isa isa, operation op, arraydb_type type, const double *x, const double *y,
                size_t count, double *out) {
    static number cells[3][COUNT];
    size_t size = type_size(type);
    for (size_t i = 0; i < count; i++) {
        number_store(type, (number){.f = x[i]}, (uint8_t *)cells[0] + i * size);
        number_store(type, (number){.f = y[i]}, (uint8_t *)cells[1] + i * size);
    }
    assert_false(
        kernel_find_math(isa, op, type)(cells[2], cells[0], cells[1], cells[0], count, NULL));
    for (size_t i = 0; i < count; i++) {
        out[i] = number_load(type, (uint8_t *)cells[2] + i * size).f;
    }
}

static bool same(double a, double b) {
    return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static double ulps(bool is_single, double got, long double truth) {
    double rounded = is_single ? (float)truth : (double)truth;
    if (same(got, rounded)) return 0;
    if (!isfinite(rounded) || isnan(got) || truth == 0 || !signbit(got) != !signbit(rounded))
        return INFINITY;
    int exponent = BASE_MAX(ilogbl(truth), is_single ? FLT_MIN_EXP - 1 : DBL_MIN_EXP - 1);
    int digits = is_single ? FLT_MANT_DIG : DBL_MANT_DIG;
    return (double)ldexpl(fabsl(got - truth), digits - 1 - exponent);
}

static void check_function(test_random *random, const function *f, arraydb_type type) {
    static double x[COUNT], y[COUNT], plain[COUNT], wide[COUNT];
    bool is_single = type == ARRAYDB_FLOAT32;
    for (size_t i = 0; i < COUNT; i++) {
        x[i] = is_single ? (float)random_operand(random) : random_operand(random);
        y[i] = is_single ? (float)random_operand(random) : random_operand(random);
    }
    run(CPU_BASELINE, f->op, type, x, y, COUNT, plain);
    for (size_t i = 0; i < COUNT; i++) {
        long double truth = f->of_one                 ? f->of_one(x[i])
                            : isunordered(x[i], y[i]) ? NAN
                                                      : f->of_two(x[i], y[i]);
        double error = ulps(is_single, plain[i], truth);
        if (error > (is_single ? fmin(f->most_ulps, 1) : f->most_ulps)) {
            fail_msg("%s %s(%a, %a) is %a, off by %g ulp", type_name(type), f->name, x[i], y[i],
                     plain[i], error);
        }
    }
    for (int isa = CPU_AVX2; isa <= (int)cpu_detect(); isa++) {
        run((cpu_isa)isa, f->op, type, x, y, COUNT, wide);
        for (size_t i = 0; i < COUNT; i++) {
            assert_true(same(plain[i], wide[i]));
        }
    }
}

static void test_accuracy_on_every_instruction_set(void **state) {
    (void)state;
    if (LDBL_MANT_DIG == DBL_MANT_DIG) skip();
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(10); round++) {
        for (size_t i = 0; i < BASE_COUNT(functions); i++) {
            check_function(&random, &functions[i], ARRAYDB_FLOAT32);
            check_function(&random, &functions[i], ARRAYDB_FLOAT64);
        }
    }
}

static double apply(operation op, arraydb_type type, double x, double y) {
    double out;
    run(cpu_detect(), op, type, &x, &y, 1, &out);
    return out;
}

static void check_exact(arraydb_type type, double limit) {
    for (int base = -40; base <= 300; base++) {
        double power = 1;
        for (int n = 0; n < 60 && fabs(power) < limit; n++) {
            assert_true(apply(OPERATION_POWER, type, base, n) == power);
            if (base == 10) assert_true(apply(OPERATION_LOG10, type, power, 0) == n);
            power *= base;
        }
        assert_true(apply(OPERATION_POWER, type, base * base, 0.5) == abs(base));
    }
    assert_true(apply(OPERATION_POWER, type, 2, -10) == 1.0 / 1024);
    assert_true(apply(OPERATION_EXP, type, 0, 0) == 1);
    assert_true(apply(OPERATION_COS, type, 0, 0) == 1);
    assert_true(apply(OPERATION_COSH, type, 0, 0) == 1);
    assert_true(apply(OPERATION_TANH, type, 50, 0) == 1);
}

static void test_exact_results(void **state) {
    (void)state;
    check_exact(ARRAYDB_FLOAT32, 0x1p24);
    check_exact(ARRAYDB_FLOAT64, 0x1p53);
    assert_true(apply(OPERATION_SIN, ARRAYDB_FLOAT64, M_PI_2, 0) == 1);
    assert_true(apply(OPERATION_LOG10, ARRAYDB_FLOAT64, 0.001, 0) == -3);
    test_random random = test_random_start();
    for (int i = 0; i < 1000; i++) {
        double x = random_operand(&random);
        assert_true(same(apply(OPERATION_POWER, ARRAYDB_FLOAT64, x, 2), x * x));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_accuracy_on_every_instruction_set),
        cmocka_unit_test(test_exact_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
