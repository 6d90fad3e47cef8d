import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

from iblgrid.worlds.maps import NOWHERE, Map
from iblgrid.worlds.sight import visible_cells


def mask(walls):
    """What is seen from the centre of a square of walls."""
    layout, side = Map(tuple("".join(".#"[int(w)] for w in row) for row in walls)), len(walls)
    return (visible_cells(layout, side)[side * side // 2] != NOWHERE).reshape(side, side)


def lit_shares(walls, points=60):
    """Independently: the share of a grid of points in each cell that a ray reaches."""
    side = len(walls)
    along = (np.arange(side * points) + 0.5) / points - side / 2
    x, y = np.meshgrid(along + 1e-7, along + 3e-7)
    lit = np.ones_like(x, bool)
    for wall_y, wall_x in np.argwhere(walls) - side // 2:
        xs, ys = (
            np.sort([(wall_x - 0.5) / x, (wall_x + 0.5) / x], 0),
            np.sort([(wall_y - 0.5) / y, (wall_y + 0.5) / y], 0),
        )
        lit &= np.maximum(xs[0], ys[0]).clip(0) >= np.minimum(xs[1], ys[1]).clip(max=1)
    return lit.reshape(side, points, side, points).mean(axis=(1, 3))


@st.composite
def rooms(draw):
    side = draw(st.sampled_from([3, 5, 7, 9]))
    walls = draw(
        arrays(
            bool, (side, side), elements=st.integers(0, 5).map(lambda n: n == 5), fill=st.nothing()
        )
    )
    walls[side // 2, side // 2] = False
    return walls


@given(rooms())
def test_sight_matches_an_independent_area_calculation(walls):
    shares = lit_shares(walls, 30)
    clear = np.abs(shares - 0.5) > 0.04
    assert (mask(walls) == (shares > 0.5))[clear].all()


@given(rooms())
def test_sight_rotates_and_mirrors_with_the_map(walls):
    assert (mask(np.rot90(walls)) == np.rot90(mask(walls))).all()
    assert (mask(walls[::-1]) == mask(walls)[::-1]).all()


@pytest.mark.parametrize("side", [1, 3, 7, 15])
def test_an_empty_room_is_fully_visible(side):
    assert mask(np.zeros((side, side), bool)).all()


def test_exactly_half_is_hidden():
    walls = np.zeros((3, 3), bool)
    walls[0, 1] = True
    assert mask(walls).tolist() == [[False] * 3, [True] * 3, [True] * 3]


def test_cells_off_the_map_are_not_seen():
    seen = visible_cells(Map(("..", "..")), 3)
    assert seen[0].tolist() == [NOWHERE] * 4 + [0, 1, NOWHERE, 2, 3]
    assert seen[3].tolist() == [0, 1, NOWHERE, 2, 3] + [NOWHERE] * 4
