"""Reading other tools' tables of votes."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pandas as pd
import pytest

import survey
from harness.processes import ROOT
from harness.raters import simulate_votes
from stackgan.errors import InputError
from tests.survey.helpers import CSV_HEADER

VOTES = simulate_votes(rater_count=4, caption_count=5, pairs_per_rater=5)
CSV_TEXT = VOTES.to_csv(index=False)
REORDERED = VOTES.iloc[:, ::-1].rename(columns=str.upper)
NULL_VALUES = ["0.0", "N/A", "NULL", ""] * 5
VARIANTS = {
    "BOM and semicolons": "\ufeff" + VOTES.to_csv(index=False, sep=";", lineterminator="\r\n"),
    "tabs and CR": VOTES.to_csv(index=False, sep="\t", lineterminator="\r"),
    "title and blank rows": "Our study, 2026,,,\n\n" + CSV_TEXT.replace("\n", "\n,,,,\n\n"),
    "reordered columns": REORDERED.assign(CHOICE=VOTES["choice"].str.title()).to_csv(),
    "padded cells": VOTES.map(lambda cell: f" {cell}\u00a0").to_csv(index=False),
    "mixed case": pd.concat([VOTES[:-1], VOTES[-1:].map(str.upper)]).to_csv(index=False),
    "period and full width": CSV_TEXT.replace(",icr,", ",icr.,", 1).replace("iccr", "ｉccr", 1),
    "null values": VOTES.assign(excluded=NULL_VALUES, response_ms="inf").to_csv(),
    "repeated header": VOTES[:9].to_csv(index=False) + VOTES[9:].to_csv(index=False),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_csv_variant_gives_the_same_result(analyze_table, variant):
    assert analyze_table(VARIANTS[variant]) == analyze_table(VOTES)


def test_column_option_maps_another_name(analyze_table):
    renamed = VOTES.rename(columns={"rater": "Worker"})
    assert analyze_table(renamed, "--rater-column", "worker") == analyze_table(VOTES)


def test_missing_column_error_lists_the_header(analyze_table):
    with pytest.raises(SystemExit, match=r"no column named choice \(.*best"):
        analyze_table(VOTES.rename(columns={"choice": "Best"}))


def test_column_that_may_hold_captions_must_be_named_or_declined(analyze_table):
    renamed = VOTES.rename(columns={"caption": "Input.text"})
    with pytest.raises(SystemExit, match=r"If “input\.text” holds it"):
        analyze_table(renamed)
    assert analyze_table(renamed, "--caption-column", "")["captions"] is None


WRITERS = {
    "votes.json": lambda votes, path: votes.to_json(path, orient="records"),
    "votes.jsonl": lambda votes, path: votes.to_json(path, orient="records", lines=True),
    "votes.xlsx": lambda votes, path: votes.to_excel(path, startrow=2),
}


@pytest.mark.parametrize("name", WRITERS)
def test_other_format_gives_the_same_result(tmp_path, name):
    votes = VOTES.replace({"icr": "None"}).assign(choice=[1, 0, 1, None] * 5, other=[{"a": 1}] * 20)
    WRITERS[name](votes, tmp_path / name)
    votes.to_csv(tmp_path / "votes.csv")
    expected = survey.analyze(votes, choice_values=[1, 0])
    assert (expected.votes, expected.skipped_answers, expected.comparisons[0].b) == (15, 5, "None")
    for path in tmp_path / name, tmp_path / "votes.csv":
        assert survey.analyze(path, choice_values=[1, 0]) == expected


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("content", ["", "not a table", "[1, 2]"])
def test_corrupt_file_is_rejected_by_name(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=name):
        survey.analyze(tmp_path / name)


def test_workbook_with_two_sheets_of_votes_is_rejected(tmp_path):
    with pd.ExcelWriter(tmp_path / "votes.xlsx") as writer:
        for name in "pilot", "main":
            VOTES.to_excel(writer, sheet_name=name)
    with pytest.raises(InputError, match="several sheets: pilot, main"):
        survey.analyze(tmp_path / "votes.xlsx")


def test_table_is_read_from_an_http_url(tmp_path):
    VOTES.to_csv(tmp_path / "votes.csv")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}"
        try:
            assert survey.analyze(f"{url}/votes.csv?raw=1") == survey.analyze(VOTES)
            with pytest.raises(InputError, match="HTTP 404"):
                survey.analyze(f"{url}/other.csv")
        finally:
            server.shutdown()


@pytest.mark.parametrize("codes", [("1", "0"), ("False", "True"), ("B", "A"), ("right", "left")])
def test_choice_values_give_the_codes(analyze_table, codes):
    coded = VOTES.assign(choice=np.where(VOTES["choice"] == "left", *codes))
    assert analyze_table(coded, "--choice-values", ",".join(codes)) == analyze_table(VOTES)


def test_choice_values_take_several_tie_codes(analyze_table):
    coded = VOTES.assign(choice=["1", "2", "both", "neither"] * 5)
    result = analyze_table(coded, "--choice-values", "1,2,both,neither")
    assert result["comparisons"][0]["ties"] == 10


@pytest.mark.parametrize("codes", ["1", "1,1", "1,"])
def test_invalid_choice_values_are_rejected(analyze_table, codes):
    with pytest.raises(SystemExit, match="distinct codes"):
        analyze_table(VOTES, "--choice-values", codes)


def test_codes_are_never_guessed(analyze_table):
    with pytest.raises(SystemExit, match=r"“A”.*--choice-values"):
        analyze_table(VOTES.assign(choice=["A", "B"] * 10))


def test_choice_may_name_the_model(analyze_table):
    winners = VOTES["left"].where(VOTES["choice"] == "left", VOTES["right"])
    assert analyze_table(VOTES.assign(choice=winners.str.upper())) == analyze_table(VOTES)


def test_choice_that_is_a_side_and_the_other_model_is_rejected(analyze_table):
    with pytest.raises(SystemExit, match="both a code and a model's name"):
        analyze_table(CSV_HEADER + "r,c,model_b,model_a,model_a")


def test_arena_table_needs_no_options(analyze_table):
    rows = ["x,y,model_a,p", "y,x,model_b,p", "x,y,model_b,q", "x,y,tie (bothbad),q", "x,y,tie,q"]
    result = analyze_table("\n".join(["model_a,model_b,winner,judge", *rows]))
    (comparison,) = result["comparisons"]
    assert [comparison[key] for key in ("wins_a", "wins_b", "ties")] == [2, 1, 2]
    assert comparison["clustered_se"] == pytest.approx(4 / 9)  # by rater alone
    assert (result["raters"], result["captions"]) == (2, None)


def test_blank_answers_and_other_rows_are_skipped_and_counted(analyze_table):
    result = analyze_table(CSV_TEXT + "r,c,iccr,icr,\nr,c,iccr,icr,NA\nr,,,,0\n,,,,\n")
    assert result == analyze_table(VOTES) | {"skipped_answers": 2, "skipped_rows": 1}


def test_multi_line_cell_is_read(analyze_table):
    stimulus = "<div>\nCompare color, shape, beak, tail, wings, eyes, and legs.\n</div>"
    assert analyze_table(VOTES.assign(stimulus=stimulus)) == analyze_table(VOTES)


def test_image_paths_are_rejected(analyze_table):
    with pytest.raises(SystemExit, match="image paths"):
        analyze_table(VOTES.assign(left=VOTES["left"] + "/0.png", right=VOTES["right"] + "/0.png"))


def test_wide_table_is_rejected_and_the_documented_recipe_reads_it(tmp_path, monkeypatch):
    names = {"caption": "Input.text", "left": "Input.a", "right": "Input.b", "choice": "Answer.q"}
    coded = VOTES.replace({"left": "A", "right": "B"}).rename(columns=names)
    wide = coded.assign(number=list(range(5)) * 4).pivot(index="rater", columns="number")
    wide.columns = [f"{name}{number}" for name, number in wide.columns]
    wide.rename_axis("WorkerId").to_csv(tmp_path / "batch.csv")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="wide table"):
        survey.analyze("batch.csv")
    section = (ROOT / "docs/vote-tables.md").read_text().partition("## Wide tables")[2]
    namespace = {}
    exec(section.partition("```python")[2].partition("```")[0], namespace)
    (actual,), (expected,) = namespace["result"].comparisons, survey.analyze(VOTES).comparisons
    assert (actual.by_rater, actual.by_caption) == (expected.by_rater, expected.by_caption)


def test_read_votes_returns_standard_columns_and_warns_of_skipped_rows():
    table = VOTES.assign(choice=[""] + ["A"] * 19).rename(columns={"rater": "who"})
    with pytest.warns(UserWarning, match="Skipped 1 blank answer"):
        votes = survey.read_votes(table, columns={"rater": "who"}, choice_values=["A", "B"])
    expected = VOTES[1:].assign(choice="left").reset_index(drop=True)
    pd.testing.assert_frame_equal(votes[VOTES.columns], expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("r,c,a,b,left\n\nr,c,a,b,maybe", "row 4: the choice “maybe”"),
        ("r,,a,b,left", "row 2: caption is empty"),
        ('r,"red,a,b,left\nr,c,a,b,left\nr,big",a,b,left', "row 2: a quotation mark"),
        ("r,c,a", "row 2: right is empty"),
        ("r,c,,,left", "row 2: left is empty"),
        ("r,red, small,a,b,left", "row 2: there are more cells"),
        ("r,red, small, shy,a,b,left", "row 2: there are more cells"),
    ],
)
def test_invalid_row_error_has_its_number(analyze_table, rows, message):
    with pytest.raises(SystemExit, match=message):
        analyze_table(CSV_HEADER + rows)
