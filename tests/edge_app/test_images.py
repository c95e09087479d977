from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_app.core.images import PictureError, list_files, read_image
from tests.support import pictures


@pytest.mark.parametrize(
    "form",
    [
        "grey.png",
        "alpha.png",
        "deep.png",
        "deep.tif",
        "deep-grey.png",
        "deep-grey.tif",
        "plain.TIFF",
        "plain.bmp",
    ],
)
def test_every_form_gives_the_pixels_of_its_plain_twin(form):
    twin = pictures.bare()[200:264, 600:680]
    saved = twin
    if "grey" in form:
        saved = cv2.cvtColor(twin, cv2.COLOR_BGR2GRAY)
        twin = cv2.cvtColor(saved, cv2.COLOR_GRAY2BGR)
    if "alpha" in form:
        saved = cv2.cvtColor(twin, cv2.COLOR_BGR2BGRA)
    cv2.imwrite(form, saved.astype(np.uint16) * 257 if "deep" in form else saved)
    np.testing.assert_array_equal(read_image(Path(form)), twin)


@pytest.mark.parametrize("name", ["dim.png", "dim.tif"])
@pytest.mark.parametrize("channels", [1, 3])
def test_twelve_bit_data_in_a_sixteen_bit_file_is_not_taken_for_night(name, channels):
    cv2.imwrite(name, pictures.bare()[..., :channels].astype(np.uint16) * 16)
    with pytest.raises(PictureError, match="uses only 12 of its 16 bits"):
        read_image(Path(name))


def test_unreadable_pictures_name_their_cause():
    Path("cut.jpg").write_bytes(pictures.jpeg(pictures.bare())[:9000])
    Path("text.png").write_text("hello")
    Image.new("F", (4, 4)).save("float.tif")
    Image.new("1", (10_000, 9_000)).save("huge.png")
    for name, cause in (
        ("cut.jpg", "truncated"),
        ("text.png", "not a picture"),
        ("float.tif", "32-bit"),
        ("huge.png", "80 megapixels"),
    ):
        with pytest.raises(PictureError, match=f"{name}.*{cause}"):
            read_image(Path(name))


def test_files_are_listed_in_natural_order_without_following_loops():
    Path("d").mkdir()
    for name in ("10.png", "2.png", ".hidden.png"):
        Path("d", name).touch()
    Path("d/loop").symlink_to(Path("d").absolute())
    assert [path.name for path in list_files(Path("d"))] == ["2.png", "10.png"]
