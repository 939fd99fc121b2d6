image: prom/prometheus:v3.5.0
rules: []
