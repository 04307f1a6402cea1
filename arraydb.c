/* arraydb.c: the whole library as one translation unit, in the order of its layers.
 *
 *     cc -O2 -c arraydb.c        and link with -lz -lm -pthread
 *
 * -DARRAYDB_WITH_PLUGINS       opens arraydb_formats.so, for GeoTIFF, netCDF and more
 * -DARRAYDB_WITH_SQLITE        adds arraydb_sqlite_register(); link with -lsqlite3
 * -DARRAYDB_SQLITE_LOADABLE    with that, makes an extension that calls its host's SQLite */
#define ARRAYDB_AMALGAMATION

/* base: memory, threads, the CPU and the operating system */
#include "src/base/cpu.c"
#include "src/base/draft.c"
#include "src/base/memory.c"
#include "src/base/os.c"
#include "src/base/os_lock.c"
#include "src/base/os_posix.c"
#include "src/base/os_windows.c"
#include "src/base/pool.c"
#include "src/base/thread.c"
#include "src/base/type.c"
#include "src/base/worker.c"

/* store: pages, free space, the B-tree and transactions */
#include "src/store/access.c"
#include "src/store/btree.c"
#include "src/store/btree_write.c"
#include "src/store/check.c"
#include "src/store/checksum.c"
#include "src/store/compact.c"
#include "src/store/lock.c"
#include "src/store/memfile.c"
#include "src/store/meta.c"
#include "src/store/page.c"
#include "src/store/pager.c"
#include "src/store/publish.c"
#include "src/store/rangemap.c"
#include "src/store/space.c"
#include "src/store/space_log.c"
#include "src/store/store.c"
#include "src/store/transaction.c"

/* codec: runs of numbers to bytes and back */
#include "src/codec/block.c"
#include "src/codec/convert.c"
#include "src/codec/decode.c"
#include "src/codec/encode.c"
#include "src/codec/grid.c"
#include "src/codec/kernel.c"
#include "src/codec/layout.c"
#include "src/codec/mask.c"
#include "src/codec/stream.c"

/* catalog: names, cell types and attributes */
#include "src/catalog/catalog.c"
#include "src/catalog/schema.c"
#include "src/catalog/upkeep.c"

/* array: boxes, tiles, and stored arrays */
#include "src/array/append.c"
#include "src/array/array.c"
#include "src/array/box.c"
#include "src/array/cache.c"
#include "src/array/field.c"
#include "src/array/mend.c"
#include "src/array/run.c"
#include "src/array/source.c"
#include "src/array/spool.c"
#include "src/array/stored.c"
#include "src/array/summary.c"
#include "src/array/sweep.c"
#include "src/array/tile.c"
#include "src/array/tiling.c"
#include "src/array/update.c"
#include "src/array/view.c"
#include "src/array/weave.c"
#include "src/array/write.c"
#include "src/array/zorder.c"

/* format: other files' bytes to boxes and back */
#include "src/format/cf.c"
#include "src/format/cf_time.c"
#include "src/format/chunks.c"
#include "src/format/convert.c"
#include "src/format/dense.c"
#include "src/format/foreign.c"
#include "src/format/foreign_schema.c"
#include "src/format/foreign_write.c"
#include "src/format/netcdf3.c"
#include "src/format/npy_read.c"
#include "src/format/npy_write.c"
#include "src/format/plugin.c"
#include "src/format/png.c"
#include "src/format/raw.c"
#include "src/format/reshape.c"
#include "src/format/sink.c"
#include "src/format/slab.c"
#include "src/format/spacing.c"
#include "src/format/text_array.c"
#include "src/format/text_number.c"
#include "src/format/unpack.c"

/* query: the array language */

/* plot: pictures */
#include "src/plot/canvas.c"
#include "src/plot/colour.c"
#include "src/plot/plot.c"

/* transfer: import and export */
#include "src/transfer/export.c"
#include "src/transfer/import.c"
#include "src/transfer/output.c"
#include "src/transfer/place.c"

/* api: arraydb.h */
#include "src/api/arrays.c"
#include "src/api/files.c"
#include "src/api/handle.c"
#include "src/api/upkeep.c"

/* sql: the SQLite extension */
#ifdef ARRAYDB_WITH_SQLITE
#include "src/sql/cells_columns.c"
#include "src/sql/cells_plan.c"
#include "src/sql/cells_scan.c"
#include "src/sql/cells_table.c"
#include "src/sql/connection.c"
#include "src/sql/function.c"
#include "src/sql/register.c"
#endif
