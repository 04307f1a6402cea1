/* text.c: UTF-8 on a terminal: how wide it is, and how to keep it from steering the terminal. */
#include "shell.h"

#include <inttypes.h>
#include <locale.h>
#include <unistd.h>
#include <wchar.h>

#ifndef _WIN32
#include <sys/ioctl.h>
#endif

/* Our text is UTF-8 whatever the user's locale. A script that needs no widths never loads one. */
void shell_use_utf8(void) {
    static bool is_set;
    if (!is_set && !setlocale(LC_CTYPE, "C.UTF-8")) (void)setlocale(LC_CTYPE, "en_US.UTF-8");
    is_set = true;
}

shell_character shell_decode(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    const shell_character invalid = {SHELL_NO_CHARACTER, 1};
    if (bytes[0] < 0x80) return (shell_character){bytes[0], 1};
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4) return invalid;
    size_t size = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    uint32_t code = bytes[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if (shell_starts_character(text[i])) return invalid;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
    if (code < least[size] || code > 0x10ffff || is_surrogate) return invalid;
    return (shell_character){code, size};
}

size_t shell_character_width(uint32_t code) {
#ifdef _WIN32
    (void)code;
    return 1;
#else
    if (code < 0x80) return 1;
    shell_use_utf8();
    int width = wcwidth((wchar_t)code);
    return width < 0 ? 1 : (size_t)width;
#endif
}

size_t shell_width(const char *text, size_t size) {
    size_t width = 0;
    for (size_t i = 0; i < size;) {
        shell_character c = shell_decode(text + i);
        width += shell_character_width(c.code);
        i += c.size;
    }
    return width;
}

bool shell_is_control(uint32_t code) {
    bool turns_direction = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < ' ' || (code >= 0x7f && code < 0xa0) || turns_direction;
}

void shell_append_visible(shell_string *out, const char *text, size_t size, const char *kept) {
    shell_append(out, "", 0);
    for (size_t i = 0; i < size;) {
        shell_character c = shell_decode(text + i);
        if (c.code == SHELL_NO_CHARACTER) {
            shell_format(out, "\\x%02x", (unsigned char)text[i]);
        } else if (!shell_is_control(c.code) || (text[i] && strchr(kept, text[i]))) {
            shell_append(out, text + i, c.size);
        } else if (c.code == '\n' || c.code == '\r' || c.code == '\t') {
            shell_format(out, "\\%c", c.code == '\n' ? 'n' : c.code == '\r' ? 'r' : 't');
        } else {
            shell_format(out, c.code < 0x80 ? "\\x%02" PRIx32 : "\\u%04" PRIx32, c.code);
        }
        i += c.size;
    }
}

void shell_print_line(FILE *stream, const char *text) {
    shell_string visible = {0};
    if (isatty(fileno(stream))) shell_append_visible(&visible, text, strlen(text), "\n\t");
    fprintf(stream, "%s\n", visible.bytes ? visible.bytes : text);
    free(visible.bytes);
}

size_t shell_terminal_width(FILE *stream) {
    if (!isatty(fileno(stream))) return 0;
#ifndef _WIN32
    struct winsize window = {0};
    if (ioctl(fileno(stream), TIOCGWINSZ, &window) == 0 && window.ws_col > 0) return window.ws_col;
#endif
    return SHELL_USUAL_WIDTH;
}

void shell_append_count(shell_string *out, uint64_t count) {
    if (count >= 1000) shell_append_count(out, count / 1000);
    shell_format(out, count >= 1000 ? ",%03d" : "%d", (int)(count % 1000));
}
