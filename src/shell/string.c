/* string.c: text that grows. */
#include "shell.h"

#include <stdarg.h>

void *shell_resize(void *memory, size_t size) {
    void *resized = realloc(memory, size);
    if (!resized) {
        fputs("Error: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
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

void shell_format(shell_string *s, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    va_start(arguments, format);
    vsnprintf(shell_extend(s, size), size + 1, format, arguments);
    va_end(arguments);
}
