/* csv_plan.c: turns the tallies of the first pass into a table, and a recipe for each column. */
#include "csv_parts.h"

#include "vector.h"

#define CSV_TIME_NAMES "time date datetime timestamp "
#define CSV_SHAPE_NAMES "wkt geom geometry thegeom "

typedef struct csv_planner {
    worker *w;
    arena *arena;
    csv_file *file;
    bool has_bare_numbers;
    int shapes; /* the field of WKT, or -1 */
} csv_planner;

static bool csv_is_coordinate(const csv_file *file, int field) {
    return field == file->x || field == file->y;
}

static bool csv_has_values(const csv_tally *t) {
    return t->numbers + t->times + t->shapes + t->others > 0;
}

static const char *csv_name_of(const csv_file *file, int field) {
    return file->names[field] ? file->names[field] : "";
}

/* ---- Geometry ---- */

/* WKT comes before coordinates that were only guessed, and x and y must be numbers throughout. */
static void csv_choose_geometry(csv_planner *p) {
    csv_file *file = p->file;
    if (file->options->x) return;
    for (int i = file->width - 1; i >= 0; i--) {
        const csv_tally *t = &file->tallies[i];
        bool is_named = csv_name_is(file->names[i], CSV_SHAPE_NAMES);
        bool fits = t->shapes > t->numbers + t->times + t->others ||
                    (is_named && (t->shapes > 0 || !csv_has_values(t)));
        bool is_rival_named =
            p->shapes >= 0 && csv_name_is(file->names[p->shapes], CSV_SHAPE_NAMES);
        if (fits && (is_named || !is_rival_named)) p->shapes = i;
    }
    if (file->x < 0) return;
    const csv_tally *x = &file->tallies[file->x];
    const csv_tally *y = &file->tallies[file->y];
    if (p->shapes >= 0 && file->tallies[p->shapes].shapes == 0) p->shapes = -1;
    bool are_words =
        (csv_has_values(x) && x->numbers == 0) || (csv_has_values(y) && y->numbers == 0);
    if (are_words && p->shapes < 0) {
        worker_notice(p->w,
                      "the columns '%s' and '%s' do not hold numbers, so they are no "
                      "coordinates",
                      csv_name_of(file, file->x), csv_name_of(file, file->y));
    }
    if (are_words || p->shapes >= 0) file->x = file->y = -1;
}

static void csv_describe_geometry(csv_planner *p) {
    csv_file *file = p->file;
    arraydb_table *table = &file->stream.table;
    file->bounds = GEO_NO_BOX;
    if (p->shapes >= 0) {
        const csv_tally *t = &file->tallies[p->shapes];
        file->bounds = t->geometry.box;
        table->shape = t->has_several_shapes ? ARRAYDB_ANY_SHAPE : t->geometry.shape;
        table->srid = t->geometry.srid;
    } else if (file->x >= 0) {
        const csv_tally *x = &file->tallies[file->x];
        const csv_tally *y = &file->tallies[file->y];
        int i = file->mark == ',';
        file->bounds = (geo_box){x->least[i], y->least[i], x->greatest[i], y->greatest[i]};
        table->shape = ARRAYDB_POINT;
    }
}

/* ---- The decimal mark, which is one for the whole file ---- */

static bool csv_shows_mark(const csv_tally *t, unsigned reading, unsigned trait) {
    return (t->meaning.readings & CSV_NUMBER) == reading && (t->meaning.traits & trait);
}

/* 1,234 could be either. So could 1.234 among semicolons, unless it is in degrees. */
static bool csv_is_doubtful(const csv_file *file, int field) {
    csv_meaning m = file->tallies[field].meaning;
    if ((m.readings & CSV_NUMBER) != CSV_NUMBER) return false;
    return (m.traits & CSV_HAS_COMMA) || (file->separator == ';' && (m.traits & CSV_HAS_POINT));
}

static int csv_choose_mark(csv_planner *p) {
    csv_file *file = p->file;
    const char *stated = file->options->decimal;
    if (stated) {
        file->mark = stated[0];
        if (strcmp(stated, ".") == 0 || strcmp(stated, ",") == 0) return ARRAYDB_OK;
        return worker_fail(p->w, ARRAYDB_ERROR, "--decimal takes . or , and not '%s'", stated);
    }
    int lead = 0; /* of the columns that show commas over those that show points */
    bool is_shown = false;
    int doubtful = -1;
    for (int i = file->width - 1; i >= 0; i--) {
        const csv_tally *t = &file->tallies[i];
        bool is_degrees = csv_is_coordinate(file, i) && csv_is_doubtful(file, i) &&
                          csv_name_is(file->names[file->y], "lat latitude ");
        bool has_comma = t->meaning.traits & CSV_HAS_COMMA;
        bool commas = csv_shows_mark(t, CSV_REAL_COMMA, CSV_HAS_COMMA) || (is_degrees && has_comma);
        bool points =
            csv_shows_mark(t, CSV_REAL_POINT, CSV_HAS_POINT) || (is_degrees && !has_comma);
        lead += ((int)commas - (int)points) * (csv_is_coordinate(file, i) ? file->width : 1);
        is_shown |= commas || points;
        if (csv_is_doubtful(file, i)) doubtful = i;
    }
    file->mark = lead > 0 ? ',' : '.';
    if (is_shown || doubtful < 0) return ARRAYDB_OK;
    const csv_example *example = &file->tallies[doubtful].first;
    return worker_fail(p->w, ARRAYDB_ERROR,
                       "line %" PRIu64 ", column '%s': \"%s\" is ambiguous, since its mark may be "
                       "for decimals or for thousands: give --decimal . or --decimal ,",
                       example->line, csv_name_of(file, doubtful), example->text);
}

/* ---- Types ---- */

static int csv_choose_order(csv_planner *p, int field, unsigned *order) {
    const csv_file *file = p->file;
    const csv_tally *t = &file->tallies[field];
    const char *stated = file->options->dates;
    if (stated) {
        *order = strcmp(stated, "mdy") == 0 ? CSV_MONTH_FIRST : CSV_DAY_FIRST;
        if (*order == CSV_MONTH_FIRST || strcmp(stated, "dmy") == 0) return ARRAYDB_OK;
        return worker_fail(p->w, ARRAYDB_ERROR, "--dates takes dmy or mdy, and not '%s'", stated);
    }
    unsigned orders = t->meaning.readings & CSV_TIME;
    *order = orders == CSV_MONTH_FIRST ? CSV_MONTH_FIRST : CSV_DAY_FIRST;
    if (!(t->meaning.traits & CSV_HAS_ORDER) || orders == *order) return ARRAYDB_OK;
    if (t->other.line > 0) {
        return worker_fail(p->w, ARRAYDB_ERROR,
                           "line %" PRIu64 ", column '%s': \"%s\" is not a time", t->other.line,
                           csv_name_of(file, field), t->other.text);
    }
    return worker_fail(p->w, ARRAYDB_ERROR,
                       "line %" PRIu64 ", column '%s': the date \"%s\" is ambiguous, since the "
                       "column does not show whether the day or the month is first: give "
                       "--dates dmy or --dates mdy",
                       t->first.line, csv_name_of(file, field), t->first.text);
}

static arraydb_type csv_number_type(const csv_planner *p, const csv_tally *t) {
    csv_meaning m = t->meaning;
    bool has_commas = p->file->mark == ',';
    bool has_marks = m.traits & (CSV_HAS_POINT | CSV_HAS_COMMA);
    if (m.traits & CSV_IS_CODE) return ARRAYDB_TEXT;
    if ((m.traits & CSV_LIKE_CODE) && !has_marks) return ARRAYDB_TEXT;
    /* A writer that leaves numbers bare means text by its quotes, unless a comma needs them. */
    if (p->has_bare_numbers && !(m.traits & (CSV_IS_BARE | CSV_HAS_COMMA))) return ARRAYDB_TEXT;
    if (m.readings & (has_commas ? CSV_WHOLE_COMMA : CSV_WHOLE_POINT)) return ARRAYDB_INT64;
    bool is_real = m.readings & (has_commas ? CSV_REAL_COMMA : CSV_REAL_POINT);
    return is_real && !(m.traits & CSV_IS_LONG) ? ARRAYDB_FLOAT64 : ARRAYDB_TEXT;
}

static bool csv_is_the_time(const csv_file *file, int field) {
    return file->time_part_count == 1 && file->time_parts[0] == field;
}

/* Coordinates, geometry and the time stay so despite a bad value, which is then an error. */
static arraydb_type csv_type_of(const csv_planner *p, int field) {
    const csv_file *file = p->file;
    const csv_tally *t = &file->tallies[field];
    if (csv_is_coordinate(file, field)) return ARRAYDB_FLOAT64;
    if (field == p->shapes) return ARRAYDB_GEOMETRY;
    if (csv_is_the_time(file, field)) return ARRAYDB_TIME;
    if (!csv_has_values(t)) return ARRAYDB_TEXT;
    if (t->meaning.readings & CSV_NUMBER) return csv_number_type(p, t);
    if (t->meaning.readings & CSV_TRUTH) return ARRAYDB_BOOL;
    bool is_named = file->time_part_count == 0 && csv_name_is(file->names[field], CSV_TIME_NAMES);
    bool is_time = (t->meaning.readings & CSV_TIME) || (is_named && t->times > t->others);
    return is_time ? ARRAYDB_TIME : ARRAYDB_TEXT;
}

/* Tells why a column is text where that could surprise. */
static void csv_explain_text(const csv_planner *p, int field) {
    const csv_tally *t = &p->file->tallies[field];
    const char *name = csv_name_of(p->file, field);
    bool is_mostly_typed = t->numbers + t->times >= t->others;
    if (t->other.line > 0 && (is_mostly_typed || csv_name_is(name, CSV_TIME_NAMES))) {
        const char *kind = t->numbers > t->times ? "number" : "date with a year of four digits";
        worker_notice(p->w, "the column '%s' is text, since \"%s\" in line %" PRIu64 " is no %s",
                      name, t->other.text, t->other.line, kind);
    } else if (t->others == 0 && t->first.line > 0 && (t->meaning.traits & CSV_IS_BARE)) {
        worker_notice(p->w,
                      "the column '%s' is text, since its values are not all written in one "
                      "way, or would lose digits as numbers",
                      name);
    }
}

/* ---- The table ---- */

static void csv_insert_column(csv_file *file, int at, arraydb_column column, csv_recipe recipe) {
    size_t moved = (size_t)(file->stream.table.column_count++ - at);
    memmove(file->columns + at + 1, file->columns + at, moved * sizeof column);
    memmove(file->recipes + at + 1, file->recipes + at, moved * sizeof recipe);
    file->columns[at] = column;
    file->recipes[at] = recipe;
}

static int csv_plan_field(csv_planner *p, int field) {
    csv_file *file = p->file;
    const csv_tally *t = &file->tallies[field];
    bool is_padding = !file->names[field] && !csv_has_values(t) && !t->meaning.traits;
    if (is_padding || csv_is_the_time(file, field)) return ARRAYDB_OK;
    arraydb_column column = {file->names[field], csv_type_of(p, field)};
    csv_recipe recipe = {.origin = CSV_FROM_FIELD, .field = field};
    if (column.type == ARRAYDB_GEOMETRY) column.name = "geom";
    if (!column.name) column.name = arena_format(p->w, p->arena, "c%d", field + 1);
    if (!column.name) return ARRAYDB_NOMEM;
    if (column.type == ARRAYDB_TEXT && file->time_part_count < 2) csv_explain_text(p, field);
    if (column.type == ARRAYDB_TIME && (t->meaning.traits & CSV_IS_TOO_FINE)) {
        worker_notice(p->w, "the times in the column '%s' are cut to microseconds", column.name);
    }
    int rc = column.type == ARRAYDB_TIME ? csv_choose_order(p, field, &recipe.order) : ARRAYDB_OK;
    csv_insert_column(file, file->stream.table.column_count, column, recipe);
    return rc;
}

/* It goes before any other time, since the first is the one that is indexed. */
static int csv_plan_time(csv_planner *p) {
    csv_file *file = p->file;
    const arraydb_table *table = &file->stream.table;
    int field = file->time_parts[0];
    bool keeps_name = file->time_part_count == 1 && file->names[field];
    arraydb_column column = {keeps_name ? file->names[field] : "time", ARRAYDB_TIME};
    csv_recipe recipe = {.origin = CSV_FROM_TIME_PARTS, .field = field};
    int rc = csv_choose_order(p, field, &recipe.order);
    int at = 0;
    while (at < table->column_count && table->columns[at].type != ARRAYDB_TIME &&
           !(keeps_name && file->recipes[at].field > field)) {
        at++;
    }
    csv_insert_column(file, at, column, recipe);
    return rc;
}

int csv_plan(worker *w, arena *a, csv_file *file) {
    csv_planner p = {.w = w, .arena = a, .file = file, .shapes = -1};
    size_t room = (size_t)file->width + 2;
    file->columns = arena_allocate(w, a, room * sizeof *file->columns);
    file->recipes = arena_allocate(w, a, room * sizeof *file->recipes);
    if (!file->columns || !file->recipes) return ARRAYDB_NOMEM;
    arraydb_table *table = &file->stream.table;
    table->columns = file->columns;
    for (int i = 0; i < file->width; i++) {
        csv_meaning m = file->tallies[i].meaning;
        p.has_bare_numbers |= (m.readings & (CSV_NUMBER | CSV_SHAPE)) && (m.traits & CSV_IS_BARE);
    }
    csv_choose_geometry(&p);
    int rc = csv_choose_mark(&p);
    for (int i = 0; i < file->width && rc == ARRAYDB_OK; i++) {
        rc = csv_plan_field(&p, i);
    }
    if (rc == ARRAYDB_OK && file->time_part_count > 0) rc = csv_plan_time(&p);
    if (rc != ARRAYDB_OK) return rc;
    if (file->x >= 0) {
        csv_insert_column(file, table->column_count, (arraydb_column){"geom", ARRAYDB_GEOMETRY},
                          (csv_recipe){.origin = CSV_FROM_COORDINATES});
    }
    csv_describe_geometry(&p);
    if (table->column_count == 0) return worker_fail(w, ARRAYDB_ERROR, "it has no columns");
    int made_time = file->time_part_count > 1 ? row_column_of_type(table, ARRAYDB_TIME) : -1;
    return vector_settle_names(w, a, file->columns, table->column_count, made_time);
}
