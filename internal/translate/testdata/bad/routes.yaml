name: paths
domains: a.test
origins: http://a
routes:
  - paths: [api, /api*, /*/x, "/*.js", "/a?b=1", /100%, /ok, /OK]
  - paths: /x/../%6Fk
  - {paths: [], domains: [], protocols: []}
  - {paths: /b, domains: b.test, protocols: h2}
  - {paths: /c, origin_path: "/v2\nX: y"}
  - {paths: /d, origin_path: /v2/*}
  - {paths: /e, protocols: https, https_redirect: true}
  - {paths: /f, name: "a\nb"}
---
name: groups
origin_groups: {web: {origins: http://a}, api: {origins: http://b}}
routes:
  - {paths: /a}
  - {paths: /b, origin_group: wen}
  - {paths: /c, origin_group: static}
---
name: responses
routes:
  - {paths: /a, respond: {status: 204, body: x}}
  - {paths: /b, respond: {}, origin_path: /x}
  - {paths: /c}
  - respond:
      headers:
        Content-Length: 3
        "X Y": 1
        X-A: 1
        x-a: 2
        X-Split: "a\r\nSet-Cookie: b"
---
template: app
origins: http://a
routes: {domains: a.test}
---
name: inherits
from: app
domains: b.test
