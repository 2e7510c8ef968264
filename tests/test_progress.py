"""Progress display. tests/simulate/test_runner.py covers the bar of the trial runner."""

import io
import sys
import threading

import numpy as np
import pytest

from rmtrisk import Model, exact
from rmtrisk._core import progress


class FakeTerminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.has_output = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if text.strip():
            self.has_output.set()
        return super().write(text)


def attach_terminal(monkeypatch, delay_seconds):
    terminal = FakeTerminal()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", delay_seconds)
    return terminal


def test_indicator_appears_while_the_call_blocks(monkeypatch):
    terminal = attach_terminal(monkeypatch, 0.1)
    with progress.show_elapsed_time("Solving", expected_seconds=0.2):
        assert terminal.has_output.wait(timeout=30)
    assert "Solving [00:" in terminal.getvalue()
    assert "\n" not in terminal.getvalue()  # the line is erased


def test_bar_appears_before_the_first_step_completes(monkeypatch):
    terminal = attach_terminal(monkeypatch, 0.1)
    with progress.show_progress(3, "trials") as advance:
        assert terminal.has_output.wait(timeout=30)
        advance(3)
    assert "0/3" in terminal.getvalue()
    assert "3/3" in terminal.getvalue()


def test_indicator_is_silent_before_the_delay(monkeypatch):
    terminal = attach_terminal(monkeypatch, 1000)
    with progress.show_elapsed_time("Solving", expected_seconds=1):
        pass
    assert terminal.getvalue() == ""


def test_indicator_is_silent_without_a_terminal(capsys):
    with progress.show_elapsed_time("Solving", expected_seconds=1000):
        pass
    assert capsys.readouterr().err == ""


def test_indicator_thread_exits_on_exception(monkeypatch):
    attach_terminal(monkeypatch, 0)
    expected = threading.enumerate()
    with pytest.raises(KeyboardInterrupt), progress.show_elapsed_time("Solving", 1):
        raise KeyboardInterrupt
    assert threading.enumerate() == expected


def test_only_a_large_decomposition_shows_the_indicator(monkeypatch, rng):
    terminal, cov = attach_terminal(monkeypatch, 0), np.cov(rng.standard_normal((20, 50)))
    Model(cov=cov)
    assert terminal.getvalue() == ""
    monkeypatch.setattr(progress, "_MIN_EXPECTED_SECONDS", 0)
    Model(cov=cov)
    assert "Eigenvalues of cov" in terminal.getvalue()


def test_exact_engine_shows_a_bar_only_for_many_points(monkeypatch):
    terminal = attach_terminal(monkeypatch, 0)
    exact.optimal(Model(5), n=[10, 20])
    assert terminal.getvalue() == ""
    exact.ols(Model(5), n=np.arange(10, 2010))
    assert "2000/2000" in terminal.getvalue()


def test_penalty_search_in_blocks_matches_one_block(monkeypatch):
    terminal = attach_terminal(monkeypatch, 0)
    model, n = Model(cov=[4, 2, 1, 0.1], coef=[1, 0, 2, -1]), [40, 2, 3, 4, 9, 200, 5]
    expected = exact.optimal(model, n=n).lam
    monkeypatch.setattr("rmtrisk.exact._optimal._BLOCK_SIZES", 2)
    np.testing.assert_allclose(exact.optimal(model, n=n).lam, expected, rtol=1e-5)
    assert "7/7" in terminal.getvalue()


@pytest.mark.parametrize("kind", ["missing", "closed", "without isatty"])
def test_indicator_tolerates_an_unusable_stderr(monkeypatch, kind):
    closed = io.StringIO()
    closed.close()
    streams = {"missing": None, "closed": closed, "without isatty": object()}
    monkeypatch.setattr(sys, "stderr", streams[kind])
    thread_count = threading.active_count()
    with progress.show_elapsed_time("Solving", expected_seconds=1000):
        assert threading.active_count() == thread_count
