name: rules
domains: [rules.test]
origin_groups:
  web: {origins: [http://127.0.0.1:9000]}
routes:
  - rule_sets: [sight, site, site]
rule_sets:
  "no good": [{stop: true}]
  site:
    - name: idle
    - then: [{}]
    - then: {redirect: {status: 200, path: /a}}
    - then: {redirect: {status: 301}}
    - then: {redirect: example.com/a}
    - then: {redirect: {url: "https://a.test/", host: b.test}}
    - then: {redirect: {protocol: ftp}}
    - then: {redirect: {host: "https://a.test"}}
    - then: {redirect: {path: new}}
    - then: {redirect: {path: "/{url_pth}"}}
    - then: {redirect: {path: "/{http_resp_header_location}"}}
    - then: [{redirect: /a}, {rewrite: /b}]
    - then: {rewrite: {}}
    - then: {rewrite: {source: /old/}}
    - then: {rewrite: {path: /a, destination: /b}}
    - then: {rewrite: {source: "/old/*", destination: /new/}}
    - then: {rewrite: /a/../b}
    - then: {request_header: {set: Content-Length, value: "1"}}
    - then: {request_header: {set: Transfer_Encoding, value: chunked}}
    - then: {request_header: {delete: Host}}
    - then: {response_header: {set: Host, value: a.test}}
    - then: {response_header: {set: "X Y", value: a}}
    - then: {response_header: {set: X-A}}
    - then: {response_header: {set: X-A, delete: X-B, value: a}}
    - then: {response_header: {delete: X-A, value: a}}
    - then: {response_header: {set: X-A, value: "a\r\nB: c"}}
    - then: {origin_group: wbe}
    - then: {origin_group: {name: web, protocol: https}}
    - then: {respond: {status: 204, body: a}}
---
name: pages
domains: [pages.test]
origins: [http://127.0.0.1:9000]
error_pages:
  - {status: [502, 5xx], body: a}
  - {status: [200, 3xx, 502], body: a}
  - {status: 404}
  - {status: [], body: a}
  - {status: 403, body: a, content_type: html}
