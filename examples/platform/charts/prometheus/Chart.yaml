apiVersion: v2
name: prometheus
version: 1.0.0
