"""pandas, for those who have it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from provgraph.model.errors import ProvgraphError

if TYPE_CHECKING:
    import pandas


def frame(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError:
        raise ProvgraphError("to_pandas() needs pandas. Install it with: pip install pandas") from None
    return pandas.DataFrame(list(rows), columns=list(columns))
