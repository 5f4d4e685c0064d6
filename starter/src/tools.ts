// Your application's tools, which the model's code can call. These two work on sample data: replace them with your own.

import { ToolError } from "@plimsoll-sandbox/sdk";
import { tool } from "ai";
import { z } from "zod";

const orders = [
  { id: "A-1", item: "Kettle", cents: 3900, status: "delivered" },
  { id: "A-2", item: "Desk lamp", cents: 5400, status: "lost" },
  { id: "A-3", item: "Notebook", cents: 700, status: "lost" },
];

/** Stands in for a payment service. */
export const refunds: { user: string; orderId: string; idempotencyKey: string }[] = [];

/** The user is the chat's verified one, so no input has to say whose orders are meant. */
export function toolsFor(user: string) {
  return {
    listOrders: tool({
      description: "Lists the user's orders. They are sample data.",
      inputSchema: z.object({}),
      // Without this the model would have to guess the result's shape.
      outputSchema: z.array(z.object({ id: z.string(), item: z.string(), cents: z.number(), status: z.string() })),
      execute: () => orders,
    }),
    refundOrder: tool({
      description: "Refunds an order in full.",
      inputSchema: z.object({ orderId: z.string() }),
      outputSchema: z.object({ cents: z.number() }),
      needsApproval: true,
      execute({ orderId }, { toolCallId }) {
        const order = orders.find(({ id }) => id === orderId);
        // The code sees the message of a ToolError, and of no other error.
        if (!order) throw new ToolError(`there is no order ${orderId}`);
        refunds.push({ user, orderId, idempotencyKey: toolCallId });
        return { cents: order.cents };
      },
    }),
  };
}
