# The smallest tenant that needs no origin: the edge itself answers.
#
#   curl http://hello.localhost:8080/
#
# Names under .localhost reach this machine, and the local CA signs them.
name: hello
domains: [hello.localhost]
routes:
  - paths: ["/*"]
    respond:
      status: 200
      body: "Hello from Bulkhead.\n"
