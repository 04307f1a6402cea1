/* scan.c: tells whether the lines so far end a statement, without parsing them again. */
#include "shell.h"

/* Each of these takes the text at some state of the scan, and returns the text after that. */

static const char *shell_scan_string(shell_scan *scan, const char *p) {
    for (; *p; p++) {
        if (*p == '\\' && scan->quote == '"' && p[1]) {
            p++;
        } else if (*p == scan->quote) {
            scan->quote = 0;
            return p + 1;
        }
    }
    return p;
}

static const char *shell_scan_comment(shell_scan *scan, const char *p) {
    const char *end = strstr(p, "*/");
    scan->comment = !end;
    return end ? end + 2 : p + strlen(p);
}

static const char *shell_scan_code(shell_scan *scan, const char *p) {
    if (strchr(SHELL_SPACE, *p)) return p + 1;
    if ((*p == '-' || *p == '/') && p[1] == *p) return p + strlen(p);
    if (*p == '/' && p[1] == '*') {
        scan->comment = true;
        return p + 2;
    }
    if (*p == '"' || *p == '\'' || *p == '`') scan->quote = *p;
    if (*p == '[' && scan->last == '<') scan->literal = true;
    if (*p == '>') scan->literal = false;
    scan->last = *p;
    return p + 1;
}

void shell_scan_line(shell_scan *scan, const char *line) {
    while (*line) {
        if (scan->quote) {
            line = shell_scan_string(scan, line);
        } else if (scan->comment) {
            line = shell_scan_comment(scan, line);
        } else {
            line = shell_scan_code(scan, line);
        }
    }
}

bool shell_scan_is_blank(const shell_scan *scan) {
    return !scan->last && !scan->comment;
}

bool shell_scan_is_complete(const shell_scan *scan) {
    return scan->last == ';' && !scan->comment && !scan->literal;
}
