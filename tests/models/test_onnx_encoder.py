import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from eagle_rag.config import Settings
from eagle_rag.config.models import TextEmbedding
from eagle_rag.errors import Unavailable
from eagle_rag.models import pull, text_encoder
from tests.providers import Provider, refuse

TEXTS = ["The guarantee lasts two years.", "Bake the bread until it is golden.", "Cats purr."]


def make(**settings):
    return text_encoder(TextEmbedding(**settings), cores=2)


@pytest.fixture(scope="module")
def encoder():
    return make()


def python(code, **variables):
    start = (
        "import os, sys; from eagle_rag.config import Settings\n"
        "from eagle_rag.models import text_encoder\n"
        "encoder = text_encoder(Settings().embedding.text, 2)\n"
    )
    done = subprocess.run(
        [sys.executable, "-c", start + code],
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_query_is_closest_to_the_passage_that_means_the_same(encoder):
    vectors = encoder.encode(TEXTS)
    assert vectors.dtype == np.float32
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1)
    assert (vectors @ encoder.encode_query("How long is the warranty?")).argmax() == 0


def test_a_vector_depends_on_neither_its_batch_nor_its_thread(encoder):
    with ThreadPoolExecutor(3) as pool:
        alone = np.concatenate(list(pool.map(make().encode, [[text] for text in TEXTS])))
    assert np.array_equal(encoder.encode(TEXTS + TEXTS), np.concatenate([alone, alone]))


def test_text_beyond_the_window_counts():
    encoder = make(window=32, lean=False)
    start = "The committee met and adjourned. " * 8
    without, with_tail = encoder.encode([start, start + "Volcanoes erupt hot lava. " * 5])
    query = encoder.encode_query("volcano")
    assert with_tail @ query > without @ query + 0.2


def test_lean_text_ignores_markup_figures_and_repeats_but_is_never_empty(encoder):
    table, words, one, other = encoder.encode(
        [
            "| The <b>Revenue</b> | 1,234.5 |\n|---|---|\n| revenue Q3 | 7 |",
            "Revenue Q3",
            "12",
            "99",
        ]
    )
    assert np.array_equal(table, words)
    assert not np.array_equal(one, other)


@pytest.mark.parametrize("text", ["", " \n", "\0", "\ud800", "[SEP]", "x" * 5000, "😀", "字" * 600])
def test_any_text_has_a_vector(encoder, text):
    assert np.linalg.norm(encoder.encode_query(text)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "least", "most"),
    [
        ("A naïve café, 3 €", 1, 1),
        ("ＡＢＣ", 1, 1),
        ("中国的首都是北京", 0, 0),
        ("iPhone是什么时候发布的", 0.1, 0.3),
        ("Столица России", 0, 0),
        ("서울은 수도입니다", 0, 0),
    ],
)
def test_familiarity(encoder, text, least, most):
    assert least <= encoder.familiarity(text) <= most


def test_lean_text_leaves_out_scripts_that_the_model_lacks(encoder):
    mixed, plain = encoder.encode(["我们用Python编写 the parser программа", "Python the parser"])
    assert mixed @ plain > 0.999


def test_identity_follows_the_vectors_and_nothing_else(tmp_path):
    changes = {"model": "a/b", "revision": "v2", "lean": False, "dimensions": 64, "window": 64}
    changes |= {"query_prefix": "q", "passage_prefix": "p", "pooling": "cls", "file": "m.onnx"}
    identities = {make().identity, *(make(**{k: v}).identity for k, v in changes.items())}
    assert len(identities) == len(changes) + 1
    assert make(folder=tmp_path, api_key="k", device="cpu").identity == make().identity
    assert make(**TextEmbedding().model_dump(mode="json")).identity == make().identity


def test_a_pulled_folder_replaces_the_hub_and_its_cache(encoder, tmp_path):
    offline = make(folder=tmp_path)
    with pytest.raises(Unavailable, match=r"embedding\.text\.folder") as caught:
        offline.probe()
    assert caught.value.certain
    ((_, folder),) = pull(Settings(reader={"enabled": False}), tmp_path)
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    assert np.array_equal(offline.encode(TEXTS), encoder.encode(TEXTS))

    (folder / "onnx/model_quantized.onnx").write_bytes(b"half a download")
    with pytest.raises(Unavailable, match="cannot be loaded"):
        make(folder=tmp_path).encode(TEXTS)


def test_a_model_of_ones_own_is_pooled_as_it_says(tmp_path):
    ((_, cached),) = pull(Settings(reader={"enabled": False}), None)
    shutil.copytree(cached, tmp_path, dirs_exist_ok=True)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling/config.json").write_text(json.dumps({"pooling_mode_cls_token": True}))
    own = make(model=str(tmp_path), file="onnx/model_quantized.onnx").encode(TEXTS)
    assert np.array_equal(own, make(pooling="cls", lean=False).encode(TEXTS))
    assert not np.array_equal(own, make(lean=False).encode(TEXTS))


def test_a_cached_model_loads_no_http_client(encoder):
    encoder.probe()
    loaded = python("encoder.encode_query('a'); print(*sys.modules)").split()
    assert "onnxruntime" in loaded
    assert not [name for name in loaded if name.startswith(("httpx", "requests", "torch"))]


def test_a_hub_that_fails_is_not_asked_again_for_each_query(tmp_path):
    code = (
        "for _ in range(int(os.environ['QUERIES'])):\n"
        "    try: encoder.encode_query('a')\n"
        "    except Exception as error: print(error.certain, error)"
    )
    asked = []
    for queries in (1, 5):
        with Provider() as hub:
            hub.always = refuse(403)
            said = python(
                code,
                QUERIES=str(queries),
                HF_HOME=str(tmp_path),
                HF_HUB_CACHE=str(tmp_path),
                HF_ENDPOINT=hub.url,
            )
        assert said.count("True encoder is unavailable") == said.count("text.folder") == queries
        asked.append(len(hub.requests))
    assert asked[0] == asked[1] > 0


@pytest.mark.skipif(sys.platform != "linux", reason="forking")
def test_it_works_on_both_sides_of_a_fork():
    code = (
        "import signal\n"
        "before = encoder.encode(['cats'])\n"
        "child = os.fork(); signal.alarm(120)\n"
        "print((encoder.encode(['cats']) == before).all(), flush=True)\n"
        "os.wait() if child else os._exit(0)"
    )
    assert python(code).count("True") == 2
