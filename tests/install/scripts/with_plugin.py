from strands import Agent

from elbowroom_cli.scripted import ScriptedModel
from elbowroom_strands import ElbowroomPlugin

plugin = ElbowroomPlugin(context_window=2_000, auto_compact=True, compaction_method="rolling")
agent = Agent(ScriptedModel(pause=0), plugins=[plugin], callback_handler=None)
for number in range(10):
    agent(f"Note {number}. " + "The ferry leaves at seven. " * 50)
if plugin.conversation(agent).compactions():
    print("compacted")
