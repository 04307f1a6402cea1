/* test_job_parts.c: the balancing of units over tasks, and Slurm's forms of a time. */
#include "../src/cluster/scheduler.h"

#include "support.h"

#define MOST_UNITS 9

static uint64_t cost_of(const split_unit *units, size_t first, size_t end) {
    uint64_t cost = 0;
    for (size_t i = first; i < end; i++) {
        cost += units[i].cost;
    }
    return cost;
}

/* Tries every way to cut. */
static uint64_t least_greatest_cost(const split_unit *units, size_t count, size_t parts) {
    if (parts == 1) return cost_of(units, 0, count);
    uint64_t best = UINT64_MAX;
    for (size_t first = 1; first + parts - 1 <= count; first++) {
        uint64_t rest = least_greatest_cost(units + first, count - first, parts - 1);
        best = BASE_MIN(best, BASE_MAX(cost_of(units, 0, first), rest));
    }
    return best;
}

static void test_no_other_cuts_are_better(void **state) {
    (void)state;
    test_random random = test_random_start();
    for (int round = 0; round < test_rounds(2000); round++) {
        split_unit units[MOST_UNITS] = {0};
        size_t count = (size_t)test_random_between(&random, 1, MOST_UNITS);
        size_t parts = (size_t)test_random_between(&random, 1, (int64_t)count);
        for (size_t i = 0; i < count; i++) {
            units[i].cost = (uint64_t)test_random_between(&random, 1, round % 2 ? 5 : 1000);
        }
        size_t cuts[MOST_UNITS + 1];
        job_balance(units, count, parts, cuts);
        assert_int_equal(cuts[0], 0);
        assert_int_equal(cuts[parts], count);
        uint64_t greatest = 0;
        for (size_t part = 0; part < parts; part++) {
            assert_true(cuts[part] < cuts[part + 1]);
            greatest = BASE_MAX(greatest, cost_of(units, cuts[part], cuts[part + 1]));
        }
        assert_int_equal(greatest, least_greatest_cost(units, count, parts));
    }
}

static void test_units_that_cost_nothing_or_too_much_are_spread(void **state) {
    (void)state;
    size_t cuts[3];
    job_balance((split_unit[4]){0}, 4, 2, cuts);
    assert_int_equal(cuts[1], 2);
    job_balance((split_unit[]){{UINT64_MAX, ""}, {UINT64_MAX, ""}, {UINT64_MAX, ""}}, 3, 2, cuts);
    assert_in_range(cuts[1], 1, 2);
    assert_int_equal(cuts[2], 3);
}

/* The six forms are those under --time in sbatch(1). */
static void test_times_have_slurms_forms(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int64_t seconds;
    } good[] = {{"90", 5400},     {"2:05", 125},      {"1:30:07", 5407},
                {"2-12", 216000}, {"1-00:30", 88200}, {"1-02:03:04", 93784}};
    static const char *const bad[] = {
        "", "1h", "-5", "1:", "1:2:3:4", "1-2:3:4:5", "1:2-3", "400-0"};
    int64_t seconds = 0;
    for (size_t i = 0; i < BASE_COUNT(good); i++) {
        assert_true(slurm_parse_time(good[i].text, &seconds));
        assert_int_equal(seconds, good[i].seconds);
    }
    for (size_t i = 0; i < BASE_COUNT(bad); i++) {
        assert_false(slurm_parse_time(bad[i], &seconds));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_other_cuts_are_better),
        cmocka_unit_test(test_units_that_cost_nothing_or_too_much_are_spread),
        cmocka_unit_test(test_times_have_slurms_forms)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
