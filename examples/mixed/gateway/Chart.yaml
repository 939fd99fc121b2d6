apiVersion: v2
name: gateway
description: A proxy that lets only reads through.
version: 1.0.0
