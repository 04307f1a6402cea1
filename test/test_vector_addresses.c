/* test_vector_addresses.c: a file of features never makes an import open what it names. */
#include "support.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static int listener;
static char address[64];

static int listen_on_loopback(void **state) {
    (void)state;
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof own;
    listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&own, size) || listen(listener, 8))
        return -1;
    if (getsockname(listener, (struct sockaddr *)&own, &size)) return -1;
    snprintf(address, sizeof address, "http://127.0.0.1:%d/a", ntohs(own.sin_port));
    /* So that a request, were there one, would come here and nowhere else, and soon give up. */
    setenv("no_proxy", "*", 1);
    setenv("GDAL_HTTP_TIMEOUT", "1", 1);
    return fcntl(listener, F_SETFL, O_NONBLOCK);
}

/* Imports a text with `named` in place of its @. Gives the table's system, or -1 for a refusal. */
static int import_naming(const char *text, const char *named) {
    const char *path = test_path("input");
    const char *mark = strchr(text, '@');
    FILE *file = fopen(path, "w");
    fprintf(file, "%.*s%s%s", (int)(mark - text), text, named, mark + 1);
    assert_int_equal(fclose(file), 0);
    arraydb *db;
    arraydb_table *table = NULL;
    assert_ok(db, arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &db));
    if (arraydb_import(db, path, "t", NULL) == ARRAYDB_OK) {
        assert_ok(db, arraydb_records_describe(db, "t", &table));
    }
    int srid = table ? table->srid : -1;
    arraydb_free(db, table);
    arraydb_close(db);
    assert_int_equal(accept(listener, NULL, NULL), -1);
    return srid;
}

#define GEOJSON(crs)                                                                       \
    "{\"type\":\"FeatureCollection\",\"crs\":" crs ",\"features\":[{\"type\":\"Feature\"," \
    "\"properties\":{},\"geometry\":{\"type\":\"Point\",\"coordinates\":[1,2]}}]}"

static void test_a_system_is_not_fetched(void **state) {
    (void)state;
    static const char link[] = GEOJSON("{\"type\":\"link\",\"properties\":{\"href\":\"@\"}}");
    static const char name[] = GEOJSON("{\"type\":\"name\",\"properties\":{\"name\":\"@\"}}");
    const char *system = test_path("system.prj");
    FILE *file = fopen(system, "w");
    fputs("EPSG:3857", file);
    assert_int_equal(fclose(file), 0);
    char through_gdal[sizeof address + sizeof "/vsicurl/"];
    snprintf(through_gdal, sizeof through_gdal, "/vsicurl/%s", address);
    const char *places[] = {address, through_gdal, system};
    for (size_t i = 0; i < BASE_COUNT(places); i++) {
        assert_int_equal(import_naming(link, places[i]), 4326);
        assert_int_equal(import_naming(name, places[i]), 4326);
    }
    assert_int_equal(import_naming(name, "urn:ogc:def:crs:EPSG::3857"), 3857);
}

static void test_markup_is_not_followed(void **state) {
    (void)state;
    assert_int_equal(
        import_naming(
            "<kml><Document><NetworkLink><Link><href>@</href></Link></NetworkLink>"
            "<Placemark><Point><coordinates>1,2</coordinates></Point></Placemark></Document></kml>",
            address),
        4326);
    assert_int_equal(
        import_naming("<kml><Document><Placemark><styleUrl>@#s</styleUrl>"
                      "<Point><coordinates>1,2</coordinates></Point></Placemark></Document></kml>",
                      address),
        4326);
    assert_int_equal(import_naming("<OGRVRTDataSource><OGRVRTLayer name=\"a\"><SrcDataSource>@"
                                   "</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
                                   address),
                     -1);
    assert_int_equal(
        import_naming(
            "<?xml version=\"1.0\"?>\n<FeatureCollection xmlns=\"http://www.opengis.net/gml\" "
            "xsi:schemaLocation=\"a @\"></FeatureCollection>",
            address),
        -1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_system_is_not_fetched),
        cmocka_unit_test(test_markup_is_not_followed),
    };
    return cmocka_run_group_tests(tests, listen_on_loopback, NULL);
}
