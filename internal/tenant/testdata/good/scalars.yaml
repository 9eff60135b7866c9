name: 007
routes:
  - {name: 1.10, max_body: 1048576, respond: {body: 123, headers: {X-Flag: true, X-Hex: 0x1F}}}
  - {max_body: 1.5 GiB, origin_path: null}
  - {max_body: 10MB, respond: {}}
origin_groups:
  web: {origins: [], probe: {}, retries: 0.0, latency_band: 0, timeout: 90s, idle_timeout: 120m}
