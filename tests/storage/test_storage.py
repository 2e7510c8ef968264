import copy
import dataclasses
import inspect
import json
import pickle
import pickletools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rmtrisk
from rmtrisk import Model, Spectrum, estimators, mp, risk
from rmtrisk._core.result import slice_result
from tests.storage import fixtures, format_2_fixtures
from tests.storage.fixtures import SERIALIZERS, deserialize_object
from tests.storage.format_2_fixtures import compute_answers

ROOT = Path(__file__).parents[2]
FIXTURES = {1: fixtures, 2: format_2_fixtures}
ARCHIVES = {version: fixtures.read_archive(module.ARCHIVE) for version, module in FIXTURES.items()}
ANSWERS = {version: json.loads(archive["answers.json"]) for version, archive in ARCHIVES.items()}
REFERENCES = format_2_fixtures.collect_references()
CLASSES = {
    path: value
    for path, value in REFERENCES.items()
    if inspect.isclass(value) and not inspect.isabstract(value)
}
COPY_FUNCTIONS = [
    copy.copy,
    copy.deepcopy,
    lambda value: pickle.loads(pickle.dumps(value, 0)),
    lambda value: pickle.loads(pickle.dumps(value)),
    lambda value: deserialize_object(fixtures.serialize_object(value, "joblib"), "joblib"),
]
each_copy_function = pytest.mark.parametrize(
    "copy_object", COPY_FUNCTIONS, ids=["copy", "deepcopy", "protocol_0", "default", "joblib"]
)


@pytest.fixture(scope="module")
def examples():
    """Current objects, with their caches populated."""
    examples = format_2_fixtures.create_examples()
    for value in examples.values():
        compute_answers(value)
    return examples


@pytest.fixture(scope="module")
def instances(examples):
    """An instance of each public class."""
    return {type(value): value for value in reversed(examples.values())}


def assert_same_answers(actual, expected):
    if isinstance(expected, dict):
        assert list(actual)[: len(expected)] == list(expected)  # a table may gain columns
        assert_same_answers([actual[key] for key in expected], list(expected.values()))
    elif isinstance(expected, list):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_same_answers(actual_item, expected_item)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=1e-11, abs=0, nan_ok=True)
    else:
        assert actual == expected


def collect_package_globals(value):
    """Return the dotted path of each name of this package that the opcodes of a pickle import."""
    opcodes = pickletools.genops(pickle.dumps(value, 3))  # later protocols use the stack for names
    paths = {argument.replace(" ", ".") for code, argument, _ in opcodes if code.name == "GLOBAL"}
    return {path for path in paths if path.startswith("rmtrisk")}


@pytest.mark.parametrize(
    ("version", "name"), [(version, name) for version in ANSWERS for name in ANSWERS[version]]
)
def test_released_format_gives_the_recorded_answers(version, name):
    archive, module, expected = ARCHIVES[version], FIXTURES[version], ANSWERS[version][name]
    keys = [key for key in archive if key.endswith(f"/{name}")]
    assert {key.split("/")[1] for key in keys} == set(SERIALIZERS)
    for key in keys:
        value = deserialize_object(archive[key], key.split("/")[1])
        assert_same_answers(module.compute_answers(value), expected)
    assert_same_answers(module.compute_answers(pickle.loads(pickle.dumps(value))), expected)


def test_format_2_has_an_instance_of_each_class_in_its_release():
    references = pickle.loads(ARCHIVES[2]["references/5"])
    stored = {type(pickle.loads(ARCHIVES[2][f"new/5/{name}"])) for name in ANSWERS[2]}
    assert {cls for path, cls in CLASSES.items() if path in references} <= stored


@pytest.mark.parametrize("name", format_2_fixtures.ESTIMATORS)
def test_stored_estimator_equals_a_new_one(name):
    stored = pickle.loads(ARCHIVES[2][f"new/5/estimator_{name}"])
    assert stored == format_2_fixtures.ESTIMATORS[name]


@pytest.mark.parametrize("name", ["rounded", "rounded_coef", "rounded_prior", "roundoff_vector"])
def test_fixtures_cover_the_change_in_rank_inference(name):
    with pytest.raises(AssertionError):
        assert_same_answers(
            fixtures.compute_answers(fixtures.create_models()[name]), ANSWERS[1][f"model_{name}"]
        )


@pytest.mark.parametrize("serializer", SERIALIZERS)
@pytest.mark.parametrize("version", ARCHIVES)
def test_stored_references_resolve_to_the_public_objects(version, serializer):
    references = deserialize_object(ARCHIVES[version][f"references/{serializer}"], serializer)
    assert references.items() <= (REFERENCES | fixtures.collect_method_references()).items()


@pytest.mark.parametrize(
    ("key", "class_name"),
    [
        ("new/0/risk_simulated", "Risk"),
        ("used/5/deformed_wide", "DeformedMarchenkoPastur"),
        ("new/joblib/forecast", "Forecast"),
    ],
)
def test_format_1_loads_before_the_package_is_imported(key, class_name, tmp_path):
    (path := tmp_path / "stored").write_bytes(ARCHIVES[1][key])
    module = "joblib" if "joblib" in key else "pickle"
    code = f"import sys, {module}; print(type({module}.load(open(sys.argv[1], 'rb'))).__name__)"
    output = subprocess.check_output([sys.executable, "-c", code, path], cwd=ROOT, text=True)
    assert output.strip() == class_name


@each_copy_function
def test_copies_give_the_same_answers(examples, copy_object):
    for value in examples.values():
        assert_same_answers(compute_answers(copy_object(value)), compute_answers(value))


@pytest.mark.parametrize("path", REFERENCES)
def test_references_use_the_public_path(path):
    assert collect_package_globals(REFERENCES[path]) == {path}


def test_pickles_import_only_public_paths(examples):
    paths = collect_package_globals(examples)
    assert paths == {*CLASSES, "rmtrisk.mp.precise.Real", "rmtrisk.mp.precise.Complex"}


@pytest.mark.parametrize("path", CLASSES)
def test_stored_fields_are_the_documented_ones(path, instances):
    page = (ROOT / "docs" / "stored-data.md").read_text()
    row = re.search(rf"^\|[^|]*`{path.removeprefix('rmtrisk.')}`[^|]*\|([^|]*)\|", page, re.M)
    _, _, state = instances[CLASSES[path]].__reduce_ex__(5)
    assert state.pop("format_version") == 2
    assert set(state) - {"__notes__"} == set(re.findall(r"`(\w+)`", row[1]))


@pytest.mark.parametrize("path", CLASSES)
def test_newer_format_version_is_rejected(path, instances):
    data = pickle.dumps(instances[CLASSES[path]], 0)
    newer = re.sub(rb"(Vformat_version\np\d+\n)I2", rb"\1I3", data)
    with pytest.raises(pickle.UnpicklingError, match=r"format version 3, .* up to 2; upgrade"):
        pickle.loads(newer)


@each_copy_function
def test_read_only_arrays_stay_read_only(copy_object):
    model, spectrum, distribution, estimator, result = map(
        copy_object,
        [
            Model(cov=[1, 2], coef=[1, 0]),
            Spectrum([1, 2], [3, 4]),
            mp.MarchenkoPastur([1, 2]),
            estimators.RidgeRegression([1, 2]),
            risk.ridge(Model(3), [1, 2], n=[4, 5]),
        ],
    )
    arrays = [model.cov, model.coef, spectrum.values, spectrum.counts, distribution.ratio]
    arrays += [estimator.lam, result.lam, result.alpha, result.n, result.ratio]
    assert not any(array.flags.writeable for array in arrays)


@each_copy_function
def test_risk_keeps_its_fixed_point(copy_object):
    result = risk.ridge(Model(cov=[3, 1]), [[0.1], [1]], n=[1, 5])
    restored = dataclasses.replace(copy_object(result), estimator="renamed")
    first_row = slice_result(restored, slice(1))
    for name in ("kappa", "df1", "df2"):
        assert_array_equal(getattr(restored, name), getattr(result, name), strict=True)
        assert_array_equal(getattr(first_row, name), getattr(result, name)[:1], strict=True)
    assert copy_object(rmtrisk.exact.ols(Model(3), n=9)).kappa is None


@each_copy_function
def test_dense_model_is_not_decomposed_again(examples, copy_object, monkeypatch):
    model = examples["model_dense_prior"]
    expected = risk.bayes(model, n=3).excess
    for name in ("eigh", "eigvalsh", "svd"):
        monkeypatch.delattr(np.linalg, name)
    assert risk.bayes(copy_object(model), n=3).excess == pytest.approx(expected, rel=1e-13, abs=0)
