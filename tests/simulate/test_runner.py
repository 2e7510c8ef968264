import os
import re
import select
import signal
import subprocess
import sys

import joblib
import pytest
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_limits

from rmtrisk import Model, Spectrum, simulate

MODEL = Model(cov=Spectrum.ar1(150, 0.5))


def simulate_samples(model=MODEL, **options):
    return simulate.ridge(model, 0.1, n=[90, 200], rng=7, **{"trials": 24} | options).samples.test


def test_result_is_independent_of_worker_count():
    expected = simulate_samples()
    assert len(set(expected.flat)) == expected.size
    assert_array_equal(simulate_samples(n_jobs=2), expected)
    with threadpool_limits(2):
        assert_array_equal(simulate_samples(), expected)
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(simulate_samples(n_jobs=3), expected)
    assert_array_equal(
        simulate_samples(Model(200), trials=600, n_jobs=2), simulate_samples(Model(200), trials=600)
    )


@pytest.mark.filterwarnings("ignore")  # Dask warns about the killed worker
def test_dask_matches_serial_result_after_worker_failure(tmp_path):
    from distributed import Client, LocalCluster

    marker_file, parent_pid = tmp_path / "kill_one_worker", os.getpid()

    def sample_design(n, d, rng):
        if os.getpid() != parent_pid and marker_file.exists() and n == 200:
            marker_file.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return rng.normal(size=(n, d))

    expected = simulate_samples(design=sample_design)
    options = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": tmp_path}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster),
        joblib.parallel_config(backend="dask"),
    ):
        assert_array_equal(simulate_samples(design=sample_design), expected)
        marker_file.touch()
        assert_array_equal(simulate_samples(design=sample_design), expected)
    assert not marker_file.exists()


def test_progress_bar_disabled_without_tty(capsys, monkeypatch):
    monkeypatch.setattr("rmtrisk._core.progress._DELAY_SECONDS", 0)
    simulate_samples()
    assert capsys.readouterr().err == ""
    simulate_samples(progress=True)
    assert "48/48" in capsys.readouterr().err


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal and process groups")
@pytest.mark.parametrize("jobs", [1, 2])
def test_progress_bar_on_tty_and_clean_exit_on_sigint(jobs):
    import termios

    primary_fd, secondary_fd = os.openpty()
    termios.tcsetwinsize(secondary_fd, (24, 80))
    command = f"risk --d 200 --cov ar1:0.5 --n 300 --simulate 1e6 --jobs {jobs}".split()
    with subprocess.Popen(
        [sys.executable, "-m", "rmtrisk", *command],
        stderr=secondary_fd,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        output = b""
        while not re.search(rb"\d{3}/1000000", output):  # by then every worker has started
            output += os.read(primary_fd, 4096)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait() == 130
    while select.select([primary_fd], [], [], 1)[0]:
        output += os.read(primary_fd, 4096)
    os.close(primary_fd), os.close(secondary_fd)
    assert b"trials/s" in output
    assert b"Traceback" not in output
