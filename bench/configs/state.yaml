# Tools that use the store.
server: {name: bench}

tools:
  keep:
    description: Store records, and read them back
    params: &records {records: {type: array}}
    steps:
      - state: {set: records, value: "${{ params }}"}
      - {state: {get: records}, as: kept}
    respond: ${{ kept }}

  echo_task:
    description: Give back records, from a task
    params: *records
    task: {ttl: 2s}
    respond: ${{ params }}
