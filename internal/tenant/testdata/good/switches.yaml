name: switches
signing_keys:
  - {id: new, secret_file: switches.secret}
  - {id: 1, secret: 12345678901234567890}
routes:
  - {cache: true, compress: true, signed_urls: {}}
  - {cache: false, compress: {enabled: false}, signed_urls: {keys: new, in: query}}
rule_sets:
  site:
    when:
      - {field: header, name: X-Beta, equals: ["", 1, true], not: true}
      - {field: query, length_less_than: 0}
      - {field: cookie, name: id, exists: false}
