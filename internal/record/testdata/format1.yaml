# Written by mcpproxy serve --record. To replay it: mcpproxy serve -c FILE
recording: 1

server:
  name: jobs
  version: "1.10"
  instructions: Write ${{ "${" }}NAME} or ${{ "${" }}{ name }}

extensions:
  oddly-named: {}

methods:
  status:
    replay:
      - params: {id: "01234"}
        notify:
          - method: notifications/progress
            params: {progress: 1}
          - method: notifications/message
            params: {level: debug, data: "no"}
        result: {state: running}
        times: 2
      - params: {id: "01234"}
        result: {state: "${{ done }}", n: 12345678901234567890123}
      - params: {id: gone, token: "Bearer ***"}
        masked: true
        error: {code: -32001, message: no such job, data: [1.10]}

tools:
  never called:
    listed:
      inputSchema: {type: object, minimun: 1, $ref: "#/nowhere"}
      vendorField: true
    replay: []

resources:
  jobs://{id}:
    listed: {uriTemplate: "jobs://{id}", name: job}
    replay:
      - params: {uri: "jobs://7"}
        result:
          contents:
            - {uri: "jobs://7", blob: /wAB}
  hidden:
    listed: false
    replay:
      - result:
          contents: []
