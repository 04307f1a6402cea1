/* words.c: the words that mean something here, from which completions and hints are chosen. */
#include "shell.h"

#include <ctype.h>

#define SHELL_MOST_DESCRIBED 16 /* objects whose members are gathered if a text names none */

static const char shell_array_keywords[] =
    "along alter and area array as asc assign begin bool by case collection commit condense "
    "coordinates create day delete desc drop else end exists explain false float32 float64 from "
    "function hour if in index insert int16 int32 int64 int8 into is layout marray month not null "
    "objects of or over overlay pyramid rename resize rollback savepoint select set show storage "
    "then tiling time true type uint16 uint32 uint64 uint8 update using values weighted when where "
    "with xor year";

void shell_add_word(shell_words *words, const char *word, size_t size) {
    if (words->count == words->capacity) {
        words->capacity = 2 * words->capacity + 64;
        words->items = shell_resize((void *)words->items, words->capacity * sizeof *words->items);
    }
    shell_string copy = {0};
    shell_append_visible(&copy, word, size, "");
    words->items[words->count++] = copy.bytes;
}

void shell_free_words(shell_words *words) {
    for (size_t i = 0; i < words->count; i++) {
        free(words->items[i]);
    }
    free((void *)words->items);
    *words = (shell_words){0};
}

static void shell_take_word(void *words, const char *word) {
    if (word) shell_add_word(words, word, strlen(word));
}

/* Without the operators, which are functions too. */
static void shell_take_function(void *words, const char *name) {
    if (name && isalpha((unsigned char)*name) && !strchr(name, ' ')) shell_take_word(words, name);
}

static void shell_take_joined(shell_words *words, const char *start, const char *end) {
    shell_string word = {0};
    shell_format(&word, "%s%s", start, end);
    shell_take_word(words, word.bytes);
    free(word.bytes);
}

/* The names from a statement such as `show objects`: either of functions, or of the rest. */
static void shell_gather_shown(shell *sh, const char *statement, bool wants_functions,
                               shell_words *words) {
    arraydb_stmt *stmt = NULL;
    (void)arraydb_prepare(sh->db, statement, &stmt, NULL);
    while (stmt && arraydb_step(stmt) == ARRAYDB_ROW) {
        const char *kind = arraydb_column_text(stmt, SHELL_OBJECT_KIND);
        if ((strcmp(kind, "function") == 0) != wants_functions) continue;
        const char *name = arraydb_column_text(stmt, SHELL_OBJECT_NAME);
        (wants_functions ? shell_take_function : shell_take_word)(words, name);
    }
    arraydb_finalize(stmt);
}

static void shell_gather_objects(shell *sh, shell_words *words) {
    shell_gather_shown(sh, "show objects", false, words);
    char **names = NULL;
    (void)arraydb_records_list(sh->db, &names);
    for (char **name = names; name && *name; name++) {
        shell_take_word(words, *name);
    }
    arraydb_free(sh->db, (void *)names);
    (void)shell_sql_visit(sh,
                          "SELECT name FROM (SELECT name, type FROM sqlite_schema UNION ALL"
                          " SELECT name, type FROM sqlite_temp_schema) WHERE type IN"
                          " ('table', 'view') AND name NOT GLOB 'arraydb_f*'",
                          NULL, shell_take_word, words);
}

static void shell_gather_cells_tables(shell *sh, shell_words *words) {
    char **names = NULL;
    if (sh->sql) (void)arraydb_list(sh->db, &names);
    for (char **name = names; name && *name; name++) {
        if (!strchr(*name, '#')) shell_take_joined(words, *name, "_cells");
    }
    arraydb_free(sh->db, (void *)names);
}

/* ---- Fields, axes and columns ---- */

/* What the array language calls an axis whatever its own name is, or NULL. */
static const char *shell_role_name(arraydb_role role) {
    if (role == ARRAYDB_ROLE_LATITUDE) return "lat";
    if (role == ARRAYDB_ROLE_LONGITUDE) return "lon";
    return role == ARRAYDB_ROLE_TIME ? "time" : NULL;
}

static void shell_gather_of_array(const arraydb_schema *schema, bool as_table, shell_words *words) {
    for (int i = 0; i < schema->field_count; i++) {
        const char *name = schema->fields[i].name;
        shell_take_word(words, name || !as_table ? name : "value");
    }
    for (int axis = 0; axis < schema->domain.rank; axis++) {
        const char *name = schema->axes[axis].name;
        shell_take_word(words, name);
        if (name && as_table) shell_take_joined(words, name, "_index");
        if (!as_table) shell_take_word(words, shell_role_name(schema->axes[axis].role));
    }
}

static void shell_gather_of(shell *sh, const char *name, const char *text, shell_words *words) {
    arraydb_schema *schema = NULL;
    arraydb_table *table = NULL;
    shell_string cells = {0};
    shell_format(&cells, "%s_cells", name);
    bool as_table = text && shell_mentions(text, cells.bytes);
    free(cells.bytes);
    if (text && !as_table && !shell_mentions(text, name)) return;
    if (arraydb_describe(sh->db, name, &schema) == ARRAYDB_OK) {
        shell_gather_of_array(schema, as_table, words);
    } else if (arraydb_records_describe(sh->db, name, &table) == ARRAYDB_OK) {
        for (int i = 0; i < table->column_count; i++) {
            shell_take_word(words, table->columns[i].name);
        }
    } else {
        (void)shell_sql_visit(sh, "SELECT name FROM pragma_table_info(?)", name, shell_take_word,
                              words);
    }
    arraydb_free(sh->db, schema);
    arraydb_free(sh->db, table);
}

/* Those of the objects that the text names. Before its FROM is typed, it may name none. */
static void shell_gather_members(shell *sh, const char *text, shell_words *words) {
    shell_words objects = {0};
    shell_gather_objects(sh, &objects);
    size_t before = words->count;
    for (size_t i = 0; i < objects.count; i++) {
        shell_gather_of(sh, objects.items[i], text, words);
    }
    bool takes_any = words->count == before && objects.count <= SHELL_MOST_DESCRIBED;
    for (size_t i = 0; takes_any && i < objects.count; i++) {
        shell_gather_of(sh, objects.items[i], NULL, words);
    }
    shell_free_words(&objects);
}

/* ---- All of them ---- */

static void shell_gather_keywords(shell_words *words) {
    const char *rest = shell_array_keywords;
    for (shell_token word; (word = shell_next_token(&rest)).size > 0;) {
        shell_add_word(words, word.start, word.size);
    }
    shell_sql_keywords(words);
}

void shell_gather_words(shell *sh, unsigned kinds, const char *text, shell_words *words) {
    sh->is_quiet = true;
    if (kinds & SHELL_MEMBERS) shell_gather_members(sh, text, words);
    if (kinds & SHELL_OBJECTS) shell_gather_objects(sh, words);
    if (kinds & SHELL_TABLES) {
        shell_gather_cells_tables(sh, words);
        (void)shell_sql_visit(sh, "SELECT name FROM pragma_module_list", NULL, shell_take_word,
                              words);
    }
    if (kinds & SHELL_KEYWORDS) shell_gather_keywords(words);
    if (kinds & SHELL_ARRAY_FUNCTIONS) shell_gather_shown(sh, "show functions", true, words);
    if (kinds & SHELL_SQL_FUNCTIONS) {
        (void)shell_sql_visit(sh, "SELECT DISTINCT name FROM pragma_function_list ORDER BY name",
                              NULL, shell_take_function, words);
    }
    sh->is_quiet = false;
}
