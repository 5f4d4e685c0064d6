version: v2
modules:
  - path: proto
lint:
  use:
    - STANDARD
  except:
    # Run and RunStream take the same request, so that one receipt serves both.
    - RPC_REQUEST_STANDARD_NAME
    - RPC_REQUEST_RESPONSE_UNIQUE
breaking:
  use:
    - FILE
