from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage

from elbowroom import CompactionFinished, ThresholdCrossed
from elbowroom_langchain import ElbowroomCallbackHandler

events = []
handler = ElbowroomCallbackHandler(context_window=2_000, auto_compact=True, on_event=events.append)
model = FakeListChatModel(responses=["Noted."])
messages = [HumanMessage("Where is the key?"), AIMessage("In locker 7391.")]
for number in range(20):
    messages += [HumanMessage(f"Note {number}. " + "The ferry leaves at seven. " * 20), AIMessage("Noted.")]
messages.append(HumanMessage("Go on."))

model.invoke(messages, {"callbacks": [handler]})
if any(isinstance(event, ThresholdCrossed) for event in events):
    print("warned")

config = {"configurable": {"thread_id": "trip"}}
handler.trimmer(model).invoke(messages, config)
if any(isinstance(event, CompactionFinished) for event in events):
    print("compacted")

(recall,) = handler.tools
if "7391" in recall.invoke({"query": "locker"}, config):
    print("recalled")
