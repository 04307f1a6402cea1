/* explain.c: runs a select, and gives its plan and the use of each array's tiles as rows of text.
 */
#include "explain.h"

#include "../array/tally.h"
#include "../base/pool.h"
#include "../format/text.h"
#include "statement.h"

#include <stdio.h>

#define EXPLAIN_MOST_LINES 200
#define EXPLAIN_MOST_ARRAYS 200
#define EXPLAIN_FORMULA_SIZE 240
#define EXPLAIN_ROUND 256

/* Both buffers hold texts that each end with a zero. */
typedef struct explanation {
    buffer lines;
    int line_count;
    int depth;
    buffer arrays;
    int array_count;
} explanation;

/* ---- Formulas ---- */

/* A line that is cut off when it is full. */
typedef struct explain_formula {
    char text[EXPLAIN_FORMULA_SIZE];
    size_t size;
} explain_formula;

static bool explain_is_full(const explain_formula *f) {
    return f->size + 1 >= sizeof f->text;
}

BASE_PRINTF(2, 3) static void explain_print(explain_formula *f, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(f->text + f->size, sizeof f->text - f->size, format, arguments);
    va_end(arguments);
    f->size += strlen(f->text + f->size);
}

/* The axes of the array that is being computed are i, j, k and so on. */
static void explain_print_affine(explain_formula *f, const affine *a) {
    const char *plus = "";
    for (int v = 0; v < ARRAYDB_MAX_RANK; v++) {
        if (a->factor[v] == 0) continue;
        if (a->factor[v] == 1 || a->factor[v] == -1) {
            explain_print(f, "%s%c", a->factor[v] < 0 ? "-" : plus, 'i' + v);
        } else {
            explain_print(f, "%s%" PRId64 "*%c", a->factor[v] < 0 ? "" : plus, a->factor[v],
                          'i' + v);
        }
        plus = "+";
    }
    if (a->constant != 0 || !*plus)
        explain_print(f, "%s%" PRId64, a->constant < 0 ? "" : plus, a->constant);
}

static void explain_print_node(explain_formula *f, const node *n) {
    if (explain_is_full(f)) return;
    if (n->kind == NODE_CONSTANT) {
        char text[TEXT_NUMBER_SIZE] = "null";
        if (!n->is_null) text_of_number(n->type, n->value, text);
        explain_print(f, "%s", text);
        return;
    }
    if (n->kind == NODE_INDEX) {
        explain_print_affine(f, n->index);
        return;
    }
    bool is_leaf = n->kind == NODE_CELLS;
    const char *name = is_leaf                   ? n->stage->name
                       : n->op == OPERATION_CAST ? type_name(n->type)
                                                 : kernel_name(n->op);
    explain_print(f, "%s", name);
    for (int i = 0; i < n->count; i++) {
        explain_print(f, "%s", i > 0 ? ", " : is_leaf ? "[" : "(");
        if (is_leaf) {
            explain_print_affine(f, &n->index[i]);
        } else {
            explain_print_node(f, n->operands[i]);
        }
    }
    if (n->count > 0) explain_print(f, is_leaf ? "]" : ")");
}

/* ---- The planner's reports ---- */

static void explain_add_line(worker *w, explanation *e, const char *text, const char *ending) {
    buffer_format(w, &e->lines, "%*s%s%s", 2 * e->depth, "", text, ending);
    buffer_append(w, &e->lines, "", 1);
    e->line_count++;
}

static void explain_add_step(graph *g, explanation *e, const explain_formula *f) {
    if (e->line_count == EXPLAIN_MOST_LINES) explain_add_line(g->w, e, "...", "");
    if (e->line_count < EXPLAIN_MOST_LINES)
        explain_add_line(g->w, e, f->text, explain_is_full(f) ? "..." : "");
}

static void explain_print_shape(explain_formula *f, arraydb_type type, const box *domain) {
    explain_print(f, "%s%s%s", type_name(type), domain->rank ? " " : "",
                  domain->rank ? box_format(domain).text : "");
}

void explain_enter_node(graph *g, const node *n, const box *domain) {
    explanation *e = g->w->runtime->explanation;
    if (!e) return;
    explain_formula f = {.size = 0};
    explain_print_shape(&f, n->type, domain);
    explain_print(&f, " = ");
    explain_print_node(&f, n);
    explain_add_step(g, e, &f);
    e->depth++;
}

void explain_enter_stage(graph *g, const stage *s) {
    explanation *e = g->w->runtime->explanation;
    if (!e) return;
    explain_formula f = {.size = 0};
    explain_print(&f, "%s: ", s->name);
    explain_print_shape(&f, s->source.type, &s->source.domain);
    explain_add_step(g, e, &f);
    e->depth++;
}

void explain_leave(graph *g) {
    explanation *e = g->w->runtime->explanation;
    if (e) e->depth--;
}

void explain_remark(graph *g, const char *format, ...) {
    explanation *e = g->w->runtime->explanation;
    if (!e) return;
    explain_formula f;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(f.text, sizeof f.text, format, arguments);
    va_end(arguments);
    f.size = strlen(f.text);
    explain_add_step(g, e, &f);
}

static const char *explain_next_text(const char *text) {
    return text + strlen(text) + 1;
}

void explain_array(graph *g, const char *name) {
    explanation *e = g->w->runtime->explanation;
    if (!e || e->array_count == EXPLAIN_MOST_ARRAYS || e->arrays.failed) return;
    const char *known = (const char *)e->arrays.bytes;
    for (int i = 0; i < e->array_count; i++, known = explain_next_text(known)) {
        if (strcmp(known, name) == 0) return;
    }
    buffer_append(g->w, &e->arrays, name, strlen(name) + 1);
    e->array_count++;
}

/* ---- Running ---- */

typedef struct explain_round {
    const source *source;
    box parts[EXPLAIN_ROUND];
} explain_round;

static int explain_read_part(worker *w, void *argument, size_t index) {
    const explain_round *round = argument;
    const box *part = &round->parts[index];
    cell_buffer cells;
    int rc = cell_buffer_allocate(w, round->source->type, box_cells(part), &cells);
    return rc == ARRAYDB_OK ? source_read(w, round->source, part, &cells) : rc;
}

/* Computes the cells of an array, and drops them. */
static int explain_drain(worker *w, const source *s) {
    if (box_is_empty(&s->domain)) return ARRAYDB_OK;
    grid tiles = s->tiles;
    plan_fit_tiles(&tiles, &s->domain);
    scratch_mark mark = scratch_save(w);
    explain_round *round = scratch_allocate(w, sizeof *round);
    source_walk *walk = NULL;
    int rc = round ? source_walk_start(w, &s, 1, &tiles, &s->domain, &walk) : ARRAYDB_NOMEM;
    for (size_t count = EXPLAIN_ROUND; count == EXPLAIN_ROUND && rc == ARRAYDB_OK;) {
        round->source = s;
        rc = source_walk_next(w, walk, round->parts, EXPLAIN_ROUND, &count);
        if (rc == ARRAYDB_OK) rc = pool_run(w, count, explain_read_part, round);
    }
    scratch_restore(w, mark);
    return rc;
}

static int explain_run_select(query *q, const syntax *s) {
    worker *w = q->graph.w;
    statement select = {statement_select_kinds(), s, q->statement->parameter_count};
    query *run;
    int rc =
        query_start(w, q->graph.arena, &select, q->binder.parameters, q->binder.txn, q->txn, &run);
    query_row row;
    while (rc == ARRAYDB_OK && (rc = query_step(run, &row)) == ARRAYDB_ROW) {
        rc = ARRAYDB_OK;
        for (int column = 0; column < row.count; column++) {
            const view *array = row.values[column].array;
            for (int i = 0; array && i < array->schema.field_count && rc == ARRAYDB_OK; i++) {
                rc = explain_drain(w, array->fields[i]);
            }
        }
    }
    return rc == ARRAYDB_DONE ? ARRAYDB_OK : rc;
}

static int explain_count_tiles(query *q, explanation *e, const char *name) {
    graph *g = &q->graph;
    uint64_t counts[TALLY_USE_COUNT] = {0};
    view array;
    int rc = array_open(g->w, q->binder.txn, g->arena, name, &array);
    for (int i = 0; rc == ARRAYDB_OK && i < array.schema.field_count; i++) {
        rc = tally_count(g->w, array.fields[i], counts);
    }
    if (rc != ARRAYDB_OK) return rc;
    explain_add_line(
        g->w, e, name,
        graph_format(
            g, ": tiles read %" PRIu64 ", answered from summaries %" PRIu64 ", skipped %" PRIu64,
            counts[TALLY_READ], counts[TALLY_SUMMARISED], counts[TALLY_SKIPPED]));
    return ARRAYDB_OK;
}

/* The query's state becomes the next line, and an empty one ends them. */
static void explain_run(query *q, const syntax *s) {
    graph *g = &q->graph;
    worker *w = g->w;
    explanation e = {0};
    tally tiles;
    tally_start(w, &tiles);
    w->runtime->explanation = &e;
    int rc = explain_run_select(q, s);
    w->runtime->explanation = NULL;
    if (rc == ARRAYDB_OK) rc = buffer_status(&e.arrays);
    const char *name = (const char *)e.arrays.bytes;
    for (int i = 0; i < e.array_count && rc == ARRAYDB_OK; i++, name = explain_next_text(name)) {
        rc = explain_count_tiles(q, &e, name);
    }
    tally_stop(w, &tiles);
    if (rc == ARRAYDB_OK && e.line_count == 0) explain_add_line(w, &e, "a constant", "");
    buffer_append(w, &e.lines, "", 1);
    if (graph_check(g, rc) && graph_check(g, buffer_status(&e.lines)))
        q->state = graph_copy(g, e.lines.bytes, e.lines.size);
    buffer_free(w, &e.lines);
    buffer_free(w, &e.arrays);
}

static bool explain_next_row(query *q, const syntax *s, query_row *row) {
    (void)s;
    static const char *const names[] = {"plan"};
    char *line = q->state;
    if (!*line) return false;
    query_value text = {.type = ARRAYDB_TEXT, .bytes = {(const uint8_t *)line, strlen(line)}};
    *row = (query_row){1, names, graph_copy(&q->graph, &text, sizeof text)};
    q->state = line + text.bytes.size + 1;
    return true;
}

static void explain_parse(parser *p, syntax *s) {
    parser_accept(p, "select");
    statement_select_kinds()->parse(p, s);
}

const statement_kind *statement_explain_kinds(void) {
    static const statement_kind table[] = {
        {"explain", QUERY_READS, explain_parse, explain_run, explain_next_row},
        {0},
    };
    return table;
}
