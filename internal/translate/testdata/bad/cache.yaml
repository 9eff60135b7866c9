domains: shop.test
origins: http://127.0.0.1:9000
routes:
  - {paths: /a, cache: {query: some}}
  - {paths: /b, cache: {query: {include: a, exclude: b}}}
  - {paths: /c, cache: {query: {include: ["a=1", "{no_such}", "{http_resp_header_a}"]}}}
  - {paths: /d, cache: {ttl: 1h, default_ttl: 1m}}
