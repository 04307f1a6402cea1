/* progress.c: the line on a terminal that shows how far a long command has come. */
#include "shell.h"

#define SHELL_PROGRESS_DELAY 0.4   /* seconds before it first appears */
#define SHELL_PROGRESS_PERIOD 0.09 /* and between two drawings */
#define SHELL_PROGRESS_BAR 30

void shell_start_progress(shell *sh) {
    shell_clear_progress(sh);
    double now = shell_seconds();
    sh->progress = (shell_progress){.start = now, .due = now + SHELL_PROGRESS_DELAY, .since = now};
}

static void shell_add_duration(shell_string *out, double seconds) {
    const double day = 86400;
    if (seconds >= 2 * day) {
        shell_format(out, "%.3g days", seconds / day);
        return;
    }
    int whole = (int)(seconds + 0.5);
    if (whole >= 3600) {
        shell_format(out, "%d h %02d min", whole / 3600, whole / 60 % 60);
    } else if (whole >= 60) {
        shell_format(out, "%d min %02d s", whole / 60, whole % 60);
    } else {
        shell_format(out, "%d s", whole);
    }
}

/* Without a share, a block goes round to show that the work goes on. */
static void shell_add_bar(shell_string *out, const shell_progress *progress, double now,
                          size_t size) {
    const size_t block = 3;
    bool is_known = progress->share > 0;
    size_t filled = (size_t)(progress->share * (double)size);
    size_t turn = (size_t)((now - progress->start) * 10) % size;
    for (size_t i = 0; i < size; i++) {
        bool is_full = is_known ? i < filled : (i + size - turn) % size < block;
        shell_format(out, is_full ? "█" : "░");
    }
}

static void shell_draw_progress(shell_progress *progress, double now) {
    const size_t words = 30; /* the most that follows the bar */
    size_t width = shell_terminal_width(stderr);
    shell_string line = {0};
    if (width > words) {
        shell_add_bar(&line, progress, now, SHELL_MIN(width - words, SHELL_PROGRESS_BAR));
    }
    if (progress->share > 0) shell_format(&line, " %d%%,", (int)(100 * progress->share));
    shell_format(&line, " ");
    double gained = progress->share - progress->first_share;
    if (gained > 0 && progress->share < 1 && now - progress->since >= SHELL_PROGRESS_DELAY) {
        shell_add_duration(&line, (now - progress->since) * (1 - progress->share) / gained);
        shell_format(&line, " left");
    } else {
        shell_add_duration(&line, now - progress->start);
        shell_format(&line, " so far");
    }
    size_t drawn = shell_width(line.bytes, line.size);
    fprintf(stderr, "\r%s%*s", line.bytes, (int)(SHELL_MAX(progress->width, drawn) - drawn), "");
    progress->width = SHELL_MAX(progress->width, drawn);
    free(line.bytes);
}

int shell_on_progress(void *context, double share) {
    shell *sh = context;
    shell_progress *progress = &sh->progress;
    if (!sh->shows_progress || progress->is_muted) return shell_interrupted;
    double now = shell_seconds();
    share = share > 0 ? SHELL_MIN(share, 1) : 0;
    if (share < progress->share || share == 0) { /* another pass has begun, at its own pace */
        progress->since = now;
        progress->first_share = share;
    }
    progress->share = share;
    if (now >= progress->due) {
        progress->due = now + SHELL_PROGRESS_PERIOD;
        shell_draw_progress(progress, now);
    }
    return shell_interrupted; /* in case Ctrl-C came just before the call began */
}

void shell_clear_progress(shell *sh) {
    const int echo = 2; /* the terminal's own ^C */
    if (sh->progress.width > 0) fprintf(stderr, "\r%*s\r", (int)sh->progress.width + echo, "");
    sh->progress.width = 0;
}

void shell_mute_progress(shell *sh) {
    shell_clear_progress(sh);
    sh->progress.is_muted = true;
}
