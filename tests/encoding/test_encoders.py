"""The kind of each column of words, and the numbers that it becomes."""

import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from sklearn.feature_extraction.text import TfidfVectorizer

import manyview as mv
from manyview.data.dates import parse_dates
from manyview.data.validate import make_view
from manyview.encoding.encoders import cache
from manyview.encoding.encoders.dates import DateEncoder
from manyview.encoding.encoders.pictures import PixelRange, open_picture
from manyview.encoding.encoders.strings import StringEncoder
from manyview.encoding.encoders.tfidf import Tfidf, tokenise

DAYS = pd.date_range("2024-01-01", periods=60, freq="5D")
JOBS = [
    f"{a} {b}"
    for a in ("senior", "junior", "lead", "chief") * 3
    for b in map("job{}".format, range(15))
]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["I", "II", "III"] * 20, None),
        (
            ["a family history of breast or ovarian cancer", "no such history is known of"] * 30,
            None,
        ),
        (JOBS, "string"),
        ([f"it was good on day {i}" for i in range(60)], "text"),
        ([f"这是第{chr(0x4E00 + i)}个很好的产品" for i in range(60)], "text"),
        ([f"scans/{i}.PNG" for i in range(60)], "picture"),
        ([f"AB-{i:04}" for i in range(60)], "identifier"),
        (DAYS, "date"),
        (DAYS.strftime("%d %b %Y"), "date"),
        (DAYS.strftime("%d.%m.%Y"), "day-first"),
        (DAYS.strftime("%m/%d/%y %H:%M"), "month-first"),
        ([f"{i % 12 + 1}/{i // 12 + 1}/2024" for i in range(60)], "date of unclear order"),
        (pd.Categorical([f"it was good on day {i}" for i in range(60)]), None),
    ],
)
def test_a_columns_kind_is_inferred(cells, kind):
    assert make_view("v", pd.DataFrame({"c": cells})).kinds.get(0) == kind


def test_tfidf_of_words_is_scikit_learns():
    texts = ["the cat sat", "the cat ran and ran", "a dog ran", "the dog sat and sat"]
    tfidf = Tfidf.fit(texts, n_rows=np.full(4, 2))
    reference = TfidfVectorizer(
        ngram_range=(1, 2), min_df=2, sublinear_tf=True, token_pattern=r"\w+"
    )
    expected = reference.fit_transform(texts).toarray()
    assert tfidf.terms.tolist() == reference.get_feature_names_out().tolist()
    assert_allclose(tfidf(texts).toarray()[:, : len(tfidf.terms)], expected)
    pieces = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 4), min_df=2, sublinear_tf=True)
    expected, found = pieces.fit_transform(texts), tfidf(texts)[:, len(tfidf.terms) :]
    assert_allclose((found @ found.T).toarray(), (expected @ expected.T).toarray())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Größe, ＯＫ!", ["grösse", "ok", "!"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("很好x1", ["很", "好", "x1"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert tokenise(text) == words


def test_a_new_string_lies_nearest_to_those_that_are_spelt_like_it():
    known = [
        f"{a} {b}" for a in ("senior", "junior", "lead") for b in ("nurse", "engineer", "clerk")
    ]
    encoder = StringEncoder.fit(known, np.ones(9))
    distances = np.linalg.norm(encoder(known, None) - encoder(["sr enginer"], None), axis=1)
    assert known[distances.argmin()].endswith("engineer")


@pytest.mark.parametrize(
    ("word", "order"),
    [
        ("2024-03-05", "day-first"),
        ("2024-03-05T00:00:00+09:00", "date"),
        ("5/3/24", "day-first"),
        ("03-05-2024 12:00 AM", "month-first"),
        ("05MAR2024", "date"),
        ("March 5, 2024", "date"),
    ],
)
def test_every_spelling_of_a_date_gives_the_same_numbers(word, order):
    season = 2 * np.pi * 65 / 365.25
    expected = [[19787, 1, np.sin(season), np.cos(season)]]
    assert_allclose(DateEncoder.fit([word, "2020-01-01"], order)([word], None), expected)
    assert_allclose(DateEncoder.fit([word], order)([word], None), [[19787, 1]])


@pytest.mark.parametrize("zone", ["UTC", "-03:30", "Europe/Berlin"])
def test_an_instant_is_put_on_the_clock_of_training(zone):
    instants = pd.date_range("2022-01-01", periods=300, freq="29h", tz="UTC")
    local = instants.tz_convert(zone)
    encoder = DateEncoder.fit(local.astype(str), "date")
    for written in (local, instants.tz_convert("Asia/Tokyo"), local.tz_localize(None)):
        assert_allclose(encoder(written.astype(str), None)[:, -1], local.hour + local.minute / 60)


def test_dates_may_span_centuries():
    dates = ["1700-01-01", "2020-01-01"]
    assert_array_equal(DateEncoder.fit(dates, "date")(dates, None)[:, 0], [-98615, 18262])


@pytest.mark.usefixtures("folder")
def test_a_damaged_cache_is_named(monkeypatch):
    Path("embeddings.sqlite").write_text("no database " * 20)
    monkeypatch.setenv("MANYVIEW_CACHE", ".")
    with pytest.raises(mv.InputError, match=r"embeddings\.sqlite.*Delete it"):
        cache.recall([b"key"])


def test_a_date_in_the_other_order_is_never_swapped_in_silence():
    assert parse_dates(["3/25/2024", "soon"], "day-first", 1969).isna().all()
    assert parse_dates(["3/5/2024"], "date", 1969).isna().all()


@pytest.mark.usefixtures("folder")
class TestPictures:
    GREY = np.tile(np.linspace(0, 255, 6).astype(np.uint8), (4, 1))

    def pixels(self, picture, name="p.png", **options):
        picture.save(name, **options)
        return np.asarray(open_picture(name, 100, PixelRange.fit([name])))

    def test_grey_and_16_bits_give_the_same_colours(self):
        expected = np.dstack([self.GREY] * 3)
        assert_array_equal(self.pixels(Image.fromarray(self.GREY)), expected)
        assert_array_equal(self.pixels(Image.fromarray(self.GREY.astype(np.uint16) * 16)), expected)

    @pytest.mark.parametrize("name", ["p.png", "p.tif"])
    @pytest.mark.parametrize("orientation", range(1, 9))
    def test_it_is_turned_as_its_exif_says(self, orientation, name):
        exif = Image.Exif()
        exif[0x0112] = orientation
        picture = Image.fromarray(np.arange(24, dtype=np.uint8).reshape(4, 6)).convert("RGB")
        pixels = self.pixels(picture, name, exif=exif)
        with Image.open(name) as file:
            assert_array_equal(pixels, ImageOps.exif_transpose(file))
        assert pixels.shape[:2] == ((4, 6) if orientation < 5 else (6, 4))

    def test_an_exif_tag_of_an_unusual_type_does_no_harm(self):
        turned = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
        unit_as_text = struct.pack("<HHI4s", 0x0128, 2, 3, b"in")
        exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + turned + unit_as_text + bytes(4)
        pixels = self.pixels(Image.fromarray(self.GREY), exif=exif)
        assert_array_equal(pixels[..., 0], np.rot90(self.GREY, -1))

    def test_what_is_transparent_is_white(self):
        assert (self.pixels(Image.new("RGBA", (3, 3), (9, 9, 9, 0))) == 255).all()

    def test_a_cut_file_is_none_and_a_huge_one_is_refused(self):
        Image.new("1", (11_000, 10_000)).save("huge.png")
        with open("huge.png", "r+b") as file:  # noqa: PTH123
            file.truncate(200)  # so that decoding it would fail
        with pytest.raises(mv.InputError, match="more than 100,000,000 pixels"):
            open_picture("huge.png", 100, PixelRange.fit(["huge.png"]))
        Image.fromarray(self.GREY).save("cut.png")
        with open("cut.png", "r+b") as file:  # noqa: PTH123
            file.truncate(45)
        assert open_picture("cut.png", 100, PixelRange.fit(["cut.png"])) is None
