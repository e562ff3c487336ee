"""Offsets as sums of products, so that every spelling of one address reads the same."""

from collections import Counter
from collections.abc import Iterable

from ktui.source.lint.symbols import Symbol

Product = tuple[Symbol, ...]
Polynomial = dict[Product, int]
"""Each product of factors, with its coefficient."""

_TERM_LIMIT = 200


def product(factors: Iterable[Symbol]) -> Product:
    """Factors in one order, so that equal products compare equal."""
    return tuple(sorted(factors, key=id))


def plus(left: Polynomial, right: Polynomial, sign: int = 1) -> Polynomial:
    """The sum, or with a `sign` of -1 the difference, without terms that cancel."""
    total = dict(left)
    for factors, coefficient in right.items():
        total[factors] = total.get(factors, 0) + sign * coefficient
    return {factors: coefficient for factors, coefficient in total.items() if coefficient}


def times(left: Polynomial, right: Polynomial) -> Polynomial:
    """The product, multiplied out."""
    total: Counter[Product] = Counter()
    for left_factors, left_coefficient in left.items():
        for right_factors, right_coefficient in right.items():
            total[product(left_factors + right_factors)] += left_coefficient * right_coefficient
    return plus({}, total)


def factors_of(polynomial: Polynomial) -> list[Symbol]:
    """The factors of all the terms."""
    return [factor for factors in polynomial for factor in factors]


def without(factors: Product, divisor: Product) -> Product | None:
    """The factors that are left after dividing, or None where it does not divide."""
    have, need = Counter(factors), Counter(divisor)
    return product((have - need).elements()) if have >= need else None


class Expansions:
    """Expands values into polynomials. A variable that a loop steps becomes start + pass * step."""

    def __init__(self) -> None:
        self._known: dict[Symbol, Polynomial] = {}

    def __call__(self, value: Symbol) -> Polynomial:
        value = value.bare
        if value not in self._known:
            terms = self._expand(value)
            self._known[value] = terms if len(terms) <= _TERM_LIMIT else {(value,): 1}
        return self._known[value]

    def _expand(self, value: Symbol) -> Polynomial:
        if value.integer is not None:
            return plus({}, {(): value.integer})
        match value.op, value.args:
            case "Add" | "Sub", (left, right):
                return plus(self(left), self(right), 1 if value.op == "Add" else -1)
            case "Mult", (left, right):
                return times(self(left), self(right))
            case "USub", (operand,):
                return plus({}, self(operand), -1)
            case "either", (first, *_) if value.shape:
                return self(first)
            case "carried", (start, passes) if (step := self._step(value)) is not None:
                return plus(self(start), times({(passes,): 1}, step))
        return {(value,): 1}

    def _step(self, carried: Symbol) -> Polynomial | None:
        """What each pass adds to a variable. None if the loop does anything else to it."""
        added, value = [], carried.update
        while value and value.op in ("Add", "Sub"):
            added.append((value.args[1], 1 if value.op == "Add" else -1))
            value = value.args[0]
        if value is not carried:
            return None
        self._known[carried] = {(carried,): 1}  # The step may depend on the variable itself.
        step: Polynomial = {}
        for each, sign in added:
            step = plus(step, self(each), sign)
        return step
