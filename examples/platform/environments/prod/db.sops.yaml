auth:
    user: shop_prod
    password: ENC[AES256_GCM,data:4gq93TJae5/qbb1dY/etJJvVSEk9b0p1,iv:3B2aK2D3AE0pFz1STADiEUQOjmEUQfMhqGFYkQfySaQ=,tag:RHXSdyzLakXOnD7WujYolw==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBwZ1c1TktLS1BGVmNzNG5F
            SUtzY1VUR3Y3NFFpbDh6QTJjdFdSYWxOYkRrCjhhbElSTWQrb1lybFM1aTVEQWJX
            Z1FDcWVjWklydEZRMjVhaGhLUVBSRk0KLS0tIEloNEtaVWZ1NmYyYS9IcGh4Zms2
            Mm5qeC9rR0hIMDVhdWFnVHN0R3dycncKB62ltBLj6uQi8vd0UpEvVZWFX03Vn6k8
            t8OQmYndGsIqfwCps4/cPOsMLhvMV1Yuhk4F/ADhsd8glQ91fmIpIQ==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1zvkyg2lqzraa2lnjvqej32nkuu0ues2s82hzrye869xeexvn73equnujwj
    encrypted_regex: ^password$
    lastmodified: "2026-12-31T00:48:36Z"
    mac: ENC[AES256_GCM,data:mjnNglhuYi02553Opf0Tjj3cbWuA3nf9KmDPTO2aIA8pLwFsT9TRO3mO3k1Vo0AV9hypSzUEfJed7VfEm9glX3P2RtSb3V8GnOHiP06zHO4uCjpLmpK0Pgn3Q6dIuPHqnwnYXN/ZOtq9oj5bIVJgvOqLXRFPP00URtF5EYZjIGI=,iv:zzFWK2hPXbIz4BkZdRIOS2n4DmXQBZ2u8D7UA29heYA=,tag:ma+QVklVXMSJZRZnAHKVhA==,type:str]
    version: 3.13.1
