/* string.c: text that grows. */
#include "shell.h"

_Noreturn void shell_out_of_memory(void) {
    fputs("Error: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *shell_resize(void *memory, size_t size) {
    void *resized = realloc(memory, size);
    if (!resized) shell_out_of_memory();
    return resized;
}

/* Adds `size` bytes for the caller to fill, and returns them. */
static char *shell_extend(shell_string *s, size_t size) {
    if (s->capacity - s->size <= size) {
        s->capacity = 2 * s->size + size + 1;
        s->bytes = shell_resize(s->bytes, s->capacity);
    }
    s->size += size;
    s->bytes[s->size] = '\0';
    return s->bytes + s->size - size;
}

void shell_append(shell_string *s, const char *bytes, size_t size) {
    memcpy(shell_extend(s, size), bytes, size);
}

void shell_format_list(shell_string *s, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    vsnprintf(shell_extend(s, size), size + 1, format, again);
    va_end(again);
}

void shell_format(shell_string *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    shell_format_list(s, format, arguments);
    va_end(arguments);
}

void shell_append_path(shell_string *s, const char *path) {
    const char *home = strncmp(path, "~/", 2) == 0 ? getenv("HOME") : NULL;
    shell_format(s, "%s%s", home ? home : "", path + (home != NULL));
}
