/* row.c: finds a table's columns, and takes single values out of them. */
#include "row.h"

int row_column_of_type(const arraydb_table *table, arraydb_type type) {
    for (int i = 0; i < table->column_count; i++) {
        if (table->columns[i].type == type) return i;
    }
    return -1;
}

/* As in SQL, only ASCII letters have a case. */
static int row_lower(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool row_same_name(const char *a, const char *b) {
    while (*a && row_lower(*a) == row_lower(*b)) {
        a++;
        b++;
    }
    return !*a && !*b;
}

int row_column_named(const arraydb_table *table, const char *name) {
    for (int i = 0; i < table->column_count; i++) {
        if (row_same_name(table->columns[i].name, name)) return i;
    }
    return -1;
}

void row_get(const arraydb_table *table, int column, const arraydb_values *values, size_t row,
             row_value *out) {
    arraydb_type type = row_number_type(table->columns[column].type);
    const uint8_t *bytes = values->values;
    out->is_null = values->nulls && values->nulls[row];
    out->number = (number){0};
    out->bytes = (span){out->point, 0};
    if (out->is_null) return;
    if (values->x) {
        double z = values->z ? values->z[row] : (double)NAN;
        out->bytes.size =
            geo_write_point(values->x[row], values->y[row], z, table->srid, out->point);
    } else if (type == ARRAYDB_NULL && values->offsets) {
        out->bytes.size = (size_t)(values->offsets[row + 1] - values->offsets[row]);
        if (out->bytes.size > 0) out->bytes.bytes = bytes + values->offsets[row];
    } else if (type != ARRAYDB_NULL && bytes) {
        out->number = number_load(type, bytes + row * type_size(type));
        out->is_null = type_is_float(type) && isnan(out->number.f);
    } else {
        out->is_null = true;
    }
}
