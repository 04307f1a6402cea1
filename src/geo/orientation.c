/* orientation.c: the exact side of a line on which a point lies.
 *
 * Rounded arithmetic decides unless the result is within its bound of error. Then the determinant
 * is summed without error, as a list of doubles that do not overlap (Shewchuk, 1997). That is exact
 * unless coordinates of one axis differ by a factor of more than 10^200. */
#include "geo.h"

#include <float.h>

#define ORIENTATION_ERROR (2 * DBL_EPSILON)
#define ORIENTATION_LEAST 1e-290      /* below this, products may have underflowed */
#define ORIENTATION_EXPONENT 400      /* to which the largest coordinate is scaled */
#define ORIENTATION_SPLIT 134217729.0 /* 2^27 + 1 */

typedef struct orientation_sum {
    int count;
    double terms[12]; /* by rising magnitude, and none is zero */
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
static void orientation_scale(double values[3]) {
    int exponent;
    frexp(fmax(fabs(values[0]), fmax(fabs(values[1]), fabs(values[2]))), &exponent);
    for (int i = 0; i < 3; i++) {
        values[i] = ldexp(values[i], ORIENTATION_EXPONENT - exponent);
    }
}

static int orientation_exact(const double a[2], const double b[2], const double c[2]) {
    int left = orientation_sign(b[0] - a[0]) * orientation_sign(c[1] - a[1]);
    int right = orientation_sign(b[1] - a[1]) * orientation_sign(c[0] - a[0]);
    if (left != right || left == 0) return orientation_sign(left - right);
    if (b[0] == c[0] && b[1] == c[1]) return 0;

    double x[] = {a[0], b[0], c[0]};
    double y[] = {a[1], b[1], c[1]};
    orientation_scale(x);
    orientation_scale(y);
    orientation_sum sum = {0};
    for (int i = 0; i < 3; i++) {
        orientation_add_product(&sum, x[i], y[(i + 1) % 3]);
        orientation_add_product(&sum, -y[i], x[(i + 1) % 3]);
    }
    return sum.count ? orientation_sign(sum.terms[sum.count - 1]) : 0;
}

int geo_orientation(const double a[2], const double b[2], const double c[2]) {
    double left = (b[0] - a[0]) * (c[1] - a[1]);
    double right = (b[1] - a[1]) * (c[0] - a[0]);
    double error = ORIENTATION_ERROR * (fabs(left) + fabs(right)) + ORIENTATION_LEAST;
    return fabs(left - right) > error ? orientation_sign(left - right) : orientation_exact(a, b, c);
}
