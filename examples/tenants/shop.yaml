# A tenant with a real origin. Start the origin, and then ask through the edge:
#
#   go run ./examples/origin
#   curl http://shop.localhost:8080/basket?item=7
#
# Without the origin the answer is 502, and `bulkhead status shop` says why.
name: shop
domains: [shop.localhost]
origins: [http://127.0.0.1:9000] # takes every path that no route names
routes:
  - paths: ["/"]
    respond: {body: "Every other path goes to an origin. Start it with `go run ./examples/origin`, and try /basket.\n"}
