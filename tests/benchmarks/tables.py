"""Markdown tables, ready to paste into the docs."""

NOT_MEASURED = "–"


def print_table(rows):
    """Each row maps the columns' names to its cells. The first column labels the row."""
    columns = list(rows[0])
    rule = ["---", *["--:"] * (len(columns) - 1)]
    for cells in (columns, rule, *([_cell(row[column]) for column in columns] for row in rows)):
        print(f"| {' | '.join(cells)} |")
    print(flush=True)


def percent(part, whole):
    return 100 * part / whole if whole else None


def _cell(value):
    if value is None:
        return NOT_MEASURED
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else value
