import pytest

from elbowroom.history.reader import Reader
from elbowroom.messages.formats.dialects import ConverseFormat
from elbowroom.providers.counting.counter import counter_for
from tests.support.core import MODEL, PlainAdapter, user


def test_a_history_stays_as_it_was_when_a_longer_or_another_one_is_read():
    reader, messages = Reader(PlainAdapter(), counter_for(MODEL)), [user(str(number)) for number in range(5)]
    short, long = reader.history(messages[:3]), reader.history(messages)
    other = reader.history([*messages[:2], user("Edited.")])

    assert [entry.message for entry in short.entries] == messages[:3]
    assert short.entries[-1].message == messages[2]
    assert short.entries[1:] == long.entries[1:3] == long.entries[2:0:-1][::-1]
    assert list(short.places.values()) == [0, 1, 2]
    assert long.entries[3].id not in short.places and short.places.get(long.entries[3].id) is None
    assert [entry.message for entry in long.entries] == messages
    assert other.entries[-1].message == user("Edited.")


def test_a_message_that_moves_keeps_its_place_in_the_earlier_history():
    reader = Reader(ConverseFormat(keeps_names=True), counter_for(MODEL))
    messages = [{"role": "user", "content": [{"text": name}], "tracking_id": name} for name in "abc"]
    before = reader.history(messages)
    chains = [entry.chain for entry in before.entries]
    after = reader.history(messages[1:])

    assert [(entry.index, entry.chain) for entry in before.entries] == list(enumerate(chains))
    assert [entry.index for entry in after.entries] == [0, 1]


def test_copies_stand_only_for_the_last_history_and_only_until_it_is_edited():
    reader = Reader(ConverseFormat(), counter_for(MODEL))
    messages = [{"role": "user", "content": [{"text": text}]} for text in "abc"]
    earlier, entries = reader.history(messages[:2]).entries, reader.history(messages).entries

    assert reader.has_copies(messages, entries)
    assert not reader.has_copies(messages, earlier)
    assert not reader.has_copies(messages[:2], entries)
    messages[0]["content"][0]["text"] = "Edited in place."
    assert not reader.has_copies(messages, entries)


@pytest.mark.parametrize(("kind", "is_copied"), [(bytes, True), (bytearray, False)])
def test_there_are_no_copies_of_messages_that_hold_an_object_which_could_change_unnoticed(kind, is_copied):
    reader = Reader(ConverseFormat(), counter_for(MODEL))
    messages = [{"role": "user", "content": [{"image": {"format": "png", "source": {"bytes": kind(b"secret")}}}]}]

    assert reader.has_copies(messages, reader.history(messages).entries) is is_copied
