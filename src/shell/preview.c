/* preview.c: a large array as its type, shape, axes and corners. No other cell is computed. */
#include "shell.h"

#include <inttypes.h>

#define SHELL_PREVIEW_ABOVE 100 /* values */
#define SHELL_CORNER 3          /* cells shown at each end of an axis */
#define SHELL_SIDE (2 * SHELL_CORNER + 1)
#define SHELL_GRID_COLUMNS (1 + SHELL_SIDE)
#define SHELL_PREVIEW_FIELDS 4
#define SHELL_FRAME 4 /* columns that a box adds */

typedef struct shell_preview {
    shell *sh;
    arraydb_stmt *stmt;
    int column;
    const arraydb_schema *schema;
    shell_string *out;
} shell_preview;

static int64_t shell_extent(const arraydb_box *box, int axis) {
    return box->hi[axis] - box->lo[axis] + 1;
}

static double shell_cell_count(const arraydb_box *box) {
    double count = 1;
    for (int axis = 0; axis < box->rank; axis++) {
        count *= (double)shell_extent(box, axis);
    }
    return count;
}

bool shell_is_large(const arraydb_schema *schema) {
    return schema->domain.rank > 0 &&
           shell_cell_count(&schema->domain) * schema->field_count > SHELL_PREVIEW_ABOVE;
}

/* ---- Texts in aligned columns ---- */

typedef struct shell_grid {
    shell_string texts[ARRAYDB_MAX_RANK + SHELL_SIDE][SHELL_GRID_COLUMNS];
} shell_grid;

/* Sets the width of each column, and returns that of the whole. */
static size_t shell_grid_measure(const shell_grid *grid, size_t widths[SHELL_GRID_COLUMNS]) {
    size_t total = 0;
    for (size_t i = 0; i < SHELL_GRID_COLUMNS; i++) {
        widths[i] = 0;
        for (size_t row = 0; row < SHELL_COUNT(grid->texts); row++) {
            const shell_string *text = &grid->texts[row][i];
            widths[i] = SHELL_MAX(widths[i], shell_width(text->bytes, text->size));
        }
        if (widths[i] > 0) total += widths[i] + (total > 0 ? 2 : 0);
    }
    return total;
}

/* Empties the columns on both sides of the dots, until the rest fit. */
static void shell_grid_narrow(shell_grid *grid, size_t room) {
    const size_t dots = 1 + SHELL_CORNER;
    size_t widths[SHELL_GRID_COLUMNS];
    for (size_t step = 1; step < SHELL_CORNER && shell_grid_measure(grid, widths) > room; step++) {
        for (size_t row = 0; row < SHELL_COUNT(grid->texts); row++) {
            for (size_t i = dots - step; i <= dots + step; i += 2 * step) {
                free(grid->texts[row][i].bytes);
                grid->texts[row][i] = (shell_string){0};
            }
        }
    }
}

static void shell_grid_flush(shell_grid *grid, bool is_right, shell_string *out) {
    size_t widths[SHELL_GRID_COLUMNS];
    shell_grid_measure(grid, widths);
    for (size_t row = 0; row < SHELL_COUNT(grid->texts); row++) {
        size_t blanks = 0;
        bool is_started = false;
        for (size_t i = 0; i < SHELL_COUNT(widths); i++) {
            const shell_string *text = &grid->texts[row][i];
            size_t padding = widths[i] - shell_width(text->bytes, text->size);
            if (text->bytes) {
                shell_format(out, "%s%*s%s", is_started ? "" : "\n",
                             (int)(blanks + (is_right ? padding : 0)), "", text->bytes);
                blanks = is_right ? 2 : padding + 2;
                is_started = true;
            } else if (widths[i] > 0) {
                blanks += padding + 2;
            }
            free(text->bytes);
        }
    }
}

/* ---- The heading and the axes ---- */

static void shell_preview_heading(const shell_preview *p) {
    const arraydb_schema *schema = p->schema;
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        shell_format(p->out, "%s%" PRId64, axis ? " × " : "", shell_extent(&schema->domain, axis));
    }
    shell_format(p->out, " cells of ");
    shell_add_type(p->out, schema);
    const arraydb_attribute *units = shell_find_attribute(schema, "units");
    if (units) shell_format(p->out, ", in %.*s", (int)units->count, (const char *)units->value);
}

static int shell_preview_axis(const shell_preview *p, int n, shell_string *texts) {
    const arraydb_axis *axis = &p->schema->axes[n];
    const int64_t ends[] = {p->schema->domain.lo[n], p->schema->domain.hi[n]};
    if (axis->name) {
        shell_format(&texts[0], "%s", axis->name);
    } else {
        shell_format(&texts[0], "axis %d", n);
    }
    shell_format(&texts[1], "%" PRId64 ":%" PRId64, ends[0], ends[1]);
    if (axis->coordinates == ARRAYDB_COORDINATES_NONE) return ARRAYDB_OK;
    bool is_date = false;
    for (int end = 0; end < 2; end++) {
        double coordinate = 0;
        int rc =
            arraydb_column_coordinates(p->stmt, p->column, n, ends[end], ends[end], &coordinate);
        if (rc != ARRAYDB_OK) return rc;
        shell_format(&texts[2], "%s", end ? " to " : "");
        is_date = shell_add_date(p->sh, &texts[2], axis, coordinate);
        if (!is_date) shell_format(&texts[2], "%.7g", coordinate);
    }
    if (axis->units && !is_date) shell_format(&texts[2], " %s", axis->units);
    return ARRAYDB_OK;
}

/* ---- The corners ---- */

static void shell_preview_number(shell_string *out, arraydb_type type, const char *bytes) {
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        int64_t i64;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
        float f32;
        double f64;
    } v = {0};
    size_t size = arraydb_type_size(type);
    memcpy(&v, bytes, size);
    if (type == ARRAYDB_FLOAT32 || type == ARRAYDB_FLOAT64) {
        shell_format(out, "%.6g", type == ARRAYDB_FLOAT32 ? (double)v.f32 : v.f64);
    } else if (type == ARRAYDB_INT8 || type == ARRAYDB_INT16 || type == ARRAYDB_INT32 ||
               type == ARRAYDB_INT64) {
        shell_format(out, "%" PRId64,
                     size == 1   ? v.i8
                     : size == 2 ? v.i16
                     : size == 4 ? v.i32
                                 : v.i64);
    } else {
        shell_format(out, "%" PRIu64,
                     size == 1   ? v.u8
                     : size == 2 ? v.u16
                     : size == 4 ? v.u32
                                 : v.u64);
    }
}

static void shell_preview_cell(shell_string *out, const arraydb_schema *schema, const char *bytes,
                               const uint8_t *nulls) {
    bool is_struct = schema->fields[0].name;
    for (int i = 0; i < SHELL_MIN(schema->field_count, SHELL_PREVIEW_FIELDS); i++) {
        if (is_struct) shell_format(out, i ? "," : "{");
        if (nulls[i]) {
            shell_format(out, "null");
        } else {
            shell_preview_number(out, schema->fields[i].type, bytes);
        }
        bytes += arraydb_type_size(schema->fields[i].type);
    }
    if (is_struct) shell_format(out, schema->field_count > SHELL_PREVIEW_FIELDS ? ",…}" : "}");
}

/* One end of an axis, or all of a short one. */
typedef struct shell_end {
    int64_t lo;
    int64_t hi;
    size_t place; /* of `lo` in the grid */
} shell_end;

/* Returns how many ends there are. */
static int shell_preview_ends(const arraydb_box *domain, int axis, int64_t shown, shell_end *ends) {
    int64_t lo = axis < 0 ? 0 : domain->lo[axis];
    int64_t hi = axis < 0 ? 0 : domain->hi[axis];
    bool is_whole = hi - lo <= 2 * shown;
    ends[0] = (shell_end){lo, is_whole ? hi : lo + shown - 1, 1};
    ends[1] = (shell_end){hi - shown + 1, hi, (size_t)shown + 2};
    return is_whole ? 1 : 2;
}

static int shell_preview_corner(const shell_preview *p, arraydb_box box, shell_end rows,
                                shell_end columns, shell_grid *grid) {
    int last = box.rank - 1;
    box.lo[last] = columns.lo;
    box.hi[last] = columns.hi;
    if (last > 0) {
        box.lo[last - 1] = rows.lo;
        box.hi[last - 1] = rows.hi;
    }
    size_t fields = (size_t)p->schema->field_count;
    size_t cell_size = 0;
    for (size_t i = 0; i < fields; i++) {
        cell_size += arraydb_type_size(p->schema->fields[i].type);
    }
    size_t count = (size_t)shell_cell_count(&box);
    size_t across = (size_t)shell_extent(&box, last);
    char *cells = shell_resize(NULL, count * cell_size);
    uint8_t *nulls = shell_resize(NULL, count * fields);
    int rc = arraydb_column_read(p->stmt, p->column, &box, cells, count * cell_size, nulls);
    for (size_t i = 0; i < count && rc == ARRAYDB_OK; i++) {
        shell_preview_cell(&grid->texts[rows.place + i / across][columns.place + i % across],
                           p->schema, cells + i * cell_size, nulls + i * fields);
    }
    free(cells);
    free(nulls);
    return rc;
}

/* Writes the indexes of an axis along the grid's top or left edge. */
static void shell_preview_indexes(shell_grid *grid, const shell_end *ends, int count, bool is_top) {
    for (int end = 0; end < count; end++) {
        size_t place = ends[end].place;
        for (int64_t index = ends[end].lo; index <= ends[end].hi; index++, place++) {
            shell_format(is_top ? &grid->texts[0][place] : &grid->texts[place][0], "[%" PRId64 "]",
                         index);
        }
        if (end + 1 == count) break;
        shell_format(is_top ? &grid->texts[0][place] : &grid->texts[place][0], is_top ? "…" : "⋮");
    }
}

/* The corners of the last two axes, where the others are at the indexes `at`. */
static int shell_preview_plane(const shell_preview *p, const int64_t *at) {
    arraydb_box box = p->schema->domain;
    shell_end rows[2];
    shell_end columns[2];
    int down = shell_preview_ends(&box, box.rank - 2, SHELL_CORNER - (box.rank > 2), rows);
    int across = shell_preview_ends(&box, box.rank - 1, SHELL_CORNER, columns);
    shell_grid grid = {0};
    for (int axis = 0; axis < box.rank - 2; axis++) {
        box.lo[axis] = box.hi[axis] = at[axis];
        shell_format(&grid.texts[0][0], "%s%" PRId64 "%s", axis ? "" : "[", at[axis],
                     axis == box.rank - 3 ? ",*:*,*:*]" : ",");
    }
    shell_preview_indexes(&grid, columns, across, true);
    if (box.rank > 1) shell_preview_indexes(&grid, rows, down, false);
    int rc = ARRAYDB_OK;
    for (int i = 0; i < down * across && rc == ARRAYDB_OK; i++) {
        rc = shell_preview_corner(p, box, rows[i / across], columns[i % across], &grid);
    }
    size_t width = p->sh->mode.width ? p->sh->mode.width : SHELL_USUAL_WIDTH;
    if (across > 1) shell_grid_narrow(&grid, SHELL_MAX(width, SHELL_FRAME) - SHELL_FRAME);
    shell_format(p->out, "\n");
    shell_grid_flush(&grid, true, p->out);
    return rc;
}

int shell_add_preview(shell *sh, shell_string *out, arraydb_stmt *stmt, int column) {
    shell_preview p = {sh, stmt, column, arraydb_column_schema(stmt, column), out};
    const arraydb_box *domain = &p.schema->domain;
    shell_preview_heading(&p);
    shell_grid axes = {0};
    bool has_planes = false;
    int rc = ARRAYDB_OK;
    for (int axis = 0; axis < domain->rank && rc == ARRAYDB_OK; axis++) {
        rc = shell_preview_axis(&p, axis, axes.texts[axis]);
        has_planes |= axis < domain->rank - 2 && shell_extent(domain, axis) > 1;
    }
    shell_grid_flush(&axes, false, out);
    if (rc == ARRAYDB_OK) rc = shell_preview_plane(&p, domain->lo);
    if (rc == ARRAYDB_OK && has_planes) rc = shell_preview_plane(&p, domain->hi);
    return rc;
}
