"""What the model was shown. A summary, a digest and recall use a message only as the model was seen to get it.

An integration says how many of the user's filters can change a request, ahead of Elbowroom and after it, and reports
each final request. The `Witness` compares those with the stored messages, and a `Sight` answers from its evidence.
"""
