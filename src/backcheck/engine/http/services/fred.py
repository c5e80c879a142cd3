"""Answers as FRED's CSV download does, from a file in `--data` that has the series' name."""

from backcheck.engine.http.services._service import DataFile, Service

SERVICE = Service(
    "FRED",
    ("fred.stlouisfed.org", "api.stlouisfed.org"),
    {
        r"/graph/fredgraph\.csv": lambda call: DataFile(f"{call['id']}.csv"),
        "/fred/series/observations": None,
    },
)
