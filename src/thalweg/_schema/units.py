"""The units and magnitudes that people write after a number."""

import re
import unicodedata
from functools import lru_cache

Sizes = dict[str, float]

_SMALL = {"n nano": 1e-9, "μ micro": 1e-6, "u micro": 1e-6, "m milli": 1e-3}
_LARGE = {"k kilo": 1e3, "M mega": 1e6, "G giga": 1e9, "T tera": 1e12}


def _metric(symbol: str, names: str, prefixes: Sizes, size: float = 1) -> Sizes:
    sizes = {f"{symbol} {names}": size}
    for prefix, factor in prefixes.items():
        letter, word = prefix.split()
        sizes[" ".join([letter + symbol, *(word + name for name in names.split())])] = size * factor
    return sizes


def _powers(power: int, forms: str) -> Sizes:
    """Areas or volumes, with each length put into each of the `forms`."""
    return {
        " ".join(form.format(name) for name in names.split() for form in forms.split()): size**power
        for names, size in _LENGTHS.items()
    }


_LENGTHS = _metric("m", "meter metre", _SMALL | {"c centi": 0.01, "d deci": 0.1, "k kilo": 1e3}) | {
    'in inch inches " \'\' ” ′′': 0.0254, "ft foot feet ' ′": 0.3048, "yd yard": 0.9144, "mi mile": 1609.344,
    "nmi nauticalmile": 1852,
}  # fmt: skip
# A key lists one unit's spellings, its symbol first. Symbols are stored in models, and no two are alike.
_DIMENSIONS: list[Sizes] = [
    _LENGTHS,
    _metric("s", "sec second", _SMALL) | {
        "min m minute": 60, "h hr hour": 3600, "d day": 86_400, "wk w week": 604_800,
        "mo mth month": 2_629_800, "yr y year": 31_557_600,
    },
    _metric("g", "gm gr gram gramme", _SMALL) | {
        "mcg": 1e-6, "kg kilo kilogram": 1e3, "t tonne ton": 1e6, "oz ounce": 28.349523125,
        "lb pound": 453.59237, "st stone": 6350.29318,
    },
    _powers(2, "{}2 sq{} square{}") | {"sf": 0.3048**2, "ha hectare": 1e4, "ac acre": 4046.8564224},
    _metric("l", "lt ltr liter litre", _SMALL | {"c centi": 0.01, "d deci": 0.1}, 1e-3)
    | _powers(3, "{}3 cu{} cubic{}") | {
        "cc": 1e-6, "tsp teaspoon": 4.928922e-6, "tbsp tablespoon": 1.478676e-5, "floz oz": 2.957353e-5,
        "cup": 2.365882e-4, "pt pint": 4.731765e-4, "qt quart": 9.463529e-4, "gal gallon": 3.785412e-3,
    },
    _metric("B", "byte", _LARGE | {"P peta": 1e15})
    | {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40},
    _metric("bps", "bit/s", _LARGE) | {"kbit/s": 1e3, "Mbit/s": 1e6, "Gbit/s": 1e9},
    {"m/s": 1, "km/h kmh kph kmph km/hr kmperhour": 1 / 3.6, "mph mi/h milesperhour": 0.44704}
    | {"kn kt knot": 1852 / 3600},
    _metric("W", "watt", _LARGE | _SMALL) | {"hp bhp": 745.7, "PS cv": 735.5},
    _metric("J", "joule", _LARGE) | _metric("Wh", "watthour", _LARGE, 3600) | {"kcal cal calorie": 4184},
    _metric("Pa", "pascal", _LARGE | {"h hecto": 100})
    | {"bar": 1e5, "mbar": 100, "psi": 6894.757, "atm": 101_325, "mmHg": 133.3224},
    _metric("Hz", "hertz", _LARGE),
    _metric("V", "volt", _SMALL | {"k kilo": 1e3}),
    _metric("A", "amp ampere", _SMALL),
    _metric("Ah", "amphour", _SMALL),
    {"°C C oC degC celsius": 1, "°F F oF degF fahrenheit": 5 / 9},
]  # fmt: skip
_MAGNITUDES = {
    "k thousand tsd 千 천": 1e3, "万 萬 만": 1e4, "lakh lac L": 1e5, "M MM mn mil mln mio million": 1e6,
    "crore cr": 1e7, "亿 億 억": 1e8, "bn B G bln mrd billion": 1e9, "tn T trillion": 1e12,
    "th st nd rd": 1,
}  # fmt: skip
ZEROS = {"°F": 32.0}  # where a scale has the zero of the others


class Dimension:
    """Units that convert into each other."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = {names.split()[0]: size for names, size in sizes.items()}
        self._symbols = {name: names.split()[0] for names in sizes for name in names.split()}
        self._caseless = {name.casefold(): symbol for name, symbol in reversed(self._symbols.items())}

    def symbol(self, word: str) -> str | None:
        """Case matters only where it tells two units apart, and a plural does not."""
        word = _bare(word)
        found = self._symbols.get(word) or self._caseless.get(word := word.casefold())
        return found or (self._caseless.get(word.removesuffix("s")) if len(word) > 2 else None)

    def read(self, words: str) -> tuple[float, str] | None:
        """The magnitude and the unit's symbol, as in "million km"."""
        if symbol := self.symbol(words):
            return 1.0, symbol
        first, _, rest = words.partition(" ")
        if (magnitude := MAGNITUDES.symbol(first)) and (symbol := self.symbol(rest)):
            return MAGNITUDES.sizes[magnitude], symbol
        return None


def _bare(word: str) -> str:
    return re.sub(r"[\s.^]", "", unicodedata.normalize("NFKC", word))


MAGNITUDES = Dimension(_MAGNITUDES)
DIMENSIONS = [Dimension(sizes) for sizes in _DIMENSIONS]
SECONDS = DIMENSIONS[1]


@lru_cache(maxsize=256)
def dimension_of(unit: str) -> Dimension:
    """Of a stored unit. The empty one takes magnitudes, and one that is not listed is alone of its kind."""
    if not unit.strip():
        return MAGNITUDES
    listed = (dimension for dimension in DIMENSIONS if unit in dimension.sizes)
    return next(listed, None) or Dimension({f"{_bare(unit)} {_bare(unit).removesuffix('s')}": 1})


def own_unit(words: str) -> str | None:
    """What is counted in "3.5M views" or "12 rooms", if it is one word."""
    first, _, rest = words.partition(" ")
    word = rest if rest and MAGNITUDES.symbol(first) else words
    return _bare(word) if re.fullmatch(r"(?:per |/ ?)?[^\W\d][\w/.]{0,15}|°", word) else None
