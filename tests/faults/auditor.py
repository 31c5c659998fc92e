"""Checks each request as the provider receives it, against the promises that concern requests."""

import re

from elbowroom import CompactionFinished, ThresholdCrossed

_DIGEST = re.compile(r"<elbowroom-digest>.*?</elbowroom-digest>", re.DOTALL)
_OWN_TAG = re.compile(r"<elbowroom-(cut recall-id|item (id|page)|transcript>)")
_FORGED_TAG = re.compile(r"<[ /]*[\w-]+ forged")
_USER_WORDS = re.compile(r"^User: .*", re.MULTILINE)


class Auditor:
    """It is told what was done between requests. `broken` lists each promise that a request did not keep."""

    def __init__(self):
        self.broken = []
        self.must_be_whole = {}
        self.notes = {}
        self.epochs = []
        """The compactions in force, each with the notes that it had to carry."""
        self._knows_epochs = True
        self._digests = {}
        self._previous = None
        self._warned = set()

    def on_event(self, event):
        if isinstance(event, CompactionFinished):
            self.epochs.append((event.report.id, list(self.notes.values())))
            self._warned.clear()
            self.allow_rewrite()
        elif isinstance(event, ThresholdCrossed):
            self._expect(event.threshold not in self._warned, f"{event.threshold} warned twice")
            self._warned.add(event.threshold)

    def on_undo(self):
        self.epochs.pop()
        self._warned.clear()
        self.allow_rewrite()

    def on_redact(self, erased):
        """`erased` gives any JSON data as it should now be."""
        self.notes, self.epochs, self.must_be_whole = erased([self.notes, self.epochs, self.must_be_whole])
        self._digests.clear()
        self.allow_rewrite()

    def on_restart(self):
        self._warned.clear()
        self.allow_rewrite()

    def on_interruption(self):
        """A turn broke off. Whether its compactions last is up to the framework, and shows only after the next turn."""
        self._knows_epochs = False
        self.on_restart()

    def on_recovery(self, stored):
        """Only the compactions with the `stored` ids are in force."""
        notes, self._knows_epochs = dict(self.epochs), True
        self.epochs = [(id, notes.get(id, [])) for id in stored]

    def allow_rewrite(self):
        self._previous = None

    def check_call(self, request):
        self._expect(not self._previous or request.extends(self._previous), "the prefix changed between compactions")
        self._previous = request
        text = request.text  # Not block by block, since some adapters join neighbouring messages.
        for what, pieces in self.must_be_whole.items():
            self._expect(all(piece in text for piece in pieces), f"{what} is not whole")
        if self._knows_epochs:
            self._check_digest(_DIGEST.findall(text))
        self.check_quoting(request)

    def check_quoting(self, request):
        """Digests, stubs of results, recall's replies and transcripts for the summarizer are Elbowroom's own text."""
        blocks = [block for block in request.blocks if block.kind == "result" or len(request.blocks) == 1]
        for text in (*_DIGEST.findall(request.text), *(block.text for block in blocks if _OWN_TAG.search(block.text))):
            self._expect(not _FORGED_TAG.search(text), f"a tag was forged in {text[:200]!r}")

    def _check_digest(self, digests):
        self._expect(len(digests) <= bool(self.epochs), "there is a digest too many")
        if not self.epochs:
            return
        digest, (epoch, notes) = "".join(digests), self.epochs[-1]
        self._expect(self._digests.setdefault(epoch, digest) == digest, "an undo gave another digest than before")
        self._expect(all(note in digest for note in notes), "the digest lacks a note")
        self._expect("Start of" not in "".join(_USER_WORDS.findall(digest)), "tool output passed for the user's words")

    def _expect(self, is_kept, failure):
        if not is_kept:
            self.broken.append(failure)
