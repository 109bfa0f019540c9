"""Each term against a value worked out with pencil and paper, on a heat map of 2 x 2 cells."""

import math

import pytest

torch = pytest.importorskip("torch", reason="the train extra is not installed")

from kosim.training.satfix_losses import satfix_losses, total  # noqa: E402

CENTRES = torch.tensor([[0.5, 0.5], [1.5, 0.5], [0.5, 1.5], [1.5, 1.5]])
NORTH, EAST = [1.0, 0.0], [0.0, 1.0]


def losses(heat, offsets, headings, truth, clips):
    heat, offsets, headings, truth = map(torch.tensor, (heat, offsets, headings, truth))
    return {
        name: term.item() for name, term in satfix_losses(heat.log(), CENTRES, offsets, headings, truth, clips).items()
    }


# The hypotheses are (0.5, 0.5), (1.75, 0.25), (0.5, 1.5) and (1, 1.5), and the truth (1.25, 0.5) is in the second cell.
HEAT, OFFSETS, TRUTH = [0.1, 0.4, 0.2, 0.3], [[0, 0], [0.25, -0.25], [0, 0], [-0.5, 0.0]], [1.25, 0.5, *NORTH]
ONE_VIEW = {
    # Squared distances 0.5625, 0.3125, 1.5625 and 1.0625, over 4.5, give 0.88250, 0.93291, 0.70665 and 0.78969.
    "joint": -math.log(0.088250 + 0.373165 + 0.141330 + 0.236908),
    # With a sigma of 0.6 the target is 0.333045 : 0.666955 across, and 0.800415 : 0.199585 down.
    "heat": 0.266574 * 2.302585 + 0.533841 * 0.916291 + 0.066471 * 1.609438 + 0.133114 * 1.203973,
    # It gives (0.25, -0.25) where (-0.25, 0) is right.
    "offset": (0.5 * 0.5**2 + 0.5 * 0.25**2) / 2,
    # The weighted mean is (1.15, 0.9), which over the side of 2 is (-0.05, 0.2) from the truth.
    "soft": (0.5 * 0.05**2 + 0.5 * 0.2**2) / 2,
    "heading": 1 - 0.6,
    "relative": 0,
    "chamfer": 0,
    # The cells' odds add up to one: even odds.
    "place": math.log(2),
}


@pytest.mark.parametrize("name", ONE_VIEW)
def test_a_term_for_one_view(name):
    assert losses([HEAT], [OFFSETS], [[0.6, 0.8]], [TRUTH], [1])[name] == pytest.approx(ONE_VIEW[name], abs=2e-5)


def certain(cells, truths, clips):
    heat = [[1.0 if cell == chosen else 1e-20 for cell in range(4)] for chosen in cells]
    return losses(heat, [[[0.0, 0.0]] * 4] * len(cells), [EAST] * len(cells), [[*one, *EAST] for one in truths], clips)


# In crop sides, the views are put at (0.25, 0.25), (0.75, 0.25) and (0.75, 0.75), and were at these.
TRACK = [(0.5, 0.5), (0.5, 1.3), (1.5, 1.9)]  # (0.25, 0.25), (0.25, 0.65) and (0.75, 0.95).


def test_the_relative_term_compares_consecutive_steps():
    # Steps (0.5, 0) and (0, 0.5), against (0, 0.4) and (0.5, 0.3).
    assert certain([0, 1, 3], TRACK, [3])["relative"] == pytest.approx(0.5 * (0.25 + 0.16 + 0.25 + 0.04) / 4)


def test_the_chamfer_term_averages_both_directions_and_ignores_order():
    to_truth, from_truth = (0 + 0.5 + 0.2) / 3, (0 + 0.4 + 0.2) / 3
    for cells in ([0, 1, 3], [3, 0, 1]):
        assert certain(cells, TRACK, [3])["chamfer"] == pytest.approx((to_truth + from_truth) / 2, abs=1e-5)


def test_no_step_is_taken_from_one_clip_to_the_next():
    terms = certain([0, 1, 3], TRACK, [1, 2])
    assert terms["relative"] == pytest.approx(0.5 * (0.25 + 0.04) / 2)


def test_a_crop_of_the_wrong_place_only_learns_that_it_is():
    terms = losses([HEAT, [1.0, 1, 0.5, 0.5]], [OFFSETS] * 2, [[0.6, 0.8], EAST], [TRUTH, [2.1, 1, *NORTH]], [2])
    assert terms == pytest.approx(ONE_VIEW | {"place": (math.log(2) + math.log(4)) / 2}, abs=2e-5)


def test_the_terms_have_the_papers_weights():
    names = ["joint", "heat", "offset", "soft", "heading", "relative", "chamfer"]
    assert [total({name: torch.ones(())}).item() for name in names] == pytest.approx([1, 1, 1, 1, 0.25, 0.25, 0.1])
