"""Validation of `--reg` and `--weight`, and of the device."""

import pytest
import torch

import train
from stackgan import InputError
from stackgan.config import PRESETS
from stackgan.regularisers import ICCR
from stackgan.runtime import get_default_device
from stackgan.training.objective import apply_weights, load_terms


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("other = BCR", "must set mine to a Term"),
        ("mine = (*BCR, real_consistency)", "must set mine to a Term"),
        ("mine = BCR + CR", "2 terms named D/real in stage 1"),
        ("mine = Term('kl', 'G', 1, pixel_diversity)", "reserved"),
        ("mine = Term('x', 'g', 1, pixel_diversity)", "network='g'"),
        ("mine = Term('x', 'G', 1, feature_retention)", "requests s0, t_s0"),
    ],
)
def test_invalid_regulariser_file_is_refused(tmp_path, code, message):
    (tmp_path / "terms.py").write_text(f"from stackgan.regularisers import *\n{code}")
    with pytest.raises(InputError, match=message):
        load_terms(f"{tmp_path / 'terms.py'}:mine")


@pytest.mark.parametrize(
    ("reg", "message"), [("icrr", "or FILE.py:NAME, not icrr"), ("absent.py:x", "no file absent")]
)
def test_unknown_regulariser_is_refused(reg, message):
    with pytest.raises(InputError, match=message):
        load_terms(reg)


def test_weight_applies_to_both_stages_and_to_config_terms():
    config, terms = apply_weights(PRESETS["fast"], ICCR, {"G/gen": 0.25, "G/parts": 3})
    assert [term.weight for term in terms] == [0.1, 0.1, 0.5, 0.25, 0.5, 0.25]
    assert config.keypoint_weight == 3


@pytest.mark.parametrize(("preset", "key"), [("fast", "G/gne"), ("paper", "G/parts")])
def test_weight_of_absent_term_is_refused(preset, key):
    with pytest.raises(InputError, match=f"{key} is not one of this run's terms: D/real, "):
        apply_weights(PRESETS[preset], ICCR, {key: 1})


@pytest.mark.parametrize("text", ["G/gen", "G/gen=0,01", "G/gen=nan"])
def test_malformed_weight_is_refused(capsys, text):
    with pytest.raises(SystemExit):
        train.main(["--reg", "iccr", "--weight", text])
    assert "expected TERM=NUMBER" in capsys.readouterr().err


def test_unsupported_gpu_is_explained(monkeypatch):
    def fail_kernel_launch(*args, **options):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail_kernel_launch)
    with pytest.raises(InputError, match=r"no kernel image.*CUDA_VISIBLE_DEVICES"):
        get_default_device()
