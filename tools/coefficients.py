"""Prints the polynomials of src/query/elementary.h: each series, interpolated at Chebyshev nodes.

The arithmetic is exact, so only the printed coefficients are rounded.
"""

from collections.abc import Callable
from fractions import Fraction
from math import cos, factorial, pi

TERMS = 60
Series = Callable[[int], Fraction]


def fit(name: str, term: Series, lo: float, hi: float, count: int) -> None:
    nodes = [Fraction((lo + hi + (hi - lo) * cos(pi * (i + 0.5) / count)) / 2)
             for i in range(count)]
    values = [sum((term(k) * x ** k for k in range(TERMS)), Fraction(0)) for x in nodes]
    for order in range(1, count):  # Newton's divided differences
        for i in reversed(range(order, count)):
            values[i] = (values[i] - values[i - 1]) / (nodes[i] - nodes[i - order])
    for start in reversed(range(count - 1)):  # and from those to powers of x
        for i in range(start, count - 1):
            values[i] -= nodes[start] * values[i + 1]
    print(f"static const double elementary_{name}_terms[] = "
          f"{{{', '.join(repr(float(value)) for value in values)}}};")


def exp(k: int) -> Fraction:
    return Fraction(1, factorial(k + 2))


def sin(k: int) -> Fraction:
    return Fraction((-1) ** (k + 1), factorial(2 * k + 3))


def atan(k: int) -> Fraction:
    return Fraction((-1) ** (k + 1), 2 * k + 3)


fit("exp", exp, -0.3466, 0.3466, 11)
fit("short_exp", exp, -0.3466, 0.3466, 6)
fit("ln", lambda k: Fraction(2, 2 * k + 5), 0, 0.02944, 8)
fit("short_ln", lambda k: Fraction(2, 2 * k + 3), 0, 0.02944, 4)
fit("sin", sin, 0, 0.617, 7)
fit("short_sin", sin, 0, 2.468, 5)
fit("cos", lambda k: Fraction((-1) ** k, factorial(2 * k + 4)), 0, 0.617, 6)
fit("atan", atan, 0, 0.1716, 11)
fit("short_atan", atan, 0, 0.1716, 5)
