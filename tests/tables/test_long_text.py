"""A long text file, which is read in pieces, gives what it would give if it were read whole."""

import numpy as np
import pytest
from table_files import written

import workbench as wb
from workbench.tables.io import long_text

X = np.random.default_rng(0).normal(50, 10, (1_600, 3)).round(3)
HEAD = "id,a,code,site,b,y"
BODY = [f"{i:05},{a},1.{i % 3 * 9 + 1},{'ns'[i % 2]},{b},{y}" for i, (a, b, y) in enumerate(X)]


def with_line(line):
    return [HEAD, *BODY[:1_400], line, *BODY[1_400:]]


IN_PIECES = {
    "plain": [HEAD, *BODY],
    "title and blank end": ["Trial", "", HEAD, *BODY, "", ""],
    "Windows line ends": [line + "\r" for line in (HEAD, *BODY, "")],
    "gaps": with_line("99999,NA,1.1,,,3"),
    "stray token": with_line("99999,4O,1.1,n,2,3"),
    "infinity": with_line("99999,inf,1.1,n,2,3"),
    "quoted": with_line('99999,"4",1.1,"n,e",2,3'),
    "padded": with_line("99999, 4 ,1.1, n ,2,3"),
    "names again": with_line(HEAD),
    "total": [HEAD, *BODY, "Total,{:.3f},,,{:.3f},{:.3f}".format(*X.sum(axis=0))],
}
IRREGULAR = {
    "short line": with_line("99999,4,1.1,n,2"),
    "long line": with_line("99999,4,1.1,n,2,3,"),
    "blank line": with_line(""),
    "line break in a cell": with_line('99999,4,1.1,"n\ne",2,3'),
    "footnote": [HEAD, *BODY, "Source: the clinic"],
}


@pytest.mark.parametrize("case", IN_PIECES | IRREGULAR)
def test_pieces_give_the_same_table(case, tmp_path, monkeypatch):
    path = written(tmp_path, "\n".join((IN_PIECES | IRREGULAR)[case]))

    def result():
        try:
            table = wb.read_table(path, "y", categorical="code")
        except wb.UsageError as error:
            return str(error)
        return table.fingerprint(), table.notices, table.columns

    whole = result()
    monkeypatch.setattr(long_text, "BYTES_PER_PIECE", 5_000)
    with path.open("rb") as file:
        assert (long_text.read("table.csv", file, wb.TableOptions(), ()) is not None) == (case in IN_PIECES)
    assert result() == whole
