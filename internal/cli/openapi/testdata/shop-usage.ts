async function use(id: number) {
  const orders = await host.get("/orders", { query: { status: "open", ids: "1,2", "filter[min]": 5 } });
  const status: "open" | "paid" | undefined = orders[0].parent?.parent?.status;
  const csv: string = await host.get("/orders/export");
  const { payment, prices } = await host.get(`/orders/${id}`);
  const last4: string = payment?.kind === "card" ? payment.last4 : "";
  const price: number | undefined = prices?.tea;
  await host.post("/orders", { status: "open", note: null }, { headers: { "idempotency-key": "k" } });
  await host.patch("/orders/1", { note: "n" }, { headers: { "content-type": "application/merge-patch+json" } });
  const nothing: null = await host.delete("/orders/1", { body: { reason: "r" } });
  const exists: boolean = (await host.request("HEAD", "/orders/1")).ok;

  // @ts-expect-error: the header is required.
  await host.post("/orders", { status: "open" });
  // @ts-expect-error: there is no such status.
  await host.get("/orders", { query: { status: "lost" } });
  // @ts-expect-error: there is no such route.
  await host.get("/customers");
}
