import { once } from "node:events";
import * as http from "node:http";
import * as https from "node:https";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";

export interface Call {
  path: string;
  /** The RPC's name, such as "Run". */
  method: string;
  headers: Record<string, string>;
  body: Uint8Array;
}

/** Stands between client and daemon. If it throws, or its answer's body fails, the connection is cut. */
export type Meddler = (call: Call, forward: (call: Call) => Promise<Response>) => Promise<Response>;

export const passThrough: Meddler = (call, forward) => forward(call);

export interface TestProxy {
  url: string;
  /** Every request that has come, in order. */
  calls: Call[];
  meddle: Meddler;
  stop(): Promise<void>;
}

export interface ProxyOptions {
  tls?: https.ServerOptions;
  fetch?: typeof fetch;
}

export async function startProxy(upstream: string, options: ProxyOptions = {}): Promise<TestProxy> {
  async function handle(request: http.IncomingMessage, response: http.ServerResponse) {
    const path = request.url ?? "";
    const headers = Object.entries(request.headers).filter(([name]) =>
      /^(authorization$|content-type$|traceparent$|connect-|plimsoll-)/.test(name),
    );
    const call = {
      path,
      method: path.slice(path.lastIndexOf("/") + 1),
      headers: Object.fromEntries(headers) as Call["headers"],
      body: await buffer(request),
    };
    proxy.calls.push(call);

    // A client that goes away takes the daemon's connection with it, as it would with no proxy.
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    const answer = await proxy.meddle(call, ({ path, headers, body }) =>
      (options.fetch ?? fetch)(upstream + path, {
        method: "POST",
        headers,
        body: new Uint8Array(body),
        signal: gone.signal,
      }),
    );
    response.writeHead(
      answer.status,
      [...answer.headers].filter(([name]) => name === "content-type" || name === "location"),
    );
    await answer.body?.pipeTo(new WritableStream({ write: (chunk) => void response.write(chunk) }));
    response.end();
  }

  const listener: http.RequestListener = (request, response) => {
    handle(request, response).catch(() => response.destroy());
  };
  const server = options.tls ? https.createServer(options.tls, listener) : http.createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  const proxy: TestProxy = {
    url: `${options.tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls: [],
    meddle: passThrough,
    async stop() {
      server.close();
      server.closeAllConnections();
      await once(server, "close");
    },
  };
  return proxy;
}
