// from_cpp.cpp: arraydb.h compiles as C++, and its names link.
#include "../../arraydb.h"

#include <memory>

int main() {
    arraydb *opened = nullptr;
    int rc = arraydb_open(":memory:", ARRAYDB_OPEN_CREATE, &opened);
    std::unique_ptr<arraydb, int (*)(arraydb *)> db(opened, arraydb_close);
    int32_t cells[2] = {};
    if (rc == ARRAYDB_OK) rc = arraydb_exec(opened, "create array a as <[0:1] 3, 4> + 1");
    if (rc == ARRAYDB_OK) rc = arraydb_read(opened, "a", nullptr, cells, sizeof cells, nullptr);
    return rc != ARRAYDB_OK || cells[0] != 4 || cells[1] != 5;
}
