/* bind_cellwise.c: operators and functions that work cell by cell, on numbers, structs and arrays.
 */
#include "bind.h"

#include <limits.h>

/* Flags in a function's variant, beside its operation. */
enum {
    BIND_OPERATION = 0xff,
    BIND_SWAPPED = 0x100, /* the operands change places, and the right one's domain leads */
    BIND_NEGATED = 0x200,
    BIND_ARITHMETIC = 0x400, /* complex numbers have rules of their own for it */
    BIND_ON_PARTS = 0x800    /* it is right for the parts of a complex number, each alone */
};

typedef node *(*bind_rule)(graph *g, const bind_function *f, node *x, node *y);

static operation bind_operation(const bind_function *f) {
    return (operation)(f->variant & BIND_OPERATION);
}

/* The struct among aligned operands, whose fields the result has; else the first operand. */
static const value *bind_model(graph *g, const value *const *operands, int count) {
    const value *model = operands[0];
    for (int i = 1; i < count; i++) {
        if (!value_is_struct(operands[i])) continue;
        if (!value_is_struct(model)) model = operands[i];
        if (operands[i]->count == model->count) continue;
        return graph_fail(g, ARRAYDB_ERROR, "a struct of %d fields does not pair with one of %d",
                          model->count, operands[i]->count);
    }
    return model;
}

/* A plain value serves for every field. */
static node *bind_field_node(const value *v, int field) {
    return v->fields[value_is_struct(v) ? field : 0].node;
}

/* Binds and aligns one or two operands. One alone is given twice. */
static const frame *bind_operands(binder *b, const syntax *call, const bind_function *f,
                                  const value *operands[2]) {
    bool swapped = f->variant & BIND_SWAPPED;
    operands[swapped] = bind_expression(b, call->items[0]);
    operands[!swapped] = call->count > 1 ? bind_expression(b, call->items[1]) : operands[swapped];
    return align_values(b->graph, operands, 2);
}

static const value *bind_each_field(binder *b, const syntax *call, const bind_function *f,
                                    bind_rule rule) {
    graph *g = b->graph;
    const value *operands[2];
    const frame *shared = bind_operands(b, call, f, operands);
    if (!shared) return NULL;
    if ((value_is_complex(operands[0]) || value_is_complex(operands[1])) &&
        !(f->variant & BIND_ON_PARTS)) {
        if (f->variant == OPERATION_ABS)
            return value_of_node(g, shared, complex_size(g, operands[0]));
        if (!(f->variant & BIND_ARITHMETIC)) return complex_refuse(g);
        return complex_arithmetic(g, bind_operation(f), shared, operands[0], operands[1]);
    }
    value *v = value_like(g, bind_model(g, operands, 2), shared);
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node =
            rule(g, f, bind_field_node(operands[0], i), bind_field_node(operands[1], i));
    }
    return value_done(g, v);
}

/* Defines a function that applies `result`, an expression in g, f, x and y, to each field. */
#define BIND_FIELDWISE(name, result)                                                            \
    static node *name##_rule(graph *g, __attribute__((unused)) const bind_function *f, node *x, \
                             __attribute__((unused)) node *y) {                                 \
        return result;                                                                          \
    }                                                                                           \
    static const value *name(binder *b, const syntax *call, const bind_function *f) {           \
        return bind_each_field(b, call, f, name##_rule);                                        \
    }

static node *bind_maybe_negate(graph *g, const bind_function *f, node *x) {
    return f->variant & BIND_NEGATED ? cellwise_not(g, x) : x;
}

static node *bind_logic_node(graph *g, const bind_function *f, node *x, node *y) {
    const char *name = graph_format(g, "\"%s\"", f->name);
    if (!cellwise_check_bool(g, x, name) || !cellwise_check_bool(g, y, name)) return NULL;
    if (f->variant & BIND_NEGATED) return cellwise_not(g, x);
    operation op = bind_operation(f);
    return op == OPERATION_NOT_EQUAL ? cellwise_compare(g, op, x, y) : cellwise_logic(g, op, x, y);
}

BIND_FIELDWISE(bind_arithmetic, cellwise_arithmetic(g, bind_operation(f), x, y))
BIND_FIELDWISE(bind_math, bind_maybe_negate(g, f, cellwise_function(g, bind_operation(f), x)))
BIND_FIELDWISE(bind_negate, cellwise_negate(g, x))
BIND_FIELDWISE(bind_logic, bind_logic_node(g, f, x, y))
BIND_FIELDWISE(bind_bit, cellwise_bit(g, x, y))
BIND_FIELDWISE(bind_overlay, cellwise_select(g, cellwise_cast(g, x, ARRAYDB_BOOL), x, y))

static const value *bind_complex(binder *b, const syntax *call, const bind_function *f) {
    const value *parts[2];
    const frame *shared = bind_operands(b, call, f, parts);
    if (!shared) return NULL;
    if (value_is_struct(parts[0]) || value_is_struct(parts[1])) {
        return graph_fail(b->graph, ARRAYDB_ERROR, "the parts of a complex number must be real");
    }
    return value_of_complex(b->graph, shared, parts[0]->fields->node, parts[1]->fields->node);
}

/* ---- Comparisons ---- */

/* Structs are equal if all their fields are, and are ordered by the first field that differs. */
static node *bind_compare_cells(graph *g, operation op, const value *x, const value *y) {
    bool orders = op == OPERATION_LESS || op == OPERATION_LESS_EQUAL;
    if (value_is_complex(x) || value_is_complex(y)) {
        if (orders) return complex_refuse(g);
        x = complex_widen(g, x);
        y = complex_widen(g, y);
    }
    const value *model = x && y ? bind_model(g, (const value *[]){x, y}, 2) : NULL;
    if (!model) return NULL;
    if (orders && value_is_struct(x) != value_is_struct(y)) {
        return graph_fail(g, ARRAYDB_ERROR,
                          "a struct can only be ordered against a struct; pick a field");
    }
    int last = model->count - 1;
    node *rest = cellwise_compare(g, op, bind_field_node(x, last), bind_field_node(y, last));
    for (int i = last - 1; i >= 0; i--) {
        node *left = bind_field_node(x, i);
        node *right = bind_field_node(y, i);
        if (op != OPERATION_NOT_EQUAL) {
            rest = cellwise_logic(g, OPERATION_AND,
                                  cellwise_compare(g, OPERATION_EQUAL, left, right), rest);
        }
        if (op != OPERATION_EQUAL) {
            node *decides = cellwise_compare(g, orders ? OPERATION_LESS : op, left, right);
            rest = cellwise_logic(g, OPERATION_OR, decides, rest);
        }
    }
    return rest;
}

static const value *bind_comparison(binder *b, const syntax *call, const bind_function *f) {
    const value *operands[2];
    const frame *shared = bind_operands(b, call, f, operands);
    if (!shared) return NULL;
    return value_of_node(b->graph, shared,
                         bind_compare_cells(b->graph, bind_operation(f), operands[0], operands[1]));
}

/* ---- Choices ---- */

static value *bind_choose(graph *g, const frame *f, node *condition, const value *yes,
                          const value *no) {
    if (yes && no && (value_is_complex(yes) || value_is_complex(no))) {
        yes = complex_widen(g, yes);
        no = complex_widen(g, no);
    }
    value *v = yes && no ? value_like(g, bind_model(g, (const value *[]){yes, no}, 2), f) : NULL;
    for (int i = 0; v && i < v->count; i++) {
        v->fields[i].node =
            cellwise_select(g, condition, bind_field_node(yes, i), bind_field_node(no, i));
    }
    return value_done(g, v);
}

/* Of two structs it picks one whole. */
static const value *bind_extreme(binder *b, const syntax *call, const bind_function *f) {
    graph *g = b->graph;
    const value *pair[2];
    const frame *shared = bind_operands(b, call, f, pair);
    if (!shared) return NULL;
    if (!value_is_struct(pair[0]) && !value_is_struct(pair[1])) {
        return value_of_node(
            g, shared, bind_arithmetic_rule(g, f, pair[0]->fields->node, pair[1]->fields->node));
    }
    bool largest = bind_operation(f) == OPERATION_MAX;
    node *first_wins = bind_compare_cells(g, OPERATION_LESS_EQUAL, pair[largest], pair[!largest]);
    const value *nothing = value_of_node(g, NULL, node_null(g, ARRAYDB_BOOL));
    const value *second = bind_choose(g, shared, cellwise_not(g, first_wins), pair[1], nothing);
    return bind_choose(g, shared, first_wins, pair[0], second);
}

/* Branches are joined in pairs, from the last. If any is a float the last must be too, or else two
 * integers would meet in a wider type than the result needs, or overflow in it. */
static const value *bind_last_branch(graph *g, const value *const *branches, int count) {
    const value *last = branches[count - 1];
    const value *model = bind_model(g, branches, count);
    if (model && value_is_complex(model)) last = complex_widen(g, last);
    value *v = model && last ? value_like(g, model, last->frame) : NULL;
    for (int i = 0; v && i < v->count; i++) {
        node *cells = bind_field_node(last, i);
        arraydb_type type = cells->type;
        for (int k = 0; k < count; k++) {
            arraydb_type other = bind_field_node(branches[k], i)->type;
            if (type_is_float(other)) type = cellwise_common_type(type, other);
        }
        v->fields[i].node = cellwise_cast(g, cells, type);
    }
    return value_done(g, v);
}

static const value *bind_coalesce(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    const value **operands = graph_allocate(g, (size_t)call->count * sizeof(const value *));
    if (!operands) return NULL;
    for (int i = 0; i < call->count; i++) {
        operands[i] = bind_expression(b, call->items[i]);
    }
    const frame *shared = align_values(g, operands, call->count);
    const value *model = shared ? bind_model(g, operands, call->count) : NULL;
    for (int i = 0; model && value_is_complex(model) && i < call->count; i++) {
        operands[i] = complex_widen(g, operands[i]);
        if (!operands[i]) return NULL;
    }
    const value *last = model ? bind_last_branch(g, operands, call->count) : NULL;
    value *v = last ? value_like(g, model, shared) : NULL;
    for (int i = 0; v && i < v->count; i++) {
        node *rest = last->fields[i].node;
        for (int k = call->count - 2; k >= 0; k--) {
            rest = cellwise_coalesce(g, bind_field_node(operands[k], i), rest);
        }
        v->fields[i].node = rest;
    }
    return value_done(g, v);
}

static node *bind_case_condition(graph *g, const value *subject, const value *test) {
    if (subject) return bind_compare_cells(g, OPERATION_EQUAL, subject, test);
    if (value_is_struct(test))
        return graph_fail(g, ARRAYDB_ERROR, "\"when\" needs a bool, not a struct");
    return cellwise_check_bool(g, test->fields->node, "\"when\"") ? test->fields->node : NULL;
}

/* Binds a `when` into its test and its result, and leaves the guard for the branches after it. */
static void bind_branch(binder *b, const syntax *branch, const value *subject, const value **out) {
    const value *test = out[0] = bind_expression(b, branch->items[0]);
    bool is_single =
        test && value_is_number(test) &&
        (subject ? value_is_number(subject) : test->fields->node->type == ARRAYDB_BOOL);
    node *condition = is_single ? bind_case_condition(b->graph, subject, test) : NULL;
    node *outer = b->guard;
    bind_guard(b, condition, true);
    out[1] = bind_expression(b, branch->items[1]);
    b->guard = outer;
    bind_guard(b, condition, false);
}

/* The operands are: the subject if there is one, each test and its result, and the last result. */
static const value *bind_case(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    graph *g = b->graph;
    const value **operands =
        graph_allocate(g, (2 * (size_t)call->count + 1) * sizeof(const value *));
    if (!operands) return NULL;
    int first = syntax_argument_count(call);
    int count = 0;
    if (first > 0) operands[count++] = bind_expression(b, call->items[0]);
    node *outer_guard = b->guard;
    const syntax *otherwise = syntax_clause(call, "else");
    for (int i = first; i < call->count && call->items[i] != otherwise; i++, count += 2) {
        bind_branch(b, call->items[i], first > 0 ? operands[0] : NULL, &operands[count]);
    }
    operands[count++] = otherwise ? bind_expression(b, otherwise->items[0])
                                  : value_of_node(g, NULL, node_null(g, ARRAYDB_BOOL));
    b->guard = outer_guard;
    const frame *shared = align_values(g, operands, count);
    const value **branches = graph_allocate(g, (size_t)count * sizeof(const value *));
    if (!shared || !branches) return NULL;
    int branch_count = 0;
    for (int i = first + 1; i < count - 1; i += 2) {
        branches[branch_count++] = operands[i];
    }
    branches[branch_count++] = operands[count - 1];
    const value *rest = bind_last_branch(g, branches, branch_count);
    for (int i = count - 3; rest && i >= first; i -= 2) {
        g->at = call->items[first + (i - first) / 2]->at;
        node *condition = bind_case_condition(g, first > 0 ? operands[0] : NULL, operands[i]);
        rest = bind_choose(g, shared, condition, operands[i + 1], rest);
    }
    return rest;
}

/* ---- null values [0, 250:255, *:-1000] ---- */

/* A float32 is compared with the listed number as it would hold it, as a file's nodata is. */
static node *bind_compare_listed(graph *g, operation op, node *cell, node *listed,
                                 bool listed_first) {
    if (cell->type == ARRAYDB_FLOAT32) listed = cellwise_cast(g, listed, ARRAYDB_FLOAT32);
    return cellwise_compare(g, op, listed_first ? listed : cell, listed_first ? cell : listed);
}

static node *bind_is_listed(graph *g, node *cell, const value_bounds *entry) {
    if (!entry->is_range) return bind_compare_listed(g, OPERATION_EQUAL, cell, entry->lo, false);
    node *above = entry->lo ? bind_compare_listed(g, OPERATION_LESS_EQUAL, cell, entry->lo, true)
                            : node_bool(g, true);
    if (!entry->hi) return above;
    return cellwise_logic(g, OPERATION_AND, above,
                          bind_compare_listed(g, OPERATION_LESS_EQUAL, cell, entry->hi, false));
}

const value *bind_null_values(graph *g, const value *v, const value *list) {
    value *marked =
        list && value_need_cells(g, v, "what has null values") ? value_like(g, v, v->frame) : NULL;
    for (int i = 0; marked && i < marked->count; i++) {
        node *cell = v->fields[i].node;
        node *is_listed = bind_is_listed(g, cell, &list->bounds[0]);
        for (int k = 1; k < list->count; k++) {
            is_listed = cellwise_logic(g, OPERATION_OR, is_listed,
                                       bind_is_listed(g, cell, &list->bounds[k]));
        }
        marked->fields[i].node = cellwise_select(g, is_listed, node_null(g, cell->type), cell);
    }
    return value_done(g, marked);
}

static const value *bind_null_clause(binder *b, const syntax *call, const bind_function *f) {
    (void)f;
    const value *v = bind_expression(b, call->items[0]);
    return bind_null_values(b->graph, v, bind_expression(b, call->items[1]));
}

const bind_function *bind_cellwise_functions(void) {
    static const bind_function table[] = {
        {"+", 2, 2, NULL, bind_arithmetic, OPERATION_ADD | BIND_ARITHMETIC},
        {"-", 2, 2, NULL, bind_arithmetic, OPERATION_SUBTRACT | BIND_ARITHMETIC},
        {"*", 2, 2, NULL, bind_arithmetic, OPERATION_MULTIPLY | BIND_ARITHMETIC},
        {"/", 2, 2, NULL, bind_arithmetic, OPERATION_DIVIDE | BIND_ARITHMETIC},
        {"div", 2, 2, NULL, bind_arithmetic, OPERATION_QUOTIENT | BIND_ARITHMETIC},
        {"mod", 2, 2, NULL, bind_arithmetic, OPERATION_REMAINDER},
        {"pow", 2, 2, NULL, bind_arithmetic, OPERATION_POWER},
        {"power", 2, 2, NULL, bind_arithmetic, OPERATION_POWER},
        {"atan2", 2, 2, NULL, bind_arithmetic, OPERATION_ATAN2},
        {"arctan2", 2, 2, NULL, bind_arithmetic, OPERATION_ATAN2},
        {"unary -", 1, 1, NULL, bind_negate, BIND_ON_PARTS},
        {"min", 2, 2, NULL, bind_extreme, OPERATION_MIN},
        {"max", 2, 2, NULL, bind_extreme, OPERATION_MAX},
        {"=", 2, 2, NULL, bind_comparison, OPERATION_EQUAL},
        {"is", 2, 2, NULL, bind_comparison, OPERATION_EQUAL},
        {"!=", 2, 2, NULL, bind_comparison, OPERATION_NOT_EQUAL},
        {"<", 2, 2, NULL, bind_comparison, OPERATION_LESS},
        {"<=", 2, 2, NULL, bind_comparison, OPERATION_LESS_EQUAL},
        {">", 2, 2, NULL, bind_comparison, OPERATION_LESS | BIND_SWAPPED},
        {">=", 2, 2, NULL, bind_comparison, OPERATION_LESS_EQUAL | BIND_SWAPPED},
        {"and", 2, 2, NULL, bind_logic, OPERATION_AND},
        {"or", 2, 2, NULL, bind_logic, OPERATION_OR},
        {"xor", 2, 2, NULL, bind_logic, OPERATION_NOT_EQUAL},
        {"not", 1, 1, NULL, bind_logic, BIND_NEGATED},
        {"is null", 1, 1, NULL, bind_math, OPERATION_IS_NULL | BIND_ON_PARTS},
        {"is not null", 1, 1, NULL, bind_math, OPERATION_IS_NULL | BIND_NEGATED | BIND_ON_PARTS},
        {"abs", 1, 1, NULL, bind_math, OPERATION_ABS},
        {"ceil", 1, 1, NULL, bind_math, OPERATION_CEIL},
        {"floor", 1, 1, NULL, bind_math, OPERATION_FLOOR},
        {"round", 1, 1, NULL, bind_math, OPERATION_ROUND},
        {"sqrt", 1, 1, NULL, bind_math, OPERATION_SQRT},
        {"exp", 1, 1, NULL, bind_math, OPERATION_EXP},
        {"ln", 1, 1, NULL, bind_math, OPERATION_LN},
        {"log", 1, 1, NULL, bind_math, OPERATION_LOG10},
        {"sin", 1, 1, NULL, bind_math, OPERATION_SIN},
        {"cos", 1, 1, NULL, bind_math, OPERATION_COS},
        {"tan", 1, 1, NULL, bind_math, OPERATION_TAN},
        {"sinh", 1, 1, NULL, bind_math, OPERATION_SINH},
        {"cosh", 1, 1, NULL, bind_math, OPERATION_COSH},
        {"tanh", 1, 1, NULL, bind_math, OPERATION_TANH},
        {"asin", 1, 1, NULL, bind_math, OPERATION_ASIN},
        {"acos", 1, 1, NULL, bind_math, OPERATION_ACOS},
        {"atan", 1, 1, NULL, bind_math, OPERATION_ATAN},
        {"arcsin", 1, 1, NULL, bind_math, OPERATION_ASIN},
        {"arccos", 1, 1, NULL, bind_math, OPERATION_ACOS},
        {"arctan", 1, 1, NULL, bind_math, OPERATION_ATAN},
        {"complex", 2, 2, NULL, bind_complex, 0},
        {"bit", 2, 2, NULL, bind_bit, 0},
        {"overlay", 2, 2, NULL, bind_overlay, BIND_SWAPPED},
        {"coalesce", 2, INT_MAX, NULL, bind_coalesce, 0},
        {"case", 0, 1, "when,else,", bind_case, 0},
        {"null values", 2, 2, NULL, bind_null_clause, 0},
        {0},
    };
    return table;
}
