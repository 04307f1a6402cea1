/* vfs_schema.c: the two things that we know of sqlite_schema, by SQLite's "Database File Format":
 * how to write one with a single row, and how to read the names in one.
 *
 * The names are read from the pages since no SQL can run during a commit, and since a connection
 * may have the VFS without the rest of the extension. */
#include "vfs.h"

#define VFS_LEAF 13
#define VFS_INTERIOR 5
#define VFS_MAX_DEPTH 20 /* SQLite's own limit */
#define VFS_AT_ENCODING 56
#define VFS_ZERO_TYPE 8
#define VFS_SHORT_NAME 200
#define VFS_TEXT_TYPE(size) (13 + 2 * (size))

void vfs_schema_start(uint8_t *page) {
    static const char name[] = SHARE_ANCHOR;
    static const char statement[] = "CREATE VIRTUAL TABLE " SHARE_ANCHOR " USING " SHARE_ANCHOR
                                    "('A copy that SQLite makes of this file lacks its arrays and "
                                    "records: use .backup in arraydb')";
    static const char texts[] = "table" SHARE_ANCHOR SHARE_ANCHOR;
    enum {
        NAME_TYPE = VFS_TEXT_TYPE(sizeof name - 1),
        SQL_TYPE = VFS_TEXT_TYPE(sizeof statement - 1),
        TYPES = 7,
        PAYLOAD = TYPES + sizeof texts - 1 + sizeof statement - 1,
        CELL = VFS_PAGE_SIZE - 3 - PAYLOAD
    };
    /* The payload's size, the rowid, and the types of the five columns. The root page is 0. */
    static const uint8_t cell[3 + TYPES] = {0x80 | PAYLOAD >> 7,  PAYLOAD & 0x7f, 1,         TYPES,
                                            VFS_TEXT_TYPE(5),     NAME_TYPE,      NAME_TYPE, 8,
                                            0x80 | SQL_TYPE >> 7, SQL_TYPE & 0x7f};
    memset(page, 0, VFS_PAGE_SIZE);
    memcpy(page, "SQLite format 3", 16);
    vfs_store(page + VFS_AT_PAGE_SIZE, 2, VFS_PAGE_SIZE);
    vfs_store(page + VFS_AT_VERSIONS, 2, 0x0101);
    vfs_store(page + 21, 3, 0x402020); /* the fixed fractions of payload */
    vfs_store(page + VFS_AT_PAGE_COUNT, 4, 1);
    vfs_store(page + VFS_AT_COOKIE, 4, 1);
    vfs_store(page + 44, 4, 4); /* the schema's format */
    vfs_store(page + VFS_AT_ENCODING, 4, SQLITE_UTF8);
    uint8_t *node = page + VFS_HEADER_SIZE;
    node[0] = VFS_LEAF;
    vfs_store(node + 3, 2, 1);    /* cells */
    vfs_store(node + 5, 2, CELL); /* where their content starts */
    vfs_store(node + 8, 2, CELL);
    memcpy(page + CELL, cell, sizeof cell);
    memcpy(page + CELL + sizeof cell, texts, sizeof texts - 1);
    memcpy(page + CELL + sizeof cell + sizeof texts - 1, statement, sizeof statement - 1);
}

/* ---- Names ---- */

typedef struct vfs_walk {
    vfs_pages *pages;
    worker *worker;
    uint32_t visits;
} vfs_walk;

static int vfs_schema_damaged(const vfs_walk *walk) {
    return worker_fail(walk->worker, ARRAYDB_CORRUPT, "the schema of the tables is damaged");
}

static uint64_t vfs_read_varint(bytes_reader *in) {
    uint64_t value = 0;
    for (int i = 0; i < 8; i++) {
        uint64_t byte = bytes_read(in, 1);
        value = value << 7 | (byte & 0x7f);
        if (byte < 0x80) return value;
    }
    return value << 8 | bytes_read(in, 1);
}

static uint64_t vfs_read_text_size(bytes_reader *in) {
    uint64_t type = vfs_read_varint(in);
    return type >= VFS_TEXT_TYPE(0) ? (type - VFS_TEXT_TYPE(0)) / 2 : 0;
}

/* The first 489 bytes of a row lie in its page, and hold any name that an array could have. */
static int vfs_claim_row(vfs_walk *walk, bytes_reader in) {
    (void)vfs_read_varint(&in); /* the payload's size */
    (void)vfs_read_varint(&in); /* the rowid */
    bytes_reader body = in;
    (void)bytes_take(&body, vfs_read_varint(&in));
    uint64_t kind_size = vfs_read_text_size(&in);
    uint64_t name_size = vfs_read_text_size(&in);
    uint64_t owner_size = vfs_read_text_size(&in);
    uint64_t root_type = vfs_read_varint(&in);
    if (name_size > ARRAYDB_MAX_NAME) return ARRAYDB_OK;
    const uint8_t *kind = bytes_take(&body, kind_size);
    const uint8_t *text = bytes_take(&body, name_size);
    if (in.failed || body.failed) return vfs_schema_damaged(walk);
    bool is_table = kind_size == 5 && memcmp(kind, "table", 5) == 0;
    bool is_view = kind_size == 4 && memcmp(kind, "view", 4) == 0;
    char name[ARRAYDB_MAX_NAME + 1] = {0};
    memcpy(name, text, (size_t)name_size);
    if (!is_table && !is_view) return ARRAYDB_OK;
    (void)bytes_take(&body, owner_size);
    /* VACUUM writes a zero as a byte, which after a long name may lie on another page. */
    bool has_no_root =
        root_type == VFS_ZERO_TYPE ||
        (root_type == 1 && (name_size > VFS_SHORT_NAME || bytes_read(&body, 1) == 0));
    const char *table = has_no_root ? NAMES_VIRTUAL : "table";
    return names_claim(walk->worker, walk->pages->share->writer, name, is_view ? "view" : table);
}

static int vfs_claim_node(vfs_walk *walk, uint32_t number, int depth) {
    if (depth > VFS_MAX_DEPTH || number == 0 || ++walk->visits > walk->pages->count) {
        return vfs_schema_damaged(walk);
    }
    uint8_t page[VFS_PAGE_SIZE];
    int rc = vfs_pages_read(walk->pages, number, page);
    if (rc != ARRAYDB_OK) return rc;
    size_t start = number == 1 ? VFS_HEADER_SIZE : 0;
    bool is_leaf = page[start] == VFS_LEAF;
    size_t pointers = start + (is_leaf ? 8 : 12);
    size_t count = vfs_load(page + start + 3, 2);
    if ((!is_leaf && page[start] != VFS_INTERIOR) || pointers + 2 * count > sizeof page) {
        return vfs_schema_damaged(walk);
    }
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        size_t at = vfs_load(page + pointers + 2 * i, 2);
        if (at + 4 > sizeof page) return vfs_schema_damaged(walk);
        rc = is_leaf ? vfs_claim_row(walk, (bytes_reader){page + at, sizeof page - at, false})
                     : vfs_claim_node(walk, vfs_load(page + at, 4), depth + 1);
    }
    if (rc != ARRAYDB_OK || is_leaf) return rc;
    return vfs_claim_node(walk, vfs_load(page + start + 8, 4), depth + 1);
}

int vfs_schema_claim_names(vfs_pages *pages) {
    vfs_walk walk = {pages, &pages->share->worker, 0};
    store_txn *txn = pages->share->writer;
    uint8_t first[VFS_PAGE_SIZE];
    int rc = vfs_pages_read(pages, 1, first);
    if (rc != ARRAYDB_OK || !txn) return rc;
    if (memcmp(first + VFS_AT_COOKIE, pages->first + VFS_AT_COOKIE, 4) == 0) return ARRAYDB_OK;
    if (vfs_load(first + VFS_AT_ENCODING, 4) > SQLITE_UTF8) {
        return worker_fail(walk.worker, ARRAYDB_ERROR, "the text of tables must be UTF-8");
    }
    rc = names_forget(walk.worker, txn);
    return rc == ARRAYDB_OK ? vfs_claim_node(&walk, 1, 0) : rc;
}
