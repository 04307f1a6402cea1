/* functions.c: finding what a call names, and checking its arguments and clauses. */
#include "declared.h"

const bind_function *bind_function_table(size_t number) {
    static const bind_function *(*const tables[])(void) = {
        bind_arrange_functions, bind_catalog_functions,  bind_cellwise_functions,
        bind_clip_functions,    bind_condense_functions, bind_decode_functions,
        bind_domain_functions,  bind_encode_functions,   bind_filter_functions,
        bind_loop_functions,    bind_regrid_functions,   bind_scale_functions,
        bind_sort_functions,    bind_time_functions,     bind_statistics_functions,
        bind_records_functions, bind_smooth_functions,
    };
    return number < BASE_COUNT(tables) ? tables[number]() : NULL;
}

const bind_function *bind_find_function(const char *name) {
    const bind_function *table;
    for (size_t i = 0; (table = bind_function_table(i)); i++) {
        for (const bind_function *f = table; f->name; f++) {
            if (f->name[0] == (name[0] | (f->name[0] & 0x20)) && syntax_same_word(f->name, name))
                return f;
        }
    }
    return NULL;
}

static bool bind_takes_clause(const bind_function *f, const char *keyword) {
    size_t size = strlen(keyword);
    for (const char *entry = f->clauses; entry && *entry; entry = strchr(entry, ',') + 1) {
        if (strncmp(entry, keyword, size) == 0 && entry[size] == ',') return true;
    }
    return false;
}

const value *bind_call(binder *b, const syntax *call) {
    graph *g = b->graph;
    const bind_function *f = bind_find_function(call->text);
    if (!f) return declared_call(b, call);
    int count = syntax_argument_count(call);
    if (count < f->least_arguments || count > f->most_arguments) {
        bool few = count < f->least_arguments;
        int wanted = few ? f->least_arguments : f->most_arguments;
        const char *limit = f->least_arguments == f->most_arguments ? ""
                            : few                                   ? "at least "
                                                                    : "at most ";
        return graph_fail(g, ARRAYDB_ERROR, "%s takes %s%d argument%s, not %d", f->name, limit,
                          wanted, wanted == 1 ? "" : "s", count);
    }
    for (int i = count; i < call->count; i++) {
        if (bind_takes_clause(f, call->items[i]->text)) continue;
        g->at = call->items[i]->at;
        return graph_fail(g, ARRAYDB_ERROR, "%s takes no \"%s\"", f->name, call->items[i]->text);
    }
    return f->bind(b, call, f);
}
