"""lightgap metrics, against NVIDIA's real host API."""

import re

import pytest
from conftest import lightgap
from scenarios import DRAM, FP64, TENSOR


def group_of(metric, text):
    """The heading under which a metric is listed."""
    return re.findall(r"^── (.*)", text[: text.index(f"• {metric}\n")], re.MULTILINE)[-1]


def test_the_overview_has_every_section_and_the_live_plan():
    text = lightgap("metrics").stdout

    assert text.startswith("Metrics of GH100")
    assert re.search(r"^SpeedOfLight +\d+ +9$", text, re.MULTILINE)
    assert re.search(r"^WarpStateStats +\d+ +\d+$", text, re.MULTILINE)
    assert group_of(TENSOR, text).startswith("Live group 1 ")
    assert group_of(DRAM, text).startswith("Live group 1 ")
    assert group_of(FP64, text).startswith("Live group 2 ")


def test_passes_are_those_of_the_chip_however_it_is_typed():
    text = lightgap("metrics", "--chip", " ad102", "--section", "SpeedOfLight").stdout

    assert text.startswith("Metrics of AD102")
    assert re.search(r"SpeedOfLight: \d+ metrics, 7 passes", text)


def test_a_products_name_stands_for_its_chip():
    assert lightgap("metrics", "--chip", "b200", "--section", "Occupancy").stdout.startswith(
        "Metrics of GB100"
    )


def test_a_ratio_that_needs_two_passes_is_replay_only():
    text = lightgap("metrics", "--metrics", "lts__t_sector_hit_rate.pct,dram__bytes_read.sum").stdout

    assert group_of("lts__t_sector_hit_rate.pct", text).startswith("Replay only")
    assert group_of("dram__bytes_read.sum", text).startswith("Live group 1 ")


def test_the_lists_have_one_entry_a_line():
    assert {"GA100", "GH100", "GB100"} <= set(lightgap("metrics", "--list-chips").stdout.splitlines())
    meanings = dict(line.split("\t") for line in lightgap("metrics", "--all").stdout.splitlines())
    assert meanings["dram__bytes_read"].endswith("[byte]")


@pytest.mark.parametrize(
    ("flag", "typed", "advice"),
    [
        ("--chip", "GH10", "GH100"),
        ("--section", "Ocupancy", "Did you mean Occupancy"),
        ("--metrics", "dram__bytes_red.sum", "dram__bytes_read"),
        ("--cupti", "absent", "pip install"),
    ],
)
def test_a_wrong_name_is_refused_with_the_next_step(flag, typed, advice):
    result = lightgap("metrics", flag, typed, status=2)

    assert typed in result.stderr and advice in result.stderr
    assert result.stdout == ""
