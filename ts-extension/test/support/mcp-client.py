"""Makes calls with MCP's official Python client, each on a connection of its own, and prints their results.

Its argument is JSON. It has "calls", each with "arguments" and perhaps "meta", and either "stdio" or "url" and "token".
A call without "meta" passes on the handle of the result before it, as a model does.
"""

import asyncio
import json
import sys

from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamablehttp_client

plan = json.loads(sys.argv[1])


def connect():
    if "stdio" in plan:
        return stdio_client(StdioServerParameters(**plan["stdio"]))
    return streamablehttp_client(plan["url"], headers={"Authorization": f"Bearer {plan['token']}"})


async def main():
    results = []
    for call in plan["calls"]:
        arguments = call["arguments"]
        if results and "meta" not in call:
            arguments["sandbox"] = results[-1]["sandbox"]
        async with connect() as (read, write, *_), ClientSession(read, write) as session:
            await session.initialize()
            result = await session.call_tool("executeCode", arguments, meta=call.get("meta"))
        results.append(result.structuredContent or {"failure": result.content[0].text})
    print(json.dumps(results))


asyncio.run(main())
