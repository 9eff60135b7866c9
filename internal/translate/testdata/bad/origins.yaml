name: urls
origins:
  - localhost:9000
  - tunnel://office:3000
  - ws://a
  - http://a/app
  - http://a?token=secret
  - http://user:secret@a
  - http://a:70000
  - http://::1:80
  - http://0.0.0.0:80
  - http://[fe80::1]
  - http://[::ffff:169.254.0.1]
  - http://224.0.0.1
  - http://*.a.test
  - {url: http://a, host_header: "a\r\nX: y"}
  - {url: http://a, sni: a}
  - {url: https://a, sni: "a b"}
  - {weight: 1}
---
name: groups
origins: http://a
origin_groups:
  default: {origins: http://a}
  empty: {timeout: 1s}
  "a b": {origins: http://a}
  idle: {origins: {url: http://a, enabled: false}}
  probed:
    origins: http://a
    probe: {path: "/\r\nX: y", method: POST, required: 5}
---
name: no-routes
origin_groups: {a: {origins: http://a}, b: {origins: http://b}}
---
name: tunnels
origins:
  - tunnel://
  - tunnel://office/app
  - tunnel://secret@office
  - tunnel://my office
  - {url: tunnel://office, sni: a}
  - {url: tunnel://office, zone: zzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzzz}
egress: {deny: ["tunnel://a:80"]}
---
name: listed-tunnels
origins: [tunnel://office, tunnel://lab, tunnel://home]
egress: {allow: [tunnel://Office, tunnel://lab, home, "*:443"]}
limits: {egress_deny: [tunnel://lab]}
---
name: no-tunnels
origins: [tunnel://office, http://office]
limits: {egress_deny: ["tunnel://*"]}
