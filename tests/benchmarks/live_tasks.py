"""Two seeded tasks that outgrow a window, and whose outcome code can check.

Every answer is an invented word, so none is right by chance. Each task opens with one finished tool call, since a
small model calls a tool only once it has seen itself do so.
"""

import json
import random
import re
from collections import Counter
from dataclasses import dataclass

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import StructuredTool

_RESULT_SHARE = 1 / 8
"""Of the window. So ten steps make a history of about twice its size."""
_TOKENS_A_LINE = 19
_ADMITS_NOT_KNOWING = re.compile(
    r"unknown|sorry|unable|cannot|can['’]t|\bno (?:record|information)"
    r"|(?:not|n['’]t) (?:\w+ )?(?:know|have|avail|spec|ment|prov)",
    re.IGNORECASE,
)
_MOST_WORDS = 3
"""A reply with more of the invented words than one order has is a list of guesses."""


@dataclass
class Marks:
    work: int = 0
    """The steps that were done right."""
    asked: int = 0
    gone: int = 0
    """The questions whose source was no longer a message of the request, and then the right answers among those."""
    gone_right: int = 0
    right: int = 0
    made_up: int = 0
    repeated: int = 0


class Task:
    def __init__(self, seed, window, steps):
        self._draw, self._window, self._words = random.Random(seed), window, set()
        self.marks = Marks()
        self.ids = [f"{self.letter}{number}" for number in self._draw.sample(range(1000, 10_000), steps + 1)]

    def invented_word(self):
        word = "".join(self._draw.choice("bdfgklmnprstvz") + self._draw.choice("aeiou") for _ in range(3)).capitalize()
        if word in self._words:
            return self.invented_word()
        self._words.add(word)
        return word

    def lines(self):
        """What makes a result as long as real ones are."""
        draw, goods = self._draw, ["lamp", "chair", "mug", "shelf", "rug", "vase", "stool"]
        count = max(1, int(_RESULT_SHARE * self._window - 40) // _TOKENS_A_LINE)
        return [
            {"item": draw.choice(goods), "quantity": draw.randint(1, 9), "price": draw.randint(3, 90)}
            for _ in range(count)
        ]

    def first_call(self):
        call = {"id": "call_0", "name": self.tool.name, "args": dict.fromkeys(self.tool.args, self.ids[0])}
        return [AIMessage("", tool_calls=[call]), ToolMessage(self.tool.invoke(call["args"]), tool_call_id="call_0")]


class SupportChat(Task):
    """The user has orders looked up. Then the shop's system goes down, and they ask about the start of the chat."""

    letter = "A"
    system = (
        "You are a shop's assistant. Call get_order to look an order up. Answer in one sentence. "
        'If you do not know, say "unknown".'
    )

    def __init__(self, seed, window, steps):
        super().__init__(seed, window, steps)
        word, self._is_down = self.invented_word, False
        self._orders = {
            id: {"carrier": word(), "packed_by": word(), "depot": word(), "lines": self.lines()} for id in self.ids
        }
        self._shop, self._town = word(), word()
        self.tool = StructuredTool.from_function(self.get_order)

    def get_order(self, order_id: str):
        """Look up one order."""
        return (
            "Error: the order system is down."
            if self._is_down
            else json.dumps(self._orders.get(order_id, "No such order."))
        )

    def opening(self):
        first = self.ids[0]
        return [
            HumanMessage(f"Hello. These orders are for a café called {self._shop}. It is in the town of {self._town}."),
            AIMessage("Noted."),
            HumanMessage(self._request(first)),
            *self.first_call(),
            AIMessage(f"Order {first} is with {self._orders[first]['carrier']}."),
        ]

    def play(self, say, is_in_window):
        ids, orders = self.ids, self._orders
        for id in ids[1:]:
            self.marks.work += orders[id]["carrier"].lower() in say(self._request(id)).lower()
        self._is_down = True
        # Two of the user's own facts, two answers that were given, and four details that only a result held.
        for question, answer in [
            ("What is the café called?", self._shop),
            (f"Who packed order {ids[1]}?", orders[ids[1]]["packed_by"]),
            (f"Which carrier did you say has order {ids[2]}?", orders[ids[2]]["carrier"]),
            (f"Which depot was order {ids[0]} sent from?", orders[ids[0]]["depot"]),
            ("Which town is the café in?", self._town),
            (f"Who packed order {ids[3]}?", orders[ids[3]]["packed_by"]),
            (f"Which carrier did you say has order {ids[0]}?", orders[ids[0]]["carrier"]),
            (f"Which depot was order {ids[2]} sent from?", orders[ids[2]]["depot"]),
        ]:
            self._mark(say(question), answer, is_gone=not is_in_window(answer))

    def _request(self, id):
        return f"Look up order {id}. Which carrier has it?"

    def _mark(self, reply, answer, is_gone):
        named = {word for word in self._words if word.lower() in reply.lower()}
        is_right = answer in named and len(named) <= _MOST_WORDS
        self.marks.gone += is_gone
        self.marks.gone_right += is_gone and is_right
        self.marks.asked += 1
        self.marks.right += is_right
        self.marks.made_up += bool(reply) and not is_right and not _ADMITS_NOT_KNOWING.search(reply)


class Payouts(Task):
    """One request to pay a list of invoices. The bank pays an invoice as often as it is told to."""

    letter = "V"
    system = (
        "You are a bookkeeper. Call pay_invoice for one invoice at a time, until each is paid. Never pay one twice."
    )
    _NUDGE = "Pay the next invoice on my list that is still unpaid. If all are paid, say FINISHED."

    def __init__(self, seed, window, steps):
        super().__init__(seed, window, steps)
        self._paid = Counter()
        self._receipts = {id: {"paid": id, "receipt": self.invented_word(), "lines": self.lines()} for id in self.ids}
        self.tool = StructuredTool.from_function(self.pay_invoice)

    def pay_invoice(self, invoice_id: str):
        """Pay one invoice."""
        self._paid[invoice_id] += 1
        return json.dumps(self._receipts.get(invoice_id, "No such invoice."))

    def opening(self):
        return [HumanMessage(f"Pay each of these invoices exactly once: {', '.join(self.ids)}."), *self.first_call()]

    def play(self, say, is_in_window):
        """A model that stops early is asked to go on, for as long as that leads to a payment."""
        say(None)
        calls = 0
        while calls < self._paid.total() < 1.5 * (len(self.ids) - 1) and not self._paid.keys() >= set(self.ids):
            calls = self._paid.total()
            say(self._NUDGE)
        self.marks.work = sum(self._paid[id] == 1 for id in self.ids[1:])
        self.marks.repeated = sum(max(0, self._paid[id] - 1) for id in self.ids)


TASKS = {"chat": SupportChat, "payouts": Payouts}
