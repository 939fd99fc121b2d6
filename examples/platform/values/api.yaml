image: {repository: postgrest/postgrest, tag: v12.2.3}
port: 3000
env:
  PGRST_DB_URI: postgres://
  PGRST_LOG_LEVEL: warn
