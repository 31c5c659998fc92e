"""A conversation as an agent lives it, whether it was recorded or generated."""

from dataclasses import dataclass, field


@dataclass
class Call:
    id: str
    name: str
    arguments: dict
    result: str = ""


@dataclass
class Step:
    """One reply of the model."""

    text: str
    calls: list[Call] = field(default_factory=list)

    @property
    def written(self):
        return self.text + "".join(f"{call.name} {call.arguments}" for call in self.calls)


@dataclass
class Turn:
    """Every step but the last calls tools."""

    prompt: str
    steps: list[Step] = field(default_factory=list)

    @property
    def calls(self):
        return [call for step in self.steps for call in step.calls]

    @property
    def texts(self):
        """One for each message."""
        return [self.prompt, *(step.written for step in self.steps), *(call.result for call in self.calls)]
