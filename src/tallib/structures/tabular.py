"""What the four results share: they are tables."""

from html import escape
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd

type Array = NDArray[Any]

ROWS_SHOWN = 10


class Tabular:
    __slots__ = ()

    def columns(self) -> dict[str, Array]:
        raise NotImplementedError

    def overview(self) -> dict[str, Array]:
        """The columns that tell a person the most."""
        return self.columns()

    def to_dataframe(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(self.columns())

    def _repr_html_(self) -> str:
        import pandas as pd

        # The classes keep a notebook from reading a label with dollar signs as a formula.
        table = pd.DataFrame(self.overview()).to_html(
            max_rows=2 * ROWS_SHOWN, float_format="{:.3f}".format, classes="tex2jax_ignore mathjax_ignore"
        )
        return f"<p>{escape(repr(self).splitlines()[0])}</p>{table}"
