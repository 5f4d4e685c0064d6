openapi: 3.0.3
info: {title: Shop}
servers:
  - url: https://{region}.example.com/v1/
    variables: {region: {default: eu}}
security: [token: []]
paths:
  /orders:
    get:
      operationId: listOrders
      tags: [orders]
      summary: List orders
      parameters:
        - {in: query, name: status, schema: {$ref: "#/components/schemas/status"}}
        - {in: query, name: ids, explode: false, schema: {type: array, items: {type: integer}}}
        - {in: query, name: filter, style: deepObject, schema: {properties: {min: {type: number}}}}
      responses:
        200: {content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/order"}}}}}
    post:
      operationId: createOrder
      tags: [orders]
      parameters: [{in: header, name: Idempotency-Key, required: true}]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/order"}}}}
      responses:
        201: {$ref: "#/components/responses/order"}
  /orders/export:
    get:
      operationId: export
      responses:
        200: {content: {text/csv: {}}}
  /orders/{orderId}:
    head: {}
    get:
      operationId: getOrder
      tags: [orders]
      responses:
        200: {$ref: "#/components/responses/order"}
    patch:
      requestBody: {content: {application/merge-patch+json: {schema: {properties: {note: {type: string}}}}}}
      responses:
        204: {}
    delete:
      requestBody: {content: {application/json: {schema: {properties: {reason: {type: string}}}}}}
      responses:
        204: {}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  responses:
    order: {content: {application/json: {schema: {$ref: "#/components/schemas/order"}}}}
  schemas:
    status: {type: string, enum: [open, paid]}
    order:
      required: [id, status]
      properties:
        id: {type: integer, readOnly: true}
        status: {$ref: "#/components/schemas/status"}
        note: {type: string, nullable: true}
        parent: {$ref: "#/components/schemas/order"}
        payment: {$ref: "#/components/schemas/payment"}
        prices: {additionalProperties: {type: number}}
    # A parent that lists its children, which extend it: a cycle that TypeScript refuses.
    payment:
      oneOf: [$ref: "#/components/schemas/card", $ref: "#/components/schemas/cash"]
    card:
      allOf: [$ref: "#/components/schemas/payment", {required: [kind, last4], properties: {kind: {enum: [card]}, last4: {type: string}}}]
    cash:
      allOf: [$ref: "#/components/schemas/payment", {required: [kind], properties: {kind: {enum: [cash]}}}]
