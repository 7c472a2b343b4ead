tools:
  count_rows: {task: {ttl: 2h}, result: integer, respond: 1}
  reindex: {task: {required: true}, result: {rows: integer}, respond: {rows: 1}}
