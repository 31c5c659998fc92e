import sys

from elbowroom_sdk import Elbowroom

sdk, url = sys.argv[1:]
room, messages = Elbowroom(context_window=2_000, auto_compact=True, store={}), []
if sdk == "anthropic":
    from anthropic import Anthropic

    create = room.wrap(Anthropic(base_url=url, api_key="testing")).messages.create
else:
    from openai import OpenAI

    create = room.wrap(OpenAI(base_url=f"{url}/v1", api_key="testing")).chat.completions.create

with room.conversation("ferry", messages) as chat:
    for number in range(10):
        messages.append({"role": "user", "content": f"Note {number}. " + "The ferry leaves at seven. " * 50})
        create(model="local", max_tokens=200, messages=messages)
        messages.append({"role": "assistant", "content": "Noted."})
if chat.compactions():
    print("compacted")
