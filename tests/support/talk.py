"""A conversation through a trimmer, around a model that only records its requests."""

from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableLambda

from elbowroom_langchain import ElbowroomCallbackHandler


class Talk:
    def __init__(self, window=4000, **settings):
        self.sent, self.history, self.config = [], [], {"configurable": {"thread_id": "one"}}
        handler = ElbowroomCallbackHandler(
            **{"context_window": window, "auto_compact": True, "notify": "off"} | settings
        )
        self.trimmer = handler.trimmer(
            RunnableLambda(lambda messages: self.sent.append(messages) or AIMessage("Done."))
        )
        self.tools = handler.tools
        self.chat = self.trimmer.conversation(self.history, self.config)

    def use(self, tool, result, /, **arguments):
        id = f"call_{len(self.history)}"
        call = AIMessage("", tool_calls=[{"id": id, "name": tool, "args": arguments}])
        self.history += [call, ToolMessage(result, tool_call_id=id)]

    def say(self, text, result=None, **arguments):
        self.history.append(HumanMessage(text))
        if result is not None:
            self.use("run", result, **arguments)
        self.history.append(self.trimmer.invoke(self.history, self.config))

    def digest(self):
        self.chat.compact(keep=2)
        self.say("Next.")
        return self.sent[-1][0].text
