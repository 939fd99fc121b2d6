creation_rules:
  - path_regex: \.sops\.yaml$
    encrypted_regex: ^password$
    age: age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj
