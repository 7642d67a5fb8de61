"""OCR beside Tesseract, in CPU seconds a page: python -m benchmarks.scans FOLDER [PAGES]

It scans the densest page of each of the first PAGES (12) PDFs in FOLDER; their text is the truth.
Other pages are worn: askew, blurred and at 150 to 300 dpi. The Chinese ones need a font for them,
such as Debian's fonts-wqy-zenhei. Prints a JSON object for each kind of page.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import pypdfium2
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from benchmarks.reading import SETTINGS, typed
from eagle_rag import parsing

CHINESE = re.findall(
    r"\S+",
    """渡轮 周一 停航 港口 管理处 每年 检查 起重机 两次 访客 停靠 东侧 浮桥 费用 包括 水电
    冬季 存放 船只 必须 购买 保险 办公室 提供 钥匙 废油 油漆 电池 仓库 风力 超过 六级
    禁止 吊装 \uff0c 。 2027年 15米""",
)
PRINTS = [("Times-Roman", 9), ("Helvetica", 10), ("Courier", 11), ("Times-Italic", 12)]


def scanned(image, target, dpi, is_worn):
    if is_worn:
        image = image.rotate(0.8, Image.Resampling.BICUBIC, fillcolor="white")
        image = image.filter(ImageFilter.GaussianBlur(dpi / 250))
    image.save(target, quality=55 if is_worn else 85, dpi=(dpi, dpi))
    return target


def page_of(source, target, dpi, is_worn):
    with pypdfium2.PdfDocument(source) as document:
        some = [document[number] for number in range(min(len(document), 30))]
        page = max(some, key=lambda page: page.get_textpage().count_chars())
        image = page.render(scale=dpi / 72).to_pil().convert("RGB")
        return scanned(image, target, dpi, is_worn), page.get_textpage().get_text_range()


def chinese(target, dpi, is_worn):
    found = subprocess.check_output(["fc-list", ":lang=zh", "-f", "%{file}\n"], text=True).split(
        "\n"
    )
    if not found[0]:
        return []
    image, chance = Image.new("RGB", (8 * dpi, 11 * dpi), "white"), random.Random(dpi)
    text = "\n".join("".join(chance.choices(CHINESE, k=19)) for _ in range(36))
    font = ImageFont.truetype(found[0], dpi // 7)
    ImageDraw.Draw(image).multiline_text((dpi // 2, dpi), text, "black", font, spacing=dpi // 11)
    return [(scanned(image, target, dpi, is_worn), text)]


def pages(sources, folder):
    own = [typed(folder / f"{font}.pdf", 1, font, points) for font, points in PRINTS]
    worn = enumerate([*own, *sources[::3]])
    return {
        "dense": [page_of(it, folder / f"d{n}.jpg", 200, False) for n, it in enumerate(sources)],
        "worn": [page_of(it, folder / f"w{n}.jpg", (150, 200, 300)[n % 3], True) for n, it in worn],
        "chinese": chinese(folder / "c0.jpg", 200, False) + chinese(folder / "c1.jpg", 150, True),
    }


def ours(path):
    survey = parsing.survey(path, path.name, SETTINGS)
    try:
        passages = parsing.ocr(path, survey, 1, SETTINGS)
    except parsing.PartlyRead as error:
        passages = error.passages
    return " ".join(passage.text for passage in passages)


def tesseract(path):
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}  # with more, it takes more CPU time
    done = subprocess.run(
        ["tesseract", path, "-"], capture_output=True, env=environment, check=True
    )
    return done.stdout.decode()


def words(text):
    """A Chinese character counts as one."""
    return Counter(re.findall(r"[\u4e00-\u9fff]|[^\W\u4e00-\u9fff]+", text.lower()))


def score(engine, scans):
    def cpu():
        return time.process_time() + sum(os.times()[2:4])

    began, right = cpu(), sum((words(engine(path)) & words(text)).total() for path, text in scans)
    seconds, total = (cpu() - began) / len(scans), sum(words(text).total() for _, text in scans)
    return {"seconds": round(seconds, 2), "right": round(right / total, 4), "words": total}


def main(folder, count=12):
    with tempfile.TemporaryDirectory() as scratch:
        kinds = pages(sorted(Path(folder).glob("*.pdf"))[: int(count)], Path(scratch))
        ours(kinds["worn"][0][0])  # loads the networks
        for kind, scans in kinds.items():
            engines = [ours] if kind == "chinese" else [ours, tesseract]
            found = {engine.__name__: score(engine, scans) for engine in engines if scans}
            print(json.dumps({"kind": kind, "pages": len(scans), **found}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
