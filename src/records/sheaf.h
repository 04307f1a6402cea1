/* sheaf.h: a stored block of rows. It is one extent: the pieces of its rowids with any sketches,
 * those of each column, and a head with their sizes and checksums and the box of each group. */
#ifndef RECORDS_SHEAF_H
#define RECORDS_SHEAF_H

#include "bounds.h"
#include "radix.h"

#define SHEAF_GROUPS (ROW_BLOCK_MAX / ROW_GROUP)

#define SHEAF_MOST_PIECES (ROW_BLOCK_MAX / ROW_SKETCH_ROWS) /* of numbers or points */
#define SHEAF_FRONT_MAX (SHEAF_MOST_PIECES * 4096)          /* bytes of rowids and sketches */

/* A longer fetch is part of a scan, which would only wash out the cache. */
#define SHEAF_CACHED_PIECES 4

/* How a block holds its geometries. The others are the number of coordinates. */
#define SHEAF_WKB 0

/* The value of a block's key. */
typedef struct sheaf_link {
    store_extent extent; /* with any padding after the block */
    uint32_t size;
    uint32_t head_size;
    uint32_t checksum;
    uint32_t head_checksum;
    uint32_t count;
    uint32_t memory;       /* that its rows take when decoded */
    radix_entry least_key; /* on the curve */
} sheaf_link;

INTERNAL int sheaf_put_link(worker *w, store_txn *txn, span key, const sheaf_link *link);
INTERNAL int sheaf_parse_link(worker *w, const ledger *t, span value, sheaf_link *out);
INTERNAL int sheaf_get_link(worker *w, const ledger *t, uint64_t run, uint64_t block,
                            sheaf_link *out);

/* ---- Writing ---- */

/* Appends the picked rows as a block. It leaves the link's extent and key to the caller. With no
 * `entry` the block is only for merging, and the boxes of its groups mean nothing. WKB needs the
 * box of each row. */
INTERNAL int sheaf_encode(worker *w, const ledger *t, const arraydb_rows *rows,
                          const geo_box *boxes, const uint32_t *picks, size_t count, buffer *out,
                          sheaf_link *link, bounds *entry);

/* Writes blocks that lie end to end in `bytes` as one extent, and gives each link its part. */
INTERNAL int sheaf_write(worker *w, store_txn *txn, span bytes, store_lifetime lifetime,
                         sheaf_link *links, size_t count);

/* ---- Reading. What these give is in scratch memory. ---- */

/* One block of memory with no pointer in it, so that it can be copied. */
typedef struct sheaf_head {
    size_t size; /* of all this */
    uint64_t run;
    uint64_t block;
    uint64_t offset;
    uint32_t count;
    uint32_t group_count;
    uint32_t dead;
    uint32_t form;
    uint64_t sketched; /* a bit for each piece of points that has a sketch */
    uint64_t live[SHEAF_GROUPS];
    geo_box boxes[SHEAF_GROUPS];
    /* For the rowids and each column, the groups in a piece and where its list of pieces is. Each
     * list has the start of the first, then for each piece its checksum and its end. */
    uint32_t directory[];
} sheaf_head;

INTERNAL int sheaf_read_head(worker *w, const ledger *t, const ledger_run *run, uint64_t block,
                             sheaf_head **out);

/* As row_source_methods.fetch. It adds nothing to the shelf on which the head may lie. */
INTERNAL int sheaf_fetch(worker *w, const ledger *t, const sheaf_head *head, int column,
                         size_t first_group, size_t group_count, row_part *out);

/* As row_source_methods.sketch. */
INTERNAL int sheaf_sketch(worker *w, const ledger *t, const sheaf_head *head, uint64_t groups,
                          row_sketches *out);

/* Gives the start of the block, in which some pieces of rowids have been read and verified. It
 * lasts until the worker reads another. */
INTERNAL int sheaf_read_front(worker *w, const ledger *t, const sheaf_head *head, uint64_t pieces,
                              const uint8_t **out);

/* The two parts of one of those pieces. The first reader runs on into the second. */
INTERNAL bytes_reader sheaf_open_ids(const sheaf_head *head, const uint8_t *front, size_t piece);
INTERNAL bytes_reader sheaf_open_sketch(const sheaf_head *head, const uint8_t *front, size_t piece);

/* All columns of some groups, with the deleted rows. `boxes` may be NULL. */
INTERNAL int sheaf_read_rows(worker *w, const ledger *t, const sheaf_head *head, size_t first_group,
                             size_t group_count, arraydb_rows *out, const geo_box **boxes);

/* Adds the rows of some groups that are not deleted. It adds none if it fails. */
INTERNAL int sheaf_add_live(worker *w, const ledger *t, const sheaf_head *head, size_t first_group,
                            size_t group_count, row_builder *to);

/* Reads a block as it is stored, and verifies it. */
INTERNAL int sheaf_copy(worker *w, const ledger *t, const sheaf_link *link, uint8_t *out);

INTERNAL int sheaf_verify(worker *w, const uint8_t *bytes, size_t size, uint32_t checksum);

/* Names the block in the message of a failure, which it returns. */
INTERNAL int sheaf_explain(worker *w, const ledger *t, uint64_t run, uint64_t block, int rc);

/* Adds picked rows, or with NULL the first, with all their columns and any ids. */
INTERNAL void sheaf_add_rows(worker *w, const arraydb_table *table, row_builder *to,
                             const arraydb_rows *rows, const uint32_t *picks, size_t count);

/* The same column from a later row. */
INTERNAL arraydb_values sheaf_skip(arraydb_type type, const arraydb_values *values, size_t rows);

#endif
