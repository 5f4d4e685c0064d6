# For plimsolld, as PLIMSOLL_GRANTS_FILE. Put your own API's address and routes here.
grants:
  app:
    description: The user's orders.
    base_url: https://api.example.com/v1
    callers: [analyst]
    allow_in_sessions: true
    credential: { from_request: true } # The token that src/account.ts gives for this user.
    bind:
      headers: { X-User: user }
      params: { org: tenant }
    routes:
      - { method: GET, path: "/orgs/{org}/orders", query: [status, page] }
      - { method: GET, path: /invoices, query: [org] }
      - { method: POST, path: "/orgs/{org}/notes" }
