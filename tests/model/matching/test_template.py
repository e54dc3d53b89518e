from dataclasses import fields, replace

import numpy as np
import pytest
from hypothesis import given, settings
from safetensors.numpy import load, save

from msdgr import Template
from msdgr.matching.graph import Stack
from tests.model.matching.worked import PROBE
from tests.support import damaged, face


def altered(**arrays):
    return save(load(PROBE.to_bytes()) | arrays)


def test_a_template_comes_back_whole():
    back = Template.from_bytes(PROBE.to_bytes())
    for field in fields(Template):
        np.testing.assert_equal(getattr(back, field.name), getattr(PROBE, field.name))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "not a template"),
        (PROBE.to_bytes()[:-1], "not a template"),
        (save({"weights": np.zeros(3)}), "not a template"),
        (altered(version=np.array([9], np.uint8)), "upgrade msdgr"),
        (altered(visibility=np.zeros(3, np.uint8)), "uint8"),
        (altered(embedding=np.array([np.nan, 1], np.float16)), "finite"),
        (altered(utility=np.array([np.nan], np.float32)), "utility"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_bytes_are_refused(data, cause):
    with pytest.raises(ValueError, match=cause):
        Template.from_bytes(data)


@settings(max_examples=500)
@given(damaged(PROBE.to_bytes()))
def test_damaged_bytes_are_refused_or_give_a_template_that_stores_again(data):
    try:
        template = Template.from_bytes(data)
    except ValueError:
        return
    assert Template.from_bytes(template.to_bytes()).to_bytes() == template.to_bytes()


def test_printing_a_template_shows_none_of_its_values():
    assert repr(PROBE) == "Template(pack_id='worked')"


def test_stored_templates_stack_as_opened_ones_do(face_pack):
    templates = [face_pack.extract(face(person)).template for person in (1, 9, 20)]
    stored = [each.to_bytes() for each in templates]
    fast, plain = Stack.of_stored(stored, face_pack.id), Stack.of(templates)
    for field in fields(Stack):
        np.testing.assert_equal(getattr(fast, field.name), getattr(plain, field.name))
    other = replace(templates[0], pack_id=face_pack.id[::-1]).to_bytes()
    for stranger in (other, PROBE.to_bytes()):
        with pytest.raises(ValueError, match="different packs"):
            Stack.of_stored([*stored, stranger], face_pack.id)
