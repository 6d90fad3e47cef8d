"""The CSV files of a results folder. A name in one is always text, never a formula."""

import csv
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from iblgrid.errors import IblgridError
from iblgrid.files import DamagedFile, replacing
from iblgrid.names import for_csv, from_csv
from iblgrid.study.condition import Condition, Level

RECORDS = ["map", "replicate", "episode", "agent", "reward", "steps"]


def write_csv(table: pd.DataFrame, path: Path) -> None:
    table = table.rename(columns=for_csv)
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = pd.Series(map(for_csv, table[column]), table.index, object)
    with replacing(path) as temporary:
        table.to_csv(temporary, index=False, float_format="%.10g", lineterminator="\n")


def read_csv(path: Path, text_columns: Sequence[str]) -> pd.DataFrame:
    # Only an empty field is missing: a level may well be called "none".
    types = dict.fromkeys(map(for_csv, text_columns), "str") | {"reward": "float"}
    again = "the command that made this folder writes it when it runs to its end"
    try:
        table = pd.read_csv(path, keep_default_na=False, na_values=[""], dtype=types)
    except FileNotFoundError:
        raise IblgridError(f"there is no {path}; {again}, if it has such a table") from None
    except ValueError:
        raise DamagedFile(f"{path} is damaged; {again}") from None
    for column in table.select_dtypes(exclude=["number", "bool"]):
        escaped = {text: from_csv(text) for text in table[column].unique() if str(text)[0] == "'"}
        table[column] = table[column].replace(escaped) if escaped else table[column]
    return table.rename(columns=from_csv)


class EpisodeLines:
    """The lines of `episodes.csv`, made by Arrow, which is twenty times as fast as pandas."""

    def __init__(self, factors: list[str], conditions: Sequence[Condition]) -> None:
        own = [
            name
            for each in conditions
            for name in each.world.table(np.zeros(0, each.world.record_type), each.maps[0])
        ]
        self.columns = [*factors, *RECORDS, *dict.fromkeys(own)]

    def header(self) -> bytes:
        line = io.StringIO()
        csv.writer(line, lineterminator="\n").writerow(map(for_csv, self.columns))
        return line.getvalue().encode()

    def of(self, levels: Mapping[str, Level], episodes: pd.DataFrame) -> bytes:
        rows = len(episodes)
        # Each column of text, as its distinct labels and each row's number among them.
        texts = {name: (np.zeros(rows, np.int8), [level]) for name, level in levels.items()}
        for name in episodes.select_dtypes(exclude=["number", "bool"]):
            texts[name] = pd.factorize(episodes[name])
        columns = {name: pa.nulls(rows) for name in self.columns}
        columns |= {name: pa.array(episodes[name]) for name in episodes if name not in texts}
        quoting = "none"
        for name, (codes, distinct) in texts.items():
            labels = [str(for_csv(label)) for label in distinct]
            columns[name] = pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
            if set("".join(labels)) & set(',"\r\n'):
                quoting = "needed"
        options = pyarrow.csv.WriteOptions(
            include_header=False, quoting_style=quoting, batch_size=16384
        )
        lines = pa.BufferOutputStream()  # which, unlike a Python file, needs no interpreter lock
        pyarrow.csv.write_csv(pa.table(columns), lines, options)
        return lines.getvalue().to_pybytes()
