"""Overlays that YAML would misread in silence."""

import pytest

from tadect.config.files import load_config
from tadect.config.workflow import validate
from tadect.schema.errors import InputError


@pytest.fixture
def settings_of(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_text(text)
        return validate(load_config([tmp_path / "mine.yaml"]))

    return load


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("repeated_key", "line 5: `training` is already set on line 2"),
        ("empty_name", "name: it is None"),
        ("steps_yes", "line 1: YAML reads 010 in base 8"),
        ("cycle", r"line 3: \*m is inside the value that it names"),
    ],
)
def test_a_faulty_overlay_is_refused_with_its_line_or_key(cases, name, said):
    with pytest.raises(InputError, match=said):
        validate(load_config([cases / f"config/{name}.yaml"]))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("training: {steps: yes}", "training.steps: it is a boolean"),
        ("training: {learning_rate: {cxr: on, ct: 1}}", "learning_rate: it is a boolean"),
        ("seeds: [2, true]", "seeds: it is a boolean"),
        ("cache: {shards: {mimic: yes}}", "cache.shards: it is a boolean"),
        ("methods: {mine: {objective: {counterfactual_weight: off}}}", "mine.* a boolean"),
        ("generators: {nadm: {model: {layers: yes}}}", "nadm.* a boolean"),
        ("name: ''", "name: it is ''"),
        ("name: no", "name: it is False"),
        ("name: my run", "name: it names a folder"),
        ("datasets: {mimic: {root: ''}}", "root: it is empty"),
        ("model: {decoder: {weights: ''}}", "weights: it is empty"),
        ("training: {steps: 1, batch: 2, steps: 3}", "`steps` is already set"),
        ('{"name": "a", "name": "b"}', "`name` is already set"),
        ("resources: {train: {minutes: 12:00}}", "12:00 in base 60"),
        ("datasets:\n  iu:\n    root:\xa0/data", r"iu: it is 'root:\\xa0/data'.* plain space"),
        ("cache:\n  shards:\n    mimic:4", "shards: it is 'mimic:4'.* plain space"),
        ("cluster:\n  # gpus: 2", "cluster: it is None.* remove it"),
    ],
)
def test_each_kind_is_refused_wherever_it_stands(settings_of, text, said):
    with pytest.raises(InputError, match=said):
        settings_of(text)


def test_merged_aliases_and_json_with_tabs_are_read(settings_of):
    text = "resources: {train: &a {threads: 3, minutes: 5}, predict: {<<: *a, minutes: 7}}"
    predict = settings_of(text).resources.predict
    assert (predict.threads, predict.minutes) == (3, 7)
    assert settings_of('{\n\t"name": "2026",\n\t"seeds": [7]\n}').seeds == (7,)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_overlay_is_read_in_each_of_yamls_encodings(tmp_path, encoding):
    (tmp_path / "mine.yaml").write_text("name: café\nseeds: [7]\n", encoding, newline="\r\n")
    settings = validate(load_config([tmp_path / "mine.yaml"]))
    assert (settings.name, settings.seeds) == ("café", (7,))
