/* test_checksum.c: each way to compute CRC-32C, against the definition. */
#include "../src/store/store.h"
#include "support.h"

static uint32_t crc_by_definition(const uint8_t *bytes, size_t size) {
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * size; bit++) {
        bool carry = ((crc ^ (uint32_t)(bytes[bit / 8] >> bit % 8)) & 1) != 0;
        crc = (crc >> 1) ^ (carry ? 0x82f63b78 : 0);
    }
    return ~crc;
}

/* The usual check value, and two examples of RFC 3720, B.4. */
static void published_values(void **state) {
    (void)state;
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    uint8_t bytes[32] = {0};
    assert_int_equal(store_checksum(&rt.caller, "123456789", 9), 0xe3069283);
    assert_int_equal(store_checksum(&rt.caller, bytes, sizeof bytes), 0x8a9136aa);
    memset(bytes, 0xff, sizeof bytes);
    assert_int_equal(store_checksum(&rt.caller, bytes, sizeof bytes), 0x62a8ab43);
    runtime_destroy(&rt);
}

static void every_size_on_every_instruction_set(void **state) {
    (void)state;
    test_random random = test_random_start();
    runtime rt;
    runtime_init(&rt, NULL, NULL);
    for (size_t size = 0; size < 100000; size += size < 1400 ? 1 : size / 7) {
        size_t shift = size % 8;
        uint8_t *bytes = calloc(BASE_MAX(shift + size, 1), 1);
        assert_non_null(bytes);
        for (size_t i = 0; i < size; i++) {
            bytes[shift + i] = (uint8_t)test_random_bits(&random);
        }
        uint32_t expected = crc_by_definition(bytes + shift, size);
        for (int isa = CPU_BASELINE; isa <= (int)cpu_detect(); isa++) {
            rt.isa = (cpu_isa)isa;
            assert_int_equal(store_checksum(&rt.caller, bytes + shift, size), expected);
        }
        free(bytes);
    }
    runtime_destroy(&rt);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(published_values),
        cmocka_unit_test(every_size_on_every_instruction_set),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
