/* orientation.c: the exact side of a line or a circle on which a point lies.
 *
 * Rounded arithmetic decides unless the result is within its bound of error. Then the determinant
 * is summed without error, as a list of doubles that do not overlap (Shewchuk, 1997). That is exact
 * unless coordinates of one axis differ by a factor of more than 10^200. */
#include "orientation.h"

#include <float.h>

#define ORIENTATION_ERROR (2 * DBL_EPSILON)
#define ORIENTATION_LEAST 1e-290      /* below this, products may have underflowed */
#define ORIENTATION_EXPONENT 400      /* to which the largest coordinate is scaled */
#define ORIENTATION_SPLIT 134217729.0 /* 2^27 + 1 */
#define ORIENTATION_QUARTIC_ERROR (8 * DBL_EPSILON)
#define ORIENTATION_QUARTIC_EXPONENT 240

typedef struct orientation_sum {
    int count;
    double *terms; /* by rising magnitude, and none is zero */
} orientation_sum;

static int orientation_sign(double value) {
    return (value > 0) - (value < 0);
}

static void orientation_add(orientation_sum *sum, double value) {
    int kept = 0;
    for (int i = 0; i < sum->count; i++) {
        double term = sum->terms[i];
        double total = value + term;
        double from_term = total - value;
        double lost = (value - (total - from_term)) + (term - from_term);
        if (lost != 0) sum->terms[kept++] = lost;
        value = total;
    }
    if (value != 0) sum->terms[kept++] = value;
    sum->count = kept;
}

static double orientation_high_half(double value) {
    double raised = ORIENTATION_SPLIT * value;
    return raised - (raised - value);
}

static void orientation_add_product(orientation_sum *sum, double a, double b) {
    double a_high = orientation_high_half(a);
    double b_high = orientation_high_half(b);
    double a_low = a - a_high;
    double b_low = b - b_high;
    double product = a * b;
    double rest = ((product - a_high * b_high) - a_low * b_high) - a_high * b_low;
    orientation_add(sum, a_low * b_low - rest);
    orientation_add(sum, product);
}

/* Scaling an axis by a power of two keeps the sign, and keeps products within range. */
static void orientation_scale(double *values, int count, int wanted) {
    double largest = 0;
    for (int i = 0; i < count; i++) {
        largest = BASE_MAX(largest, fabs(values[i]));
    }
    int exponent;
    frexp(largest, &exponent);
    for (int i = 0; i < count; i++) {
        values[i] = ldexp(values[i], wanted - exponent);
    }
}

/* Twice the area of a triangle, which takes up to 12 terms. */
static void orientation_add_area(orientation_sum *sum, const double x[3], const double y[3]) {
    for (int i = 0; i < 3; i++) {
        orientation_add_product(sum, x[i], y[(i + 1) % 3]);
        orientation_add_product(sum, -y[i], x[(i + 1) % 3]);
    }
}

static int orientation_exact(const double a[2], const double b[2], const double c[2]) {
    int left = orientation_sign(b[0] - a[0]) * orientation_sign(c[1] - a[1]);
    int right = orientation_sign(b[1] - a[1]) * orientation_sign(c[0] - a[0]);
    if (left != right || left == 0) return orientation_sign(left - right);
    if (b[0] == c[0] && b[1] == c[1]) return 0;

    double x[] = {a[0], b[0], c[0]};
    double y[] = {a[1], b[1], c[1]};
    orientation_scale(x, 3, ORIENTATION_EXPONENT);
    orientation_scale(y, 3, ORIENTATION_EXPONENT);
    double terms[12];
    orientation_sum sum = {0, terms};
    orientation_add_area(&sum, x, y);
    return sum.count ? orientation_sign(sum.terms[sum.count - 1]) : 0;
}

int geo_orientation(const double a[2], const double b[2], const double c[2]) {
    double left = (b[0] - a[0]) * (c[1] - a[1]);
    double right = (b[1] - a[1]) * (c[0] - a[0]);
    double error = ORIENTATION_ERROR * (fabs(left) + fabs(right)) + ORIENTATION_LEAST;
    return fabs(left - right) > error ? orientation_sign(left - right) : orientation_exact(a, b, c);
}

/* ---- Circles ---- */

static void orientation_add_products(orientation_sum *sum, const orientation_sum *a,
                                     const orientation_sum *b, double sign) {
    for (int i = 0; i < a->count; i++) {
        for (int j = 0; j < b->count; j++) {
            orientation_add_product(sum, sign * a->terms[i], b->terms[j]);
        }
    }
}

static int orientation_circle_exact(const double *const points[4]) {
    double largest = 0;
    for (int i = 0; i < 8; i++) {
        largest = BASE_MAX(largest, fabs(points[i / 2][i % 2]));
    }
    int exponent;
    frexp(largest, &exponent);
    int shift = ORIENTATION_QUARTIC_EXPONENT - exponent;
    double side_terms[3][2][2];
    orientation_sum sides[3][2]; /* x and y from the last point to each other */
    for (int i = 0; i < 3; i++) {
        for (int axis = 0; axis < 2; axis++) {
            sides[i][axis] = (orientation_sum){0, side_terms[i][axis]};
            orientation_add(&sides[i][axis], ldexp(points[i][axis], shift));
            orientation_add(&sides[i][axis], -ldexp(points[3][axis], shift));
        }
    }
    double terms[3 * 16 * 16 * 2];
    orientation_sum sum = {0, terms};
    for (int i = 0; i < 3; i++) {
        double square_terms[16];
        double area_terms[16];
        orientation_sum square = {0, square_terms};
        orientation_sum area = {0, area_terms};
        for (int axis = 0; axis < 2; axis++) {
            orientation_add_products(&square, &sides[i][axis], &sides[i][axis], 1);
            orientation_add_products(&area, &sides[(i + 1) % 3][axis], &sides[(i + 2) % 3][!axis],
                                     axis ? -1 : 1);
        }
        orientation_add_products(&sum, &square, &area, 1);
    }
    return sum.count ? orientation_sign(terms[sum.count - 1]) : 0;
}

int orientation_in_circle(const double a[2], const double b[2], const double c[2],
                          const double d[2]) {
    const double x[] = {a[0] - d[0], b[0] - d[0], c[0] - d[0], a[0] - d[0], b[0] - d[0]};
    const double y[] = {a[1] - d[1], b[1] - d[1], c[1] - d[1], a[1] - d[1], b[1] - d[1]};
    double sum = 0;
    double size = 0;
    for (int i = 0; i < 3; i++) {
        double square = x[i] * x[i] + y[i] * y[i];
        double left = x[i + 1] * y[i + 2];
        double right = y[i + 1] * x[i + 2];
        sum += square * (left - right);
        size += square * (fabs(left) + fabs(right) + ORIENTATION_LEAST);
    }
    if (fabs(sum) > ORIENTATION_QUARTIC_ERROR * size + ORIENTATION_LEAST)
        return orientation_sign(sum);
    return orientation_circle_exact((const double *const[]){a, b, c, d});
}

/* ---- Crossings ----
 *
 * Let the first edge run from p to q, and S and L be the areas that a point makes with the second
 * edge and with a line. At the crossing, L is (S(p) L(q) - S(q) L(p)) / (S(p) - S(q)), and that
 * divisor has the sign of S(p). */

/* The points are the ends of the second edge, those of the line, p and q. */
static int orientation_crossing_exact(const double *const points[6]) {
    double x[6];
    double y[6];
    for (int i = 0; i < 6; i++) {
        x[i] = points[i][0];
        y[i] = points[i][1];
    }
    orientation_scale(x, 6, ORIENTATION_QUARTIC_EXPONENT);
    orientation_scale(y, 6, ORIENTATION_QUARTIC_EXPONENT);
    double area_terms[4][12];
    orientation_sum areas[4];
    for (int i = 0; i < 4; i++) {
        int from = i & 2;
        int end = 4 + (i & 1);
        areas[i] = (orientation_sum){0, area_terms[i]};
        orientation_add_area(&areas[i], (double[]){x[from], x[from + 1], x[end]},
                             (double[]){y[from], y[from + 1], y[end]});
    }
    double terms[2 * 12 * 12 * 2];
    orientation_sum sum = {0, terms};
    orientation_add_products(&sum, &areas[0], &areas[3], 1);
    orientation_add_products(&sum, &areas[1], &areas[2], -1);
    return sum.count ? orientation_sign(terms[sum.count - 1]) : 0;
}

int orientation_of_crossing(const double a[2], const double b[2], const double first[4],
                            const double second[4]) {
    const double *const points[] = {second, second + 2, a, b, first, first + 2};
    double areas[4];
    double sizes[4];
    for (int i = 0; i < 4; i++) {
        const double *from = points[i & 2];
        const double *to = points[(i & 2) + 1];
        const double *end = points[4 + (i & 1)];
        double left = (to[0] - from[0]) * (end[1] - from[1]);
        double right = (to[1] - from[1]) * (end[0] - from[0]);
        areas[i] = left - right;
        sizes[i] = fabs(left) + fabs(right) + ORIENTATION_LEAST;
    }
    double sum = areas[0] * areas[3] - areas[1] * areas[2];
    double size = sizes[0] * sizes[3] + sizes[1] * sizes[2];
    int sign = fabs(sum) > ORIENTATION_QUARTIC_ERROR * size + ORIENTATION_LEAST
                   ? orientation_sign(sum)
                   : orientation_crossing_exact(points);
    return sign * geo_orientation(second, second + 2, first);
}

int orientation_crossing_beyond(const double first[4], const double second[4], int axis,
                                double value) {
    /* Any length will do for the line, and this one suits the scale of the edges. */
    double reach = fmax(fmax(fabs(first[!axis]), fabs(first[2 + !axis])),
                        fmax(fabs(second[!axis]), fabs(second[2 + !axis])));
    if (axis == 1)
        return orientation_of_crossing((double[]){0, value}, (double[]){reach, value}, first,
                                       second);
    return orientation_of_crossing((double[]){value, reach}, (double[]){value, 0}, first, second);
}
