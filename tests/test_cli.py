import contextlib
import io
import json
import pickle
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

from rmtrisk import Model, Spectrum, exact, mp, risk, simulate
from rmtrisk.cli import main


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_records(capsys):
    def run_command(command):
        assert main([*shlex.split(command), "--format", "csv"]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out))

    return run_command


def test_risk_on_digits_covariance(digits, read_records):
    np.save("correlation.npy", np.corrcoef(digits[:, digits.std(axis=0) > 0].T))
    np.save("covariance.npy", np.cov(digits.T))
    for name in ("correlation", "covariance"):
        frame = read_records(f"risk --cov {name}.npy --n 10:2000 --lam 0,optimal --plot {name}.png")
        ols, tuned = (
            part.set_index("n").test for _, part in frame.groupby("estimator", sort=False)
        )
        assert_allclose(ols[[61, 2000]], [np.inf, 2000 / 1939], rtol=1e-12)
        assert (tuned < ols).all()
        assert Path(f"{name}.png").read_bytes().startswith(b"\x89PNG")


def test_family_with_file_uses_feature_coordinates(read_records):
    coef = np.arange(6)
    np.save("coef.npy", coef.astype(">i4"))
    for family, cov in (
        ("ar1:-0.8", toeplitz((-0.8) ** np.arange(6))),
        ("equicorrelated:0.3", 0.3 + 0.7 * np.eye(6)),
        ("spiked:5,2", [5, 2, 1, 1, 1, 1]),
        ("power_law:2", Spectrum.power_law(6, 2)),
    ):
        actual = read_records(f"risk --cov {family} --coef coef.npy --n 4,9 --lam -1e-4").test
        assert_allclose(
            actual, risk.ridge(Model(cov=cov, coef=coef), -1e-4, n=[4, 9]).test, rtol=1e-12
        )


def test_json_is_strict(capsys):
    main(["risk", "--ratio", "0.5,1", "--lam", "0", "--format", "json"])
    actual = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert [(row["test"], row["n"]) for row in actual] == [(2, None), ("Infinity", None)]


def test_range_syntax(read_records):
    assert read_records("risk --ratio 0.01:100:5 --lam 1").ratio.tolist() == [0.01, 0.1, 1, 10, 100]
    assert read_records("risk --d 5 --n 1:4,90 --lam 1").n.tolist() == [1, 2, 3, 4, 90]
    assert read_records("risk --ratio 4 --lam -0.3:0.6:4").lam.tolist() == [-0.3, 0, 0.3, 0.6]


def test_law_records_and_plot(read_records):
    law = mp.MarchenkoPastur(2, 3)
    frame = read_records("law --ratio 2 --scale 3 --plot law.svg")
    assert_allclose(frame.cdf, law.cdf(frame.x), rtol=1e-14)
    assert (frame.x[0], frame.cdf[0]) == (0, 0.5)
    assert read_records("law --ratio 2 --scale 3 --q 0.9").x[0] == pytest.approx(
        law.ppf(0.9), rel=1e-14, abs=0
    )
    assert "<svg" in Path("law.svg").read_text()


@pytest.mark.parametrize("command", ["", "risk", "law"])
def test_help_examples_run(capsys, command):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    examples = capsys.readouterr().out.split("examples:")[1].strip().splitlines()
    assert {main(shlex.split(example)[1:]) for example in examples} == {0}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("", "required"),
        ("risk --n 10", "add --d"),
        ("risk --d 5 --n 2.5", "--n must be an integer"),
        ("risk --d 5 --n 9:3", "LOW:HIGH"),
        ("risk --ratio 1 --lam best", "ols, bayes, optimal"),
        ("risk --ratio 1 --alpha 1", "add --d"),
        ("risk --ratio 1 --d 5 --alpha 1 --lam 1", "not allowed with"),
        ("risk --ratio 1 --estimator lasso", "invalid choice"),
        ("risk --ratio 1 --estimator ols --lam 1", "--lam does not apply to --estimator ols"),
        ("risk --ratio 1 --exact", "use --n and --d"),
        ("risk --ratio 1 --lam nan", "--lam"),
        ("risk --ratio 1:2:100000 --lam 1:2:100000", "the limit is"),
        ("risk --ratio 1 --cov ar1:0.5", "add --d"),
        ("risk --ratio 1 --d 5 --cov ar2:0.5", "one of ar1"),
        ("risk --ratio 1 --cov missing.npy", "No such file"),
        *(
            (f"risk --ratio 1 --cov {name}", "numpy.save")
            for name in (
                "a.csv",
                "empty.npy",
                "truncated.npy",
                "objects.npy",
                "pickle.npy",
                "a.npz",
            )
        ),
        ("risk --ratio 1 --cov unclosed.npy", "numpy.save"),
        ("risk --ratio 1 --cov negative.npy", "numpy.save"),
        ("risk --ratio 1 --d 5 --cov ar1", "one of ar1:RHO"),
        ("risk --d 5 --n 9 --design student", "add --simulate"),
        ("risk --ratio 1 --cov text.npy", "real numbers"),
        ("risk --ratio 1 --cov data.npy", "square matrix"),
        ("risk --ratio 1 --plot missing/a.png", "does not exist"),
        ("risk --ratio 1 --plot a.txt", "must end in"),
        ("risk --ratio 1 --plot directory.png", "cannot write"),
        ("law --ratio -1", "ratio must be positive"),
        ("law --ratio 1 --q 2", "--q must be between 0 and 1"),
    ],
)
def test_error_prints_one_line_and_writes_no_file(capsys, command, message):
    np.save("data.npy", np.ones((9, 3)))
    np.save("text.npy", ["a"])
    np.save("objects.npy", np.array([{}]))
    np.savez("a.npz", np.eye(2))
    Path("a.csv").write_text("1,0\n0,1\n")
    Path("empty.npy").touch()
    Path("truncated.npy").write_bytes(Path("data.npy").read_bytes()[:-9])
    Path("unclosed.npy").write_bytes(Path("data.npy").read_bytes().replace(b"3)", b"3 "))
    Path("negative.npy").write_bytes(Path("data.npy").read_bytes().replace(b"(9, 3)", b"(-9,3)"))
    Path("pickle.npy").write_bytes(pickle.dumps([1.0]))
    Path("directory.png").mkdir()
    before = set(Path().rglob("*"))
    assert main(shlex.split(command)) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err
    assert set(Path().rglob("*")) == before


def test_broken_pipe_prints_no_error():
    command = [sys.executable, "-m", "rmtrisk", "risk", "--ratio", "1:2:20000"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_output_has_columns_for_each_engine(read_records, capsys):
    np.save("coef.npy", [1.0, -2, 0, 0.5])
    command = "risk --coef coef.npy --cov power_law:1 --n 3,12 --lam 0.1,1,optimal,ols --exact"
    frame = read_records(f"{command} --simulate 2000 --plot engines.png").set_index("estimator")
    model = Model(cov=Spectrum.power_law(4, 1), coef=[1, -2, 0, 0.5])
    assert_allclose(frame.test["optimal"], risk.optimal(model, n=[3, 12]).test)
    assert_allclose(frame.exact_test["optimal"], exact.optimal(model, n=[3, 12]).test)
    assert_allclose(frame.simulated_lam, frame.exact_lam)
    assert frame.simulated_heavy_tailed["ols"].tolist() == [True, False]
    light_tailed = frame[~frame.simulated_heavy_tailed]
    assert (
        (light_tailed.simulated_test - light_tailed.exact_test).abs()
        < 5 * light_tailed.simulated_test_stderr
    ).all()

    assert main(shlex.split(command)) == 0
    assert "limit_test  exact_test" in capsys.readouterr().out


def test_simulating_bayes_under_a_prior(read_records):
    frame = read_records(
        "risk --d 6 --prior power_law:1 --n 9 --lam bayes,0.1 --simulate 50 --seed 3"
    )
    expected = simulate.bayes(Model(prior=1 / np.arange(1, 7)), n=9, trials=50, rng=3)
    assert frame.simulated_test[1] == pytest.approx(expected.test, rel=1e-13, abs=0)


@pytest.mark.parametrize("command", ["--help", "law --help", "risk --help", "law --ratio 2"])
def test_output_is_ascii(command, capsys):
    with contextlib.suppress(SystemExit):
        main(command.split())
    assert capsys.readouterr().out.isascii()


def test_law_accepts_family_or_file(tmp_path, capsys):
    law = mp.DeformedMarchenkoPastur(0.1, [9, 1, 1])
    np.save(tmp_path / "cov.npy", np.diag([1, 9, 1]))
    for cov in (["spiked:9", "--d", "3"], [str(tmp_path / "cov.npy")]):
        assert main(["law", "--ratio", "0.1", "--format", "json", "--cov", *cov]) == 0
        frame = pd.DataFrame(json.loads(capsys.readouterr().out))
        assert set(law.intervals.ravel()) <= set(frame.x)
        assert_allclose(frame.pdf, law.pdf(frame.x), rtol=1e-12)
    for arguments, message in ((["--d", "4"], "--cov has 3"), (["--scale", "2"], "not allowed")):
        assert main(["law", "--ratio", "0.1", "--cov", *cov, *arguments]) == 2
        assert message in capsys.readouterr().err


def test_alpha_is_n_times_lam(read_records):
    frame = read_records("risk --d 5 --n 4,10 --alpha 2,ols --exact --simulate 20 --plot alpha.png")
    assert frame.alpha.tolist() == [2, 2, 0, 0]
    assert frame.lam.tolist() == frame.simulated_lam.tolist() == [0.5, 0.2, 0, 0]
    assert_allclose(frame.test[:2], risk.ridge(Model(5), [0.5, 0.2], n=[4, 10]).test, rtol=1e-14)


def test_estimator_option_matches_keyword(read_records):
    expected = read_records("risk --ratio 0.5,2 --lam bayes")
    pd.testing.assert_frame_equal(read_records("risk --ratio 0.5,2 --estimator bayes"), expected)


@pytest.mark.parametrize(
    ("settings", "shape"),
    [({}, (400, 600)), ({"savefig.dpi": 50}, (100, 150)), ({"figure.dpi": 80}, (160, 240))],
)
def test_plot_size_follows_rcparams(settings, shape):
    with pyplot.rc_context({"figure.figsize": (3, 2), **settings}):
        assert main(["law", "--ratio", "2", "--plot", "law.png"]) == 0
    assert pyplot.imread("law.png").shape[:2] == shape


@pytest.mark.parametrize("ratio", [1e-3, 0.25, 0.37, 0.5, 1, 2, 3, 7.7])
def test_default_grid_ends_at_zero_density(ratio, read_records):
    frame = read_records(f"law --ratio {ratio} --scale 3")
    assert len(frame) == 41 + (ratio > 1)
    ends = frame.iloc[[-41, -1]]
    assert_allclose(ends.x, 3 * (1 + np.array([-1, 1]) * np.sqrt(ratio)) ** 2, rtol=1e-14)
    assert ends.pdf.tolist() == [0, 0]
    assert ends.sf.iloc[1] == 0
