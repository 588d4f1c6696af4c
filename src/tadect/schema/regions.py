"""The nine coarse regions and the global one. Sides are the patient's, so `right` is drawn left."""

from collections.abc import Collection

SIDES = ("right", "center", "left")
ZONES = ("upper", "middle", "lower")
GLOBAL = "global"
REGIONS = (*(f"{side}_{zone}" for zone in ZONES for side in SIDES), GLOBAL)
GLOBAL_INDEX = REGIONS.index(GLOBAL)

Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, as shares of the image's width and height."""
Location = tuple[str | None, str | None]
"""A side and a zone. A report may give only one of them."""


def region_named(side: str | None, zone: str | None) -> str:
    """Return the region of a side and a zone, or the global one without both (Table 1, row 3)."""
    return f"{side}_{zone}" if side in SIDES and zone in ZONES else GLOBAL


def join_locations(locations: Collection[Location]) -> Location:
    """Join all sides and all zones as the `side` and `zone` columns hold them: `right,left`."""
    sides = [side for side in SIDES if any(side == location[0] for location in locations)]
    zones = [zone for zone in ZONES if any(zone == location[1] for location in locations)]
    return ",".join(sides) or None, ",".join(zones) or None


def region_of_box(box: Box) -> str:
    """Return the region that contains the box's centre (Table 1, rows 4 and 5)."""
    x0, y0, x1, y1 = box
    column, row = (min(int(3 * centre), 2) for centre in ((x0 + x1) / 2, (y0 + y1) / 2))
    return region_named(SIDES[column], ZONES[row])


def pixels_of(box: Box, height: int, width: int) -> tuple[slice, slice]:
    """Return a box's rows and columns, with at least one of each."""

    def span(low: float, high: float, size: int) -> slice:
        start = min(round(low * size), size - 1)
        return slice(start, max(round(high * size), start + 1))

    x0, y0, x1, y1 = box
    return span(y0, y1, height), span(x0, x1, width)


def grid_cells(rows: int, columns: int | None = None) -> list[Box]:
    """Return the cells of a grid over the image, row by row."""
    columns = columns or rows
    return [
        (column / columns, row / rows, (column + 1) / columns, (row + 1) / rows)
        for row in range(rows)
        for column in range(columns)
    ]
