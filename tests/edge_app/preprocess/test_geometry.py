import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_app.core.geometry import (
    Size,
    box_iou,
    centre_crop,
    cover_with_tiles,
    letterbox,
    nearest_shape,
)
from edge_app.preprocess.cpu import PAD_GREY, resize_and_pad

sources = st.builds(Size, st.integers(1, 8000), st.integers(1, 8000))
targets = st.builds(Size, *[st.integers(1, 30).map(lambda n: 32 * n)] * 2)


def to_target(placement, xyxy):
    crop, paste = placement.crop, placement.paste
    return (xyxy - crop[:2] * 2) * np.divide(paste[2:] * 2, crop[2:] * 2) + paste[:2] * 2


@given(sources, targets)
def test_letterbox_is_on_the_dvpp_grid_and_as_large_as_fits(source, target):
    left, top, width, height = letterbox(source, target).paste
    assert left % 16 == width % 16 == top % 2 == height % 2 == 0
    assert 0 <= left < left + width <= target.width
    assert 0 <= top < top + height <= target.height
    assert width == target.width or height == target.height
    scale = min(target.width / source.width, target.height / source.height)
    assert abs(width - max(source.width * scale, 16)) <= 8.001
    assert abs(height - max(source.height * scale, 2)) <= 1.001


@given(sources, targets, st.lists(st.floats(0, 1), min_size=4, max_size=4))
def test_boxes_map_back_exactly(source, target, shares):
    placement = letterbox(source, target)
    box = np.multiply([shares], source * 2).astype(np.float32)
    np.testing.assert_allclose(placement.to_source(to_target(placement, box)), box, atol=0.02)


@given(st.builds(Size, st.integers(40, 1500), st.integers(40, 1500)))
def test_pixels_land_where_the_geometry_says(source):
    picture = np.zeros((source.height, source.width, 3), np.uint8)
    box = np.array([[source.width // 4, source.height // 3, source.width * 3 // 4, source.height]])
    picture[box[0, 1] :, box[0, 0] : box[0, 2]] = 255
    placement = letterbox(source, Size(640, 384))
    canvas = resize_and_pad(picture, placement)
    rows, columns = np.nonzero(canvas[..., 0] > 127)
    found = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    np.testing.assert_allclose(found, to_target(placement, box), atol=1)
    canvas[placement.paste.slices] = PAD_GREY
    assert (canvas == PAD_GREY).all()


@given(sources, st.floats(0.5, 1))
def test_centre_crop_stays_inside(source, share):
    left, top, width, height = centre_crop(source, Size(192, 192), share).crop
    assert 0 <= left < left + width <= source.width
    assert 0 <= top < top + height <= source.height
    assert abs(width - height) <= 2


@given(st.builds(Size, st.integers(1, 300), st.integers(1, 300)), st.integers(32, 200))
def test_tiles_cover_every_pixel_and_no_more(size, side):
    covered = np.zeros(size[::-1], bool)
    for tile in cover_with_tiles(size, Size(side, 64), side // 8):
        assert covered[tile.slices].shape == (tile.height, tile.width)
        covered[tile.slices] = True
    assert covered.all()


@pytest.mark.parametrize(
    ("source", "shape"),
    [((1920, 1080), (640, 384)), ((640, 480), (576, 448)), ((9, 99), (384, 640))],
)
def test_nearest_shape(source, shape):
    assert nearest_shape(Size(*source), [Size(640, 384), Size(576, 448), Size(384, 640)]) == shape


def test_iou():
    boxes = np.array([[0, 0, 2, 2], [1, 0, 3, 2], [5, 5, 5, 5]], np.float32)
    np.testing.assert_allclose(
        box_iou(boxes, boxes), [[1, 1 / 3, 0], [1 / 3, 1, 0], [0, 0, 0]], atol=1e-6
    )
