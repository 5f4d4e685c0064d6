/**
 * Wraps a fetch so that an abort always ends a streamed answer, and closes its connection.
 *
 * Node's own does not. With `redirect: "error"`, which connect-web sets, it stops listening to the signal at the first
 * garbage collection after the headers have come. An aborted cell would then run on, and its call would never settle.
 */
export function abortableFetch(custom: typeof fetch | undefined): typeof fetch {
  return async (input, init) => {
    // The global is looked up each time, because tracing libraries replace it.
    const response = await (custom ?? fetch)(input, init);
    const isStream = response.headers.get("content-type")?.startsWith("application/connect+");
    if (!isStream || !response.body || !init?.signal) return response;
    return new Response(response.body.pipeThrough(new TransformStream(), { signal: init.signal }), response);
  };
}
