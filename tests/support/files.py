"""Small files to upload."""

import base64
from io import BytesIO

import docx
from PIL import Image
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject


def saved(write, *args, **options):
    output = BytesIO()
    write(output, *args, **options)
    return output.getvalue()


def image(format="PNG", size=(40, 30), color="red", mode="RGB", **options):
    return saved(Image.new(mode, size, color).save, format, **options)


def pdf(*pages, password=None, repeat=1):
    writer = PdfWriter()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    font = DictionaryObject({NameObject(key): NameObject(value) for key, value in font.items()})
    for text in pages:
        page, stream = writer.add_blank_page(200, 200), DecodedStreamObject()
        fonts = DictionaryObject({NameObject("/F1"): font})
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): fonts})
        stream.set_data(f"BT /F1 12 Tf 10 100 Td ({text}) Tj ET\n".encode() * repeat)
        page.replace_contents(stream.flate_encode())
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    return saved(writer.write)


def word(text):
    document = docx.Document()
    document.add_paragraph(text)
    return saved(document.save)


def images_in(request):
    """Return the images of a model request's body, as bytes."""
    blocks = [block for each in request["messages"] if isinstance(each["content"], list) for block in each["content"]]
    return [base64.b64decode(block["image_url"]["url"].partition(",")[2]) for block in blocks if "image_url" in block]
