from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver

from elbowroom_langchain import ElbowroomMiddleware

middleware = ElbowroomMiddleware(context_window=2_000, auto_compact=True, recall_tool=False)
agent = create_agent(FakeListChatModel(responses=["Noted."]), middleware=[middleware], checkpointer=InMemorySaver())
config = {"configurable": {"thread_id": "trip"}}
for number in range(10):
    agent.invoke({"messages": [("user", f"Note {number}. " + "The ferry leaves at seven. " * 50)]}, config)
if middleware.conversation(agent, config).compactions():
    print("compacted")
