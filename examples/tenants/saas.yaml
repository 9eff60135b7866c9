# Customers of one application share a template. Editing it changes them all,
# and each is still a tenant with a shard of its own:
#
#   curl http://acme.localhost:8080/
#   bulkhead where acme.localhost
#   bulkhead where globex.localhost
template: app
routes:
  - paths: ["/*"]
    respond: {status: 200, body: "One application, many customers.\n"}
---
name: acme
from: app
domains: [acme.localhost]
---
name: globex
from: app
domains: [globex.localhost, www.globex.localhost]
