"""What `DeltaState` promises on any checkpointer. A test module takes these with a `saver` fixture of its own."""

from langchain.agents import create_agent
from langchain_core.messages import HumanMessage, RemoveMessage

from elbowroom_langchain import DeltaState, ElbowroomMiddleware
from tests.langchain.talking import THREAD, fetch, talk
from tests.support.agents import SUMMARY, summary_calls, worker


def start(model, saver, schema=DeltaState, config=THREAD):
    room = ElbowroomMiddleware(auto_compact=True)
    agent = create_agent(model, [fetch], middleware=[room], state_schema=schema, checkpointer=saver)
    return agent, room.conversation(agent, config)


def texts(agent, config=THREAD):
    return [message.text[:7] for message in agent.get_state(config).values["messages"]]


class DeltaChecks:
    def test_any_worker_replays_the_same_thread(self, model, provider, saver):
        provider.script = worker(steps=1, size=10)
        for number, message in enumerate(["Hello.", ("user", "Hello?"), {"role": "user", "content": "Hello!"}]):
            start(model, saver)[0].invoke({"messages": [message] if number else message}, THREAD)
        for number in range(13):
            result = talk(start(model, saver)[0], 1, number)
        agent, chat = start(model, saver)
        assert agent.get_state(THREAD).values["messages"] == result["messages"]
        assert len(result["messages"]) == 64
        assert len(summary_calls(provider)) == len(chat.compactions()) == 1
        assert "messages" not in saver.get(THREAD)["channel_values"]

    def test_a_thread_that_began_without_it_goes_on(self, model, provider, saver):
        talk(start(model, saver, schema=None)[0], 14)
        agent, chat = start(model, saver)
        assert len(chat.compactions()) == 1
        talk(agent, 2, 14)
        assert len(texts(agent)) == 32 and chat.recall("Turn 0")
        assert len(summary_calls(provider)) == 1 and SUMMARY in provider.requests[-1].text

    def test_redacted_text_is_not_replayed(self, model, provider, saver):
        talk(start(model, saver, schema=None)[0], 2)
        talk(start(model, saver)[0], 12, 2)
        for text in ("Turn 0.", "Turn 3.", "Turn 13."):
            assert start(model, saver)[1].redact(text)
            talk(start(model, saver)[0], 1, 20)
            agent, chat = start(model, saver)
            assert text not in str(agent.get_state(THREAD).values) + provider.requests[-1].text + chat.export()
        assert len(texts(agent)) == 34 and SUMMARY in provider.requests[-1].text

    def test_a_fork_has_only_its_own_past(self, model, provider, saver):
        agent, _ = start(model, saver)
        talk(agent, 3)
        early = agent.get_state(THREAD).config
        talk(agent, 11, 3)
        late, before = agent.get_state(THREAD).config, texts(agent)
        talk(agent, 1, 7, early)
        assert texts(agent)[::2] == ["Turn 0.", "Turn 1.", "Turn 2.", "Turn 7."]
        assert SUMMARY not in provider.requests[-1].text and start(model, saver)[1].compactions() == []
        assert texts(agent, late) == before and len(start(model, saver, config=late)[1].compactions()) == 1

    def test_redacting_a_fork_leaves_the_other_branch_whole(self, model, saver):
        agent, _ = start(model, saver)
        talk(agent, 2)
        early = agent.get_state(THREAD).config
        talk(agent, 2, 2)
        late, before = agent.get_state(THREAD).config, texts(agent)
        assert start(model, saver, config=early)[1].redact("Turn 0.", "Nothing")
        assert texts(agent)[::2] == ["Nothing", "Turn 1."]
        assert texts(agent, late) == before

    def test_messages_are_removed_and_replaced_by_id(self, model, saver):
        agent, _ = start(model, saver)
        first, _, second, _ = talk(agent, 2)["messages"]
        agent.update_state(THREAD, {"messages": [HumanMessage("Edited.", id=second.id)]})
        assert texts(agent) == ["Turn 0.", "Done.", "Edited.", "Done."]
        agent.update_state(THREAD, {"messages": [RemoveMessage(first.id)]})
        agent.update_state(THREAD, {"messages": [first]})
        assert texts(agent) == ["Done.", "Edited.", "Done.", "Turn 0."]
