"""Write the City model: `python -m benchmarks.city [DISTRICTS] > city.inp`.

Each district's streets drain to a tank, which a gate or a pump empties into a trunk sewer. Every
32 districts form a borough of four trunks with its own outfall.
"""

import random
import sys
from collections import defaultdict

STREETS, MANHOLES = 3, 5  # a district has 3 streets of 5 manholes
TRUNKS, TRUNK_LENGTH = 4, 8  # a borough has 4 trunks of 8 districts
BLOCK = 150  # m between manholes
STORM = (0, 2, 5, 9, 18, 26, 14, 8, 4, 2, 1, 0)  # mm/h, each half hour
OPTIONS = """FLOW_UNITS CMS
INFILTRATION HORTON
FLOW_ROUTING DYNWAVE
START_DATE 06/01/2026
END_DATE 06/01/2026
END_TIME 10:00:00
WET_STEP 00:05:00
DRY_STEP 00:05:00
ROUTING_STEP 15
VARIABLE_STEP 0
MIN_SURFAREA 10"""
ORDER = (
    *("OPTIONS", "RAINGAGES", "SUBCATCHMENTS", "SUBAREAS", "INFILTRATION", "JUNCTIONS", "OUTFALLS"),
    *(
        "STORAGE",
        "CONDUITS",
        "PUMPS",
        "ORIFICES",
        "XSECTIONS",
        "CURVES",
        "TIMESERIES",
        "COORDINATES",
    ),
)


class City:
    def __init__(self, districts: int = 32, ponding: bool = False) -> None:
        self.rng = random.Random(0)
        self.rows: dict[str, list[str]] = defaultdict(list)
        self.add("OPTIONS", OPTIONS)
        self.add("OPTIONS", "ALLOW_PONDING", "YES" if ponding else "NO")
        self.add("CURVES", "Lift PUMP4 0 0 0.3 0.3 4 0.35")
        for trunk in range(TRUNKS):
            self.add("RAINGAGES", f"RG{trunk} INTENSITY 0:30 1 TIMESERIES Storm{trunk}")
            for step, rain in enumerate(STORM):
                self.add(
                    "TIMESERIES", f"Storm{trunk}", step / 2, round(rain * (1.15 - trunk / 10), 2)
                )
        for district in range(districts):
            self.add_district(district)

    def __str__(self) -> str:
        title = "[TITLE]\nCity: written by benchmarks/city.py\n"
        return title + "".join(
            f"\n[{name}]\n" + "\n".join(self.rows[name]) + "\n" for name in ORDER
        )

    def add(self, section: str, *words: object) -> None:
        texts = (f"{word:.6g}" if isinstance(word, float) else str(word) for word in words)
        self.rows[section].append(" ".join(texts))

    def add_manhole(self, name: str, invert: float, depth: float, x: float, y: float) -> None:
        self.add("JUNCTIONS", name, invert, depth, 0, 0, 400)
        self.add("COORDINATES", name, x, y)

    def add_pipe(
        self, start: str, end: str, length: float, diameter: float, drop: float = 0
    ) -> None:
        self.add("CONDUITS", f"C{start}", start, end, length, 0.013, 0, drop)
        self.add("XSECTIONS", f"C{start}", "CIRCULAR", diameter, 0, 0, 0)

    def add_district(self, number: int) -> None:
        trunk, place = divmod(number, TRUNK_LENGTH)  # place 0 is next to the interceptor
        x, y = trunk * (MANHOLES + 2) * BLOCK, (place + 1) * (STREETS + 1) * BLOCK
        invert = 12 + trunk % TRUNKS * 2 + place * 1.5
        if place == 0:
            self.add_interceptor(trunk, x, invert - 1.5)
        self.add_manhole(f"M{number}", invert, 3.5, x, y)
        self.add_pipe(
            f"M{number}", f"M{number - 1}" if place else f"I{trunk}", 600, 1.2 - place * 0.07
        )
        pumped = number % 4 == 3
        floor = invert + (-3 if pumped else 2.5)
        area = round(self.rng.uniform(250, 500))
        self.add("STORAGE", f"T{number}", floor, 4, 0, "FUNCTIONAL", 0, 0, area)
        self.add("COORDINATES", f"T{number}", x + BLOCK, y)
        if pumped:
            self.add("PUMPS", f"P{number}", f"T{number}", f"M{number}", "Lift", "OFF", 1.0, 0.3)
        else:
            self.add("ORIFICES", f"G{number}", f"T{number}", f"M{number}", "SIDE", 0, 0.65, "NO", 0)
            self.add("XSECTIONS", f"G{number}", "RECT_CLOSED", 0.35, 0.4, 0, 0)
        for street in range(STREETS):
            self.add_street(number, street, floor + 2.5, x + BLOCK, y + (street - 1) * BLOCK)

    def add_street(self, district: int, street: int, invert: float, x: float, y: float) -> None:
        outlet, gage = f"T{district}", f"RG{district // TRUNK_LENGTH % TRUNKS}"
        for place in range(1, MANHOLES + 1):
            name = f"J{district}_{street}_{place}"
            bend = round(self.rng.uniform(-25, 25))
            self.add_manhole(name, invert + 0.6 * place, 2, x + place * BLOCK, y + bend)
            self.add_pipe(name, outlet, BLOCK, 0.7 - 0.05 * place, drop=2.5 if place == 1 else 0)
            if place % 2:
                hectares, paved = (
                    round(self.rng.uniform(1.5, 3), 1),
                    round(self.rng.uniform(35, 70)),
                )
                self.add("SUBCATCHMENTS", f"S{name}", gage, name, hectares, paved, 150, 1, 0)
                self.add("SUBAREAS", f"S{name}", 0.015, 0.2, 1.5, 5, 25, "OUTLET")
                self.add("INFILTRATION", f"S{name}", 50, 6, 4, 7, 0)
            outlet = name

    def add_interceptor(self, trunk: int, x: float, invert: float) -> None:
        self.add_manhole(f"I{trunk}", invert, 5, x, 0)
        outlet = f"I{trunk - 1}"
        if trunk % TRUNKS == 0:
            outlet = f"Outfall{trunk // TRUNKS}"
            self.add("OUTFALLS", outlet, invert - 2, "FREE", "NO")
            self.add("COORDINATES", outlet, x, -4 * BLOCK)
        self.add_pipe(f"I{trunk}", outlet, 1050, 2.0 - trunk % TRUNKS * 0.2)


if __name__ == "__main__":
    print(City(*map(int, sys.argv[1:])), end="")
