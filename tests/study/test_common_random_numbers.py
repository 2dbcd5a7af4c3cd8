"""With common random numbers, scenarios share their draws, and all that repeats a draw knows it."""

import shlex

import numpy as np
import pytest
from scipy import stats
from study.helpers import assert_same_numbers, run
from typer.testing import CliRunner

import workbench as wb
from workbench.analysis.claims import claim_checks
from workbench.analysis.scores import score_matrices
from workbench.cli import app
from workbench.study.plan import definition

SWEEP = "linear(n=30, p=4, beta=[2], sigma=each(1, 1.01))"
STUDY = {"methods": ["ols"], "data": SWEEP, "reps": 12}


def errors(records):
    return records.scores.collect()["value"].to_numpy().reshape(2, -1)


def test_scenarios_share_their_draws_and_a_trend_is_tested_on_the_pairs():
    claims = [{"text": "Noise hurts.", "metric": "l2_error", "trend": "rises", "over": "sigma"}]
    paired, apart = (run(**STUDY, claims=claims, common_random_numbers=on) for on in (True, False))
    low, high = errors(paired)
    # The error of least squares is proportional to the noise.
    np.testing.assert_allclose(high / low, 1.01)
    assert len(set(low)) == 12
    check, unpaired = (
        claim_checks(each.study, score_matrices(each.study, each.scores)).row(0, named=True)
        for each in (paired, apart)
    )
    assert (check["low"], check["high"]) == pytest.approx(stats.ttest_rel(high, low).confidence_interval())
    assert (check["verdict"], unpaired["verdict"]) == ("supported", "undecided")
    assert not set(errors(run(**STUDY, common_random_numbers=True, seed=2))[0]) & set(low)


def test_switching_them_on_recomputes_a_folder(tmp_path, capsys):
    run(tmp_path / "out", **STUDY)
    paired = run(tmp_path / "out", **STUDY, common_random_numbers=True)
    assert "common random numbers are now on" in capsys.readouterr().err
    assert_same_numbers(paired, run(**STUDY, common_random_numbers=True))
    (tmp_path / "again.toml").write_text(paired.study.study_file)
    assert definition.read(tmp_path / "again.toml", {}).study.common_random_numbers


@pytest.mark.parametrize("stored", [True, False])
def test_a_replay_draws_the_same_data(tmp_path, monkeypatch, stored):
    # The command takes over Ctrl-C and the handling of crashes, which here belong to pytest.
    for name in ("signal.signal", "faulthandler.enable", "faulthandler.register"):
        monkeypatch.setattr(name, lambda *arguments, **keywords: None, raising=False)
    records = run(tmp_path if stored else None, **STUDY, common_random_numbers=True)
    scenario = records.study.scenarios[1]
    coef = records.fits.filter(scenario=scenario.label, rep=3).collect()["values"][0].to_list()
    command = shlex.split(records.study.replay_command(scenario.label, "ols", 3))
    assert f"{coef[0]:.6g}" in CliRunner().invoke(app, command[1:]).stdout
    assert wb.replay("ols", scenario.spec, 3, common_random_numbers=True).coef.tolist() == coef
