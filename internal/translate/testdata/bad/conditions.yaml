name: conditions
domains: a.test
origins: http://10.0.0.1
routes: {rule_sets: s}
rule_sets:
  s:
    stop: true
    when:
      - {field: UrlPath, equals: /a}
      - {field: RemoteAddress, in_cidr: 10.0.0.0/8}
      - {field: heder, name: A, exists: true}
      - {field: weather, equals: fair}
      - {equals: a}
      - {field: path}
      - {field: path, equals: /a, contains: b}
      - {field: path, equals: []}
      - {field: path, name: a, equals: /a}
      - {field: header, equals: a}
      - {field: header, name: "A:", equals: a}
      - {field: header, name: Connection, contains: upgrade}
      - {field: cookie, name: a=b, exists: true}
      - {field: path, equals: /a, transform: [trim, UrlDecode, lower]}
      - {field: path, regex: ["^/a", "(a"]}
      - {field: path, regex: "^/(?!api)"}
      - {field: path, regex: '(a)\1'}
      - {field: path, regex: "*.php"}
      - {field: path, regex: "(abcdef){1000}"}
      - {field: path, contains: ";jsessionid"}
      - {field: url, begins_with: /a}
      - {field: path, in_cidr: 10.0.0.0/8}
      - {field: client_ip, in_cidr: [10.0.0.0/8, 10.0.0.0/33]}
      - {field: scheme, contains: s}
      - {field: device, equals: mobil}
      - {field: tls_version, equals: 1.4}
      - {field: country, equals: [UK, Germany]}
      - {field: host, equals: "*.a.test"}
      - {field: server_port, equals: https}
---
name: signing
domains: a.test
origins: http://10.0.0.1
signing_keys:
  - {id: k1, secret: hunter2}
  - {id: k1}
  - {id: "a b", secret: 0123456789abcdef}
routes:
  signed_urls: {keys: k2, expires_param: "a&b", signature_param: keyid, in: [query, body]}
---
name: keyless
domains: a.test
origins: http://10.0.0.1
routes: {signed_urls: true}
---
template: keys-may-come
routes: {signed_urls: {keys: later}}
