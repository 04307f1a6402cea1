/* parameter.c: .param, whose values are bound to the statements of both languages. */
#include "shell.h"

#include <errno.h>

static const char *shell_parameter_key(const char *name) {
    return name + (*name && strchr("$:@?", *name));
}

/* The link that leads to a parameter, or the last one. */
static shell_parameter **shell_parameter_link(shell *sh, const char *name) {
    shell_parameter **link = &sh->parameters;
    while (*link && strcmp((*link)->name.bytes, shell_parameter_key(name)) != 0) {
        link = &(*link)->next;
    }
    return link;
}

const shell_parameter *shell_find_parameter(shell *sh, const char *name) {
    return *shell_parameter_link(sh, name);
}

const shell_parameter *shell_need_parameter(shell *sh, const char *name) {
    const shell_parameter *found = shell_find_parameter(sh, name);
    if (!found) shell_fail(sh, "%s has no value; .param set %s VALUE gives it one", name, name);
    return found;
}

static void shell_remove_parameter(shell_parameter **link) {
    shell_parameter *gone = *link;
    if (!gone) return;
    *link = gone->next;
    free(gone->name.bytes);
    free(gone->text.bytes);
    free(gone);
}

void shell_clear_parameters(shell *sh) {
    while (sh->parameters) {
        shell_remove_parameter(&sh->parameters);
    }
}

/* A number, null, or else text, which may be in quotes. */
static bool shell_read_value(shell *sh, const char *text, shell_parameter *out) {
    const char *rest = text;
    shell_token token = shell_next_token(&rest);
    out->type = ARRAYDB_TEXT;
    shell_append(&out->text, "", 0);
    if (*text == '\'' || *text == '"') {
        bool is_closed = !*rest && token.size > 1 && text[token.size - 1] == *text;
        (void)shell_token_name(token, &out->text);
        return is_closed || shell_fail(sh, "%s is not one text in quotes", text);
    }
    shell_format(&out->text, "%s", text);
    char *end = NULL;
    out->real = strtod(text, &end);
    if (!*end) out->type = ARRAYDB_FLOAT64;
    errno = 0;
    out->integer = strtoll(text, &end, 10);
    if (!*end && errno == 0) out->type = ARRAYDB_INT64;
    if (!*rest && shell_token_is(token, "null")) out->type = ARRAYDB_NULL;
    return true;
}

static bool shell_read_blob(shell *sh, const char *text, shell_parameter *out) {
    shell_parameter path = {0};
    FILE *file = NULL;
    bool ok = shell_read_value(sh, text, &path);
    if (ok) file = fopen(path.text.bytes, "rb");
    out->type = ARRAYDB_BLOB;
    shell_append(&out->text, "", 0);
    char piece[BUFSIZ];
    for (size_t size; file && !shell_interrupted && (size = fread(piece, 1, sizeof piece, file));) {
        shell_append(&out->text, piece, size);
    }
    if (ok && (!file || !feof(file))) {
        ok = shell_fail(sh, "cannot read '%s': %s", path.text.bytes, strerror(errno));
    }
    if (file) fclose(file);
    free(path.text.bytes);
    return ok;
}

static bool shell_set_parameter(shell *sh, const char *name, const char *text, bool is_file) {
    shell_parameter *made = shell_resize(NULL, sizeof *made);
    *made = (shell_parameter){0};
    shell_format(&made->name, "%s", shell_parameter_key(name));
    if (!(is_file ? shell_read_blob : shell_read_value)(sh, text, made)) {
        shell_remove_parameter(&made);
        return false;
    }
    shell_remove_parameter(shell_parameter_link(sh, name));
    *shell_parameter_link(sh, name) = made;
    return true;
}

static void shell_list_parameters(shell *sh) {
    shell_table table = {.mode = sh->mode, .columns = 3};
    shell_table_add(&table, "name");
    shell_table_add(&table, "type");
    shell_table_add(&table, "value");
    for (const shell_parameter *p = sh->parameters; p; p = p->next) {
        shell_format(&table.text, "$");
        shell_table_add(&table, p->name.bytes);
        shell_table_add(&table, arraydb_type_name(p->type));
        if (p->type == ARRAYDB_BLOB) shell_format(&table.text, "(%zu bytes)", p->text.size);
        shell_table_add(&table, p->type == ARRAYDB_BLOB ? "" : p->text.bytes);
    }
    shell_table_finish(&table);
}

bool shell_command_param(shell *sh, const shell_arguments *arguments) {
    const char *verb = arguments->count > 0 ? arguments->words[0] : "list";
    const char *name = arguments->count > 1 ? arguments->words[1] : NULL;
    const char *value = arguments->query;
    if (name && *value && (strcmp(verb, "set") == 0 || strcmp(verb, "file") == 0)) {
        return shell_set_parameter(sh, name, value, *verb == 'f');
    }
    if (name && !*value && strcmp(verb, "unset") == 0) {
        shell_remove_parameter(shell_parameter_link(sh, name));
    } else if (!name && strcmp(verb, "clear") == 0) {
        shell_clear_parameters(sh);
    } else if (!name && strcmp(verb, "list") == 0) {
        shell_list_parameters(sh);
    } else {
        return shell_fail(sh, "expected set NAME VALUE, file NAME FILE, unset NAME, clear or list");
    }
    return true;
}

/* One that has no value is the library's to refuse, since it may be one that is not used. */
int shell_bind_parameters(shell *sh, arraydb_stmt *stmt) {
    int rc = ARRAYDB_OK;
    for (int i = 1; i <= arraydb_bind_count(stmt) && rc == ARRAYDB_OK; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        const shell_parameter *p = shell_find_parameter(sh, name);
        if (!p) continue;
        if (p->type == ARRAYDB_INT64) rc = arraydb_bind_int64(stmt, i, p->integer);
        if (p->type == ARRAYDB_FLOAT64) rc = arraydb_bind_double(stmt, i, p->real);
        if (p->type == ARRAYDB_TEXT) rc = arraydb_bind_text(stmt, i, p->text.bytes);
        if (p->type == ARRAYDB_BLOB) rc = arraydb_bind_blob(stmt, i, p->text.bytes, p->text.size);
        if (p->type == ARRAYDB_NULL) rc = arraydb_bind_null(stmt, i);
    }
    return rc;
}
