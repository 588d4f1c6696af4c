import pytest
import yaml

from tadect.evaluation.claims import METRICS
from tadect.paper import claims
from tadect.paper.claims import load_claims
from tadect.paper.targets import NADM_CLAIMS
from tadect.schema.errors import InputError

SOUND = {
    "section": 4.4,
    "analysis": "anchors",
    "methods": ["mine"],
    "against": ["direct"],
    "where": ["manifest_site2"],
    "higher": ["f1"],
}


@pytest.fixture
def claims_of(tmp_path, monkeypatch):
    def read(*entries):
        monkeypatch.setattr(claims, "FILE", tmp_path / "claims.yaml")
        claims.FILE.write_text(yaml.safe_dump(list(entries)))
        return list(load_claims(["mine"]))

    return read


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"analysis": "nadm_tabel1"}, "unknown analysis 'nadm_tabel1'. Did you mean 'nadm_table1'"),
        ({"analysis": "anchor"}, "Did you mean 'anchors'"),
        ({"hihger": ["f1"]}, "unknown key 'hihger'. Did you mean 'higher'"),
        ({"higher": []}, "names no metric"),
        ({"lower": ["selectivty"]}, "Did you mean 'selectivity'"),
        ({"lower": ["bleu4"]}, "unknown metric 'bleu4'"),
        ({"against": ["dierct"]}, "Did you mean 'direct'"),
        ({"methods": "mine"}, "methods: Input should be a valid"),
        ({"where": ["mimc"]}, "Did you mean 'mimic'"),
        ({"where": ["mimic to vindr"]}, "Write it as 'mimic'"),
        ({"analysis": "thresholds"}, "'mine' is no threshold"),
        ({"analysis": "gaming", "higher": ["delta_miss"]}, "unknown policy 'mine'"),
    ],
)
def test_a_mistyped_claim_is_refused_with_its_place(claims_of, changes, said):
    with pytest.raises(InputError, match=f"claims.yaml, entry 2: .*{said}"):
        claims_of(SOUND, SOUND | changes)


def test_an_entry_that_yaml_read_as_text_is_shown(claims_of):
    with pytest.raises(InputError, match=r"entry 2: it is 'section:5'.* plain space"):
        claims_of(SOUND, "section:5")


def test_a_claim_may_name_the_users_own_method_and_dataset(claims_of):
    assert [str(claim) for claim in claims_of(SOUND)] == ["mine: higher f1 than direct"]


def test_the_shipped_claims_stand_in_a_config_without_the_papers_methods():
    assert list(load_claims([])) == list(load_claims())


def test_a_claim_can_be_on_each_of_nadms_targets_whose_runs_the_rule_reads():
    assert {name for name in METRICS if name.startswith("nadm")} == set(NADM_CLAIMS)
