"""Reads the profiles' files, and rewrites the values that are marked as fitted."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from measurements import InputError
from simulator import Settings

FOLDER = Path(__file__).resolve().parents[1] / "scenario" / "profiles"
CX3, CX5, CX6, CX7 = "cx3-56g", "cx5-100g", "cx6-200g", "cx7-400g"

Profiles = dict[str, Settings]


def flatten(table: Mapping[str, Any], prefix: str = "") -> Settings:
    flat: Settings = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def load(name: str, fitted: Mapping[str, Mapping[str, int]], folder: Path = FOLDER) -> Settings:
    """Its settings over those of its bases, with `fitted` in place of what each file has."""
    document = tomllib.loads((folder / f"{name}.toml").read_text())
    base = load(document["base"], fitted, folder) if "base" in document else {}
    return base | flatten(document.get("settings", {})) | dict(fitted.get(name, {}))


def with_values(text: str, values: Mapping[str, int], name: str) -> str:
    """Every value must have a line that is marked `# fitted`, and every such line a value."""
    line = re.compile(r"^([\w.]+) = \S+(?= +# fitted)", re.MULTILINE)
    if differing := set(line.findall(text)) ^ set(values):
        raise InputError(f"{name}.toml and the fit disagree on whether these are fitted: "
                         + ", ".join(sorted(differing)))
    return line.sub(lambda match: f"{match[1]} = {values[match[1]]}", text)


def rewrite(fitted: Mapping[str, Mapping[str, int]], folder: Path = FOLDER) -> list[Path]:
    """Returns the files that changed."""
    paths = {name: folder / f"{name}.toml" for name in fitted}
    texts = {path: with_values(path.read_text(), fitted[name], name)
             for name, path in paths.items()}
    changed = [path for path, text in texts.items() if text != path.read_text()]
    for path in changed:
        draft = path.with_suffix(".new")
        draft.write_text(texts[path])
        draft.replace(path)
    return changed
