"""Pictures by name, as the API returns them."""

import base64
import html
import os
from pathlib import Path

from pinnc.diagnostics import error
from pinnc.results.outputs import writing
from pinnc.results.pictures.canvas import Picture

FORMATS = ("png", "pdf", "svg")


class Pictures(dict[str, Picture]):
    """Matplotlib figures by name. A notebook shows them all."""

    def save(self, folder: str | os.PathLike[str], format: str = "png", *, force: bool = False) -> list[Path]:
        """Writes a file for each, and returns the paths. Only `force` replaces one that pinnc did not write."""
        if format not in FORMATS:
            raise error(f"there is no format `{format}`", "--format", f"choose from {', '.join(FORMATS)}")
        paths = [Path(folder, f"{name}.{picture.suffix(format)}") for name, picture in self.items()]
        with writing(paths, force) as partials:
            for partial, picture in zip(partials, self.values(), strict=True):
                partial.write_bytes(picture.rendered(format))
        return paths

    def __repr__(self) -> str:
        return f"<Pictures: {', '.join(self)}>"

    def _repr_html_(self) -> str:
        return "\n".join(
            f'<img alt="{html.escape(name)}" style="max-height: 26em; max-width: 100%" '
            f'src="data:image/{picture.suffix("png")};base64,{base64.b64encode(picture.rendered()).decode()}">'
            for name, picture in self.items()
        )
