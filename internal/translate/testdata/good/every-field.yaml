name: shop
domains: [Shop.Example.com., "*.shop.example.com", münchen.test, "[2001:DB8::1]"]
origin_groups:
  web:
    origins:
      - {url: "HTTPS://EU.internal:8443/", weight: 70, host_header: "shop.internal:444"}
      - {url: "https://us.internal", priority: 2, sni: Other.Internal}
      - {url: "https://[::1]"}
      - {url: "http://10.0.0.7", enabled: false}
    probe: {path: "/health z?full=1", method: get, interval: 10s, samples: 2}
    latency_band: 50ms
    affinity: true
    timeout: 30s
    connect_timeout: 1s
    idle_timeout: 5m
    retries: 0
  grpc: {origins: "h2c://grpc_1:50051", probe: {}}
routes:
  - {name: api, paths: ["/API/*", /api/, "/a//%62/../ü"], origin_group: grpc, origin_path: /v2/ü%2F, max_body: 100MiB}
  - {origin_group: web, https_redirect: true}
  - {domains: [MÜNCHEN.test, xn--mnchen-3ya.test], protocols: http, respond: {status: 308, headers: {Location: " https://a.test/ "}}}
  - {domains: münchen.test, protocols: HTTPS, respond: {body: "{}", headers: {content-type: application/json}}}
