"""LangGraph: its prebuilt ReAct graph, with no tools and no checkpointer."""

import os

from serving import Case, serve

os.environ["LANGSMITH_TRACING"] = "false"

from langchain_openai import ChatOpenAI
from langgraph.config import get_config
from langgraph.prebuilt import create_react_agent


async def answer(case: Case) -> str:
    def model(state: object, runtime: object) -> ChatOpenAI:
        # LangGraph adds nothing to a request, so we sign it with the running node, which only a running graph knows.
        headers = {"User-Agent": f"langgraph-node/{get_config()['metadata']['langgraph_node']}"}
        endpoint = {"model": case.model, "base_url": case.base_url, "api_key": case.api_key}
        return ChatOpenAI(**endpoint, default_headers=headers, use_responses_api=False)

    state = await create_react_agent(model, tools=[]).ainvoke({"messages": case.messages})
    return str(state["messages"][-1].text)


serve(answer)
