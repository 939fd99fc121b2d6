auth:
    user: shop_staging
    password: ENC[AES256_GCM,data:E88QUcZOWHqWBbZDjj/H1YEgaCJ3Z1eehnMN,iv:R5HuyuMvao3DTcNLaOsGZ0LXDDU7e8nrE72/G798qyU=,tag:WGWl969dg65JJmLXC+kejA==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBwNzdJY1FMWFhUK2ptMU04
            RHFISGFmd3o5YXE1djAzZk5QazdHKzhlK1M0Cm0rTkpMOVZzRjhDbE12OG5KdTgy
            TDVlWkE4RU9FWGhhNzhqZURiTU9qV2cKLS0tIFkyenJralNhNlV4V1luN3c4VWEy
            SkpRWEFIS3BXQlJRb0N3UUZ5N2JDQ28KvL0EmMTjuf2aApsVMag3KfgbchXM7kYB
            vWFm32+C/ivlvQMhBVn+wJU5Pj+bxD00ywkt3UaLls5fvPaUQq7BUA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj
    encrypted_regex: ^password$
    lastmodified: "2026-12-31T00:48:36Z"
    mac: ENC[AES256_GCM,data:zySZubAwDjpP/PlxpXMT147GHoxZ1VbXemvsV7McOAGnZH2zP3MxMOW6oe1Z8QxVu5wcMwJodDrEMOO5zvgXHd1b9w5kQxsnI5D/Kg7UZb1RyEED5inWPynR/n4Q4X+drGhJodJ+rpGaxcGESGTNbXa/9+9qWgjXWQScyMdD/4k=,iv:eD7GO7zATTtqyLVCAJbKwevia5xrh2xtCmomU7YtTa0=,tag:JpEZUBsAdFDoW1EYYlGAEQ==,type:str]
    version: 3.13.1
