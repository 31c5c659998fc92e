from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from elbowroom.history import search
from elbowroom.history.search import Index
from elbowroom.history.search_terms import EXCERPT_SIZE

FILLER = "Nothing of note happened on that day, and the work went on. " * 100
HUGE = pytest.param("x " * 50_000, id="huge")
TEXTS = {
    "rule": "Amounts are rounded half to even, a rule from the auditors.",
    "chatter": "What is the time? What was it that we did, and what is it for?",
    "path": "Edited src/acme/billing/invoice.py and ran the tests.",
    "words": "The billing team asked about an invoice. Billing, invoice, py.",
    "camel": "parseHTTPResponse lives on GitHub, at https://example.com/a?b=c9f81d22e7",
    "snake": "Call acme.db.load_user_profile first.",
    "chinese": "我的猫是黑色的，数据库迁移定在星期五。",
    "japanese": "請求書の端数はデータベースで切り捨てます。",
    "korean": "배포는 금요일에 합니다.",
    "thai": "ฉันชอบกินข้าวผัดทุกวัน",
    "hindi": "यह किताब अच्छी है",
    "french": "İİİ Le café ferme à midi.",
}


@pytest.fixture
def index():
    return Index()


def ids(index, query, limit=10):
    return [hit.id for hit in index.search(query, limit)]


@pytest.mark.parametrize("padding", ["", FILLER], ids=["short", "long"])
@pytest.mark.parametrize(
    ("query", "best", "shown"),
    [
        ("What was it that we did about the rounding rules?", "rule", "rounded half to even"),
        ("billing/invoice.py", "path", "billing/invoice.py"),
        ("`BILLING/INVOICE.PY`", "path", "billing/invoice.py"),
        ("who touched billing/invoice.py?", "path", "billing/invoice.py"),
        ("ling/invo", "path", "billing/invoice.py"),
        ("f81d2", "camel", "c9f81d22e7"),
        ("http response parsing", "camel", "parseHTTPResponse"),
        ("which github page", "camel", "GitHub"),
        ("loading user profiles", "snake", "load_user_profile"),
        ("ofil", "snake", "load_user_profile"),
        ("猫", "chinese", "猫"),
        ("迁移", "chinese", "迁移"),
        ("猫叫什么名字？", "chinese", "猫"),
        ("端数の扱いはどうなりましたか", "japanese", "端数"),
        ("배포가 언제", "korean", "배포"),
        ("ใครกินข้าว", "thai", "กินข้าว"),
        ("किताब कहाँ", "hindi", "किताब"),
        ("CAFÉ", "french", "café"),
    ],
)
def test_the_best_hit_shows_the_match(index, padding, query, best, shown):
    index.add((id, padding + text + " " + padding) for id, text in TEXTS.items())
    hit = index.search(query, 3)[0]
    assert hit.id == best
    assert shown in hit.text
    assert len(hit.text) <= EXCERPT_SIZE


def test_accents_need_not_be_typed():
    index = Index()
    index.add([("a", FILLER + TEXTS["french"] + FILLER)])
    assert "café" in index.search("cafe", 1)[0].text


def test_a_whole_name_outranks_longer_ones(index):
    index.add([("whole", "see job_12 here"), *((f"longer{n}", f"see job_12{n} here") for n in range(20))])
    assert ids(index, "job_12", 2) == ["whole", "longer19"]


def test_a_plain_word_inside_another_comes_last():
    index = Index()
    index.add([("whole", "a rule"), ("stem", "ruling"), ("inside", "overruled")])
    assert ids(index, "rule") == ["whole", "stem", "inside"]


@pytest.mark.parametrize("query", ["deploy failed", "failing deploys"])
def test_among_equals_the_newer_wins(index, query):
    index.add((str(n), f"the deploy failed x{n}") for n in range(500))
    assert ids(index, query, 3) == ["499", "498", "497"]


def test_common_words_still_order_the_hits_when_not_all_can_be_scored(monkeypatch):
    monkeypatch.setattr(search, "_MAX_RANKED", 10)
    index = Index()
    index.add([("both", "refund late"), ("rare", "refund sent")])
    index.add((str(n), "late train" if n < 12 else "other news") for n in range(50))
    assert ids(index, "late refunds", 2) == ["both", "rare"]


def test_an_old_exact_match_is_not_crowded_out_by_newer_near_ones(monkeypatch):
    monkeypatch.setattr(search, "_MAX_HOLDERS", 10)
    index = Index()
    index.add([("whole", "job_1"), *((str(n), f"job_1{n}") for n in range(50))])
    assert ids(index, "job_1", 1) == ["whole"]


def test_adding_is_idempotent_and_discarding_is_complete(index):
    index.add([("a", "walruses " + FILLER), ("b", "two"), ("a", "changed")])
    assert (len(index), index.size, "a" in index, ids(index, "changed")) == (2, len(FILLER) + 12, True, [])
    index.discard(["a", "absent"])
    assert (len(index), index.size, "a" in index, ids(index, "walruses")) == (1, 3, False, [])
    index.add([("a", "changed")])
    assert [(hit.id, hit.text) for hit in index.search("changed", 5)] == [("a", "changed")]


@pytest.mark.parametrize("query", ['"', "a AND (", "NEAR(x y)", "body:*", "^-", "\0", "\ud800", "\u0301", HUGE])
def test_any_literal_is_found(index, query):
    index.add([("other", "quiet"), ("odd", f"<{query}>")])
    assert ids(index, query) == ["odd"]


def test_nothing_asked_finds_nothing(index):
    index.add([("a", "some text"), ("empty", "")])
    assert index.search("", 5) == index.search(" \n", 5) == index.search("text", 0) == []


def test_threads_share_an_index(index):
    def add_and_find(n):
        index.add([(str(n), f"ticket T{n}x")])
        return ids(index, f"T{n}x", 1)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add_and_find, range(100))) == [[str(n)] for n in range(100)]


@settings(deadline=None)
@given(st.text(st.characters(exclude_categories=()), min_size=1), st.data())
def test_any_piece_of_any_text_is_found(text, data):
    index = Index()
    index.add([("a", FILLER + text + FILLER)])
    start = data.draw(st.integers(0, len(text) - 1))
    piece = text[start : start + data.draw(st.integers(1, 20))]
    assert ids(index, piece) == (["a"] if piece.strip() else [])


def test_without_fts5_phrases_and_identifiers_are_still_found_and_the_log_says_so(monkeypatch, caplog):
    monkeypatch.setattr(search, "_SCHEMA", "CREATE VIRTUAL TABLE passages USING absent(body)")
    search._say_unranked.cache_clear()
    for index in (Index(), Index()):
        index.add(TEXTS.items())
        assert ids(index, "half to even") == ["rule"]
        assert ids(index, "who touched billing/invoice.py?") == ["path"]
    assert caplog.text.count("lacks FTS5") == 1


def test_an_answer_is_found_by_the_words_of_its_question(index):
    talk = [
        "Nice weather.",
        "Lunch soon.",
        "Tea?",
        "Where did your sister move to?",
        "Lisbon.",
        "Oh.",
        "Bye.",
        "Later.",
    ]
    index.add((text, text) for text in talk)
    index.arrange({text: place for place, text in enumerate(talk)})
    assert ids(index, "Which city did the sister move to?", 2) == ["Where did your sister move to?", "Lisbon."]
    assert ids(index, "sister") == ids(index, "sister move") == ["Where did your sister move to?"]
