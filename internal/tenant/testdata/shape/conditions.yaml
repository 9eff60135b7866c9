name: conditions
routes: {cache: 1h}
rule_sets:
  site:
    when:
      - {field: path, BeginsWith: /a}
      - {field: path, starts_with: /a, negateCondition: true}
      - {field: header, selector: A, LessThan: 3}
      - {field: path, regexp: a, transforms: trim}
signing_keys:
  - {id: k1, secret: hunter2,hunter3}
  - {id: k2, secret: hunter2, secret_file: ../good/switches.secret}
  - {id: k3, secret_file: hunter2}
  - {id: k4, file: k4.txt}
