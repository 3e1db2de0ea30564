"""One ordinary call of each tool, for the benchmarks."""

from explorable.tools import TOOLS

_PARAMETERS = {
    "imprint": {"text": "AB 12"},
    "patches": {"source_region": (0, 0, 25, 25)},
    "histogram": {"source_region": (0, 0, 25, 25)},
    "periodicity": {"periods": 1.5},
    "scribble": {"points": "0,0 128,128"},
    "adopt": {"variant": "v2"},
    "average": {"value": 100},
}


def calls(region):
    """Every tool that works on a region alone; `import` takes a whole image."""
    x, y, width, height = region
    lesion = {"at": (x + width / 2, y + height / 2), "diameter_mm": width / 2, "pixel_mm": 1}
    parameters = _PARAMETERS | {"remove": lesion, "insert": lesion | {"contrast": 30}}
    return {
        name: tool(region=region, **parameters.get(name, {}))
        for name, tool in TOOLS.items()
        if name != "import"
    }
