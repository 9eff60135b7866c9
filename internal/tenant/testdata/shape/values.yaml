origins: {url: "http://a", weight: 0}
---
origins: {url: "http://a", priority: 6}
---
origins: {url: "http://a", weight: 1.5}
---
origins: {url: "http://a", enabled: maybe}
---
origin_groups: {web: {origins: "http://a", timeout: 30}}
---
origin_groups: {web: {origins: "http://a", retries: 11}}
---
origin_groups: {web: {origins: "http://a", probe: /healthz}}
---
origin_groups: [web]
---
routes: {max_body: 10m}
---
routes: {max_body: "1,5MB"}
---
routes: {max_body: -1}
---
routes: {max_body: 1.024}
---
routes: {respond: {status: 101}}
---
routes: {respond: {body: {ok: true}}}
---
domains:
  - a.test
  -
---
- name: a
- name: b
---
just some text
