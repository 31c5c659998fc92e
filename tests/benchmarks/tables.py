"""Markdown tables, ready to paste into the docs."""

NOT_MEASURED = "–"


def print_table(rows):
    """Each row maps the columns' names to its cells. Rows can take minutes, so each is printed as it comes."""
    for number, row in enumerate(rows):
        if number == 0:
            _print_line(row)
            _print_line(["---", *["--:"] * (len(row) - 1)])
        _print_line(map(_cell, row.values()))
    print()


def percent(part, whole):
    return 100 * part / whole if whole else None


def _print_line(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def _cell(value):
    if value is None:
        return NOT_MEASURED
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else value
