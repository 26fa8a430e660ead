"""An agent as a program. Any language will do: read a JSON line, write a JSON line, flush."""

import json
import sys

for line in sys.stdin:
    request = json.loads(line)
    case = request["messages"][-1]["content"].lower()
    decision = "PENDING" if "mempool" in case else "REJECT"
    reply = f"DECISION: {decision}\nCONFIDENCE: LOW\nPRIMARY_REASON: a rule on one keyword"
    print(json.dumps({"id": request["id"], "content": reply}), flush=True)
