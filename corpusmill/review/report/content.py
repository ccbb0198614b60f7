"""What the kept and the dropped documents are about, for the HTML report and the dataset card."""

from collections.abc import Mapping

from corpusmill.core.metadata import Balance, Retention
from corpusmill.review.display import Cell, Grid, amount, percent
from corpusmill.review.html.charts import Bar


def classes_of(retention: Retention) -> dict[str, Mapping[str, Balance]]:
    """Topics and formats, each with most kept tokens first. Empty if no document has any."""
    found = {"topic": retention.get("topics", {}), "format": retention.get("formats", {})}
    return {
        kind: dict(sorted(balances.items(), key=lambda item: (-item[1]["kept"]["tokens"], item[0])))
        for kind, balances in found.items()
        if balances
    }


def class_bars(balances: Mapping[str, Balance], total: int) -> list[Bar]:
    longest, bars = max(balance["read"]["tokens"] for balance in balances.values()) or 1, []
    for name, balance in balances.items():
        kept, dropped = balance["kept"]["tokens"], balance["dropped"]["tokens"]
        detail = f"{amount(kept)} of {amount(kept + dropped)}"
        bars.append(Bar(name, kept / longest, percent(kept, total), detail, lost=dropped / longest))
    return bars


def class_grids(retention: Retention) -> list[Grid]:
    grids, total = [], retention["total"]["kept"]["tokens"]
    for kind, balances in classes_of(retention).items():
        rows: list[list[Cell]] = []
        for name, balance in balances.items():
            kept, dropped = balance["kept"], balance["dropped"]
            sizes = kept["documents"], dropped["documents"], kept["tokens"], dropped["tokens"]
            rows.append([name, *sizes, percent(kept["tokens"], total)])
        covered = percent(sum(balance["kept"]["tokens"] for balance in balances.values()), total)
        caption = f"As the built-in model judges English and Chinese. {covered} of the kept tokens have a {kind}."
        header = [kind.title(), "Kept", "Dropped", "Kept tokens", "Dropped tokens", "Share"]
        grids.append(Grid(f"{kind.title()}s", caption, header, rows))
    return grids
