/* ticks.h: round places on an axis, and their labels. */
#ifndef PLOT_TICKS_H
#define PLOT_TICKS_H

#include "../format/cf_time.h"

#define TICKS_MOST 64
#define TICKS_LABEL_SIZE 64
#define TICKS_RAISED_MINUS "\342\201\273"

typedef enum ticks_kind {
    TICKS_NUMBERS,
    TICKS_WHOLE,  /* only whole numbers get one */
    TICKS_POWERS, /* a place is a logarithm to base 10 */
    TICKS_LONGITUDES,
    TICKS_LATITUDES,
    TICKS_TIMES,
    TICKS_NAMES /* the places 0, 1, 2 and so on */
} ticks_kind;

typedef struct ticks_axis {
    ticks_kind kind;
    const char *title; /* or NULL */
    cf_time_units time;
    const char *const *names;
    size_t name_count;
} ticks_axis;

typedef struct ticks_mark {
    double place;
    char label[TICKS_LABEL_SIZE];
} ticks_mark;

typedef struct ticks {
    int count;
    ticks_mark marks[TICKS_MOST];
} ticks;

/* Those from `low` to `high`, with about as many steps between the two as `room`, or fewer. */
INTERNAL void ticks_choose(const ticks_axis *axis, double low, double high, double room,
                           ticks *out);

/* The least room from `room` to `most` that gives three marks: with fewer, a scale is hard to read.
 */
INTERNAL double ticks_ample_room(const ticks_axis *axis, double low, double high, double room,
                                 double most);

INTERNAL const char *ticks_raised_digit(int digit);

/* The least of 1, 2 and 5 times a power of ten that is at least so long. */
INTERNAL double ticks_round_step(double least);

/* A number to six digits, as a label has it. */
INTERNAL void ticks_write_number(double value, char out[TICKS_LABEL_SIZE]);

/* A time, as exactly as tells it from another that is `apart` nanoseconds away. */
INTERNAL void ticks_write_time(const cf_time_units *units, double time, double apart,
                               char out[TICKS_LABEL_SIZE]);

/* Seconds since 1970, in which charts and legends have their times. */
INTERNAL cf_time_units ticks_seconds(cf_calendar calendar);

#endif
