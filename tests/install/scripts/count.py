from elbowroom import count_tokens

print(count_tokens(model="claude-sonnet-4-5", messages=[{"role": "user", "content": "Hello"}]))
