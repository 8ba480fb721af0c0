"""What is read from each kind of file."""

import random
import zipfile
from io import BytesIO

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from chatkit_django.commands import reading
from chatkit_django.commands.reading import extract, read
from chatkit_django.exceptions import InvalidInput

from .support import files

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
CHINESE = [
    "你好",
    "价格 100 元",
    "姓名,城市\r\n张三,北京\r\n",
    "name,city\nBob,上海\n",
    "7,已发货,abc\n8,待付款,def\n" * 20_000,
]
WESTERN = ["café", "Café – 5 €", "naïve résumé", "Müller;Köln;12,50 €", "It’s “fine”", "Total: £20", "20 °C"]
OTHERS = {"cp932": "こんにちは世界", "big5": "你好，這是測試", "cp949": "안녕하세요"}
LATE = "id,name\n" + "1,abc\n" * 60_000 + "2,José\n"


def short(value):
    return repr(value[:20])


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *[("héllo 你好\r\nb", each) for each in UNICODE],
        *[(each, "utf-8") for each in ("a", "é", "MZ,BM", "a +AGE- ~{ab~}", "\x1b[31mred\x1b[0m", LATE)],
    ],
    ids=short,
)
def test_unicode_is_read_exactly(text, encoding):
    assert read(text.encode(encoding), "a.txt").text == text


@pytest.mark.parametrize(
    ("encoding", "text"),
    [*[("gbk", each) for each in CHINESE], *[("cp1252", each) for each in (*WESTERN, LATE)], *OTHERS.items()],
    ids=short,
)
def test_older_encodings_are_read_and_the_model_is_told_of_the_guess(encoding, text):
    note, _, rest = read(text.encode(encoding), "a.txt").text.partition("\n")

    assert rest == text
    assert "does not state its encoding" in note
    assert "save it as UTF-8" in note


def test_a_site_can_name_its_users_encodings(settings):
    settings.CHATKIT = {"ATTACHMENT_ENCODINGS": ["cp1250"]}

    assert read("Łódź".encode("cp1250"), "a.txt").text.endswith("\nŁódź")


def test_text_that_ends_inside_a_character_is_refused():
    with pytest.raises(InvalidInput, match="cut short"):
        read("你好，世界".encode("utf-16")[:-1], "a.txt")


def test_a_pdf_is_read_by_page_whatever_its_name():
    found = read(files.pdf("one", "", "three", password=""), "a.txt")

    assert found.media_type == "application/pdf"
    assert found.text == "[Page 1]\none\n[Page 2]\n[No text. The page may be a picture.]\n[Page 3]\nthree\n"


def test_a_docx_is_read_in_order_as_word_shows_it():
    document = docx.Document()
    paragraph = document.add_paragraph("价格\tis ")
    for tag, text in (("del", "<w:delText>5</w:delText>"), ("ins", "<w:t>7</w:t>")):
        paragraph._p.append(parse_xml(f"<w:{tag} {nsdecls('w')}><w:r>{text}</w:r></w:{tag}>"))
    table = document.add_table(1, 3)
    table.cell(0, 0).text, table.cell(0, 2).text = "a\nb", "c"
    document.add_paragraph("End")
    document.sections[0].footer.paragraphs[0].text = "Draft"

    assert read(files.saved(document.save), "a.docx").text == "价格\tis 7\n| a b |  | c |\nEnd\n[Footer]\nDraft\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (files.pdf("secret", password="x"), "password"),
        (files.pdf(""), "may be a scan"),
        (files.pdf("text")[:200], "damaged or incomplete PDF"),
        (files.word("text")[:2000], "damaged or incomplete DOCX"),
        (files.word(""), "no text"),
        (files.image()[:60], "damaged or incomplete image"),
        (files.image(mode="1", size=(12_000, 12_000), color=0), "million pixels"),
        (bytes.fromhex("d0cf11e0a1b11ae1") + bytes(100), "old Office format"),
        (random.Random(1).randbytes(5000), "not a kind of file"),
        (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(100), "image/heic"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, "a.docx")


def test_a_slow_file_is_stopped(monkeypatch):
    monkeypatch.setattr(reading, "MAX_SECONDS", 1)
    with pytest.raises(InvalidInput, match=r"over 1 seconds|too complex"):
        read(files.pdf("a", repeat=500_000), "a.pdf")


def test_a_file_that_unpacks_past_the_memory_limit_is_stopped(monkeypatch):
    monkeypatch.setattr(reading, "MAX_MEMORY_BYTES", 100_000_000)
    source, output = zipfile.ZipFile(BytesIO(files.word("text"))), BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in source.namelist():
            archive.writestr(name, b" " * 100_000_000 if name == "word/document.xml" else source.read(name))

    assert read(files.word("text"), "a.docx").text == "text\n"
    with pytest.raises(InvalidInput, match="too much memory"):
        read(output.getvalue(), "a.docx")


@pytest.mark.parametrize("content", [b"0123456789" * 5, files.pdf("0123456789" * 5, "never read")], ids=["text", "pdf"])
def test_text_past_the_limit_is_left_out_with_a_note(monkeypatch, content):
    monkeypatch.setattr(reading, "MAX_CHARACTERS", 20)

    assert read(content, "a").text[20:] == "\n[The rest of this file is left out.]"


def test_a_photo_is_scaled_and_turned_upright_and_loses_its_exif():
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "A camera"
    found = read(files.image("JPEG", (4000, 1000), exif=exif), "a.jpg")
    image = Image.open(BytesIO(found.image))

    assert (found.media_type, image.size, dict(image.getexif())) == ("image/jpeg", (500, 2000), {})


@pytest.mark.parametrize("format", ["GIF", "WEBP", "BMP", "TIFF", "AVIF"])
def test_other_formats_become_png(format):
    found = read(files.image(format), "a")
    image = Image.open(BytesIO(found.image))

    assert (found.media_type, image.format) == (f"image/{format.lower()}", "PNG")
    assert image.getpixel((5, 5)) == pytest.approx((255, 0, 0), abs=5)


@pytest.mark.parametrize(("mode", "color", "seen"), [("RGBA", (0, 0, 0, 0), 255), ("I;16", 0x4000, 64)])
def test_transparency_and_depth_survive_scaling(mode, color, seen):
    scaled = extract.model_image(files.image(mode=mode, size=(2100, 10), color=color), "PNG")

    assert Image.open(BytesIO(scaled)).getpixel((5, 5)) == (seen,) * 3


def test_a_heavy_image_is_brought_under_the_limit():
    noise = Image.frombytes("RGB", (1400, 1400), random.Random(1).randbytes(1400 * 1400 * 3))

    assert len(extract.model_image(files.saved(noise.save, "BMP"), "BMP")) <= extract.MAX_IMAGE_BYTES
