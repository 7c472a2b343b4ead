# Two jobs that outlast a client's timeout: one whose service calls back, and one that has to be polled.
#
#   mcpproxy test -c examples/configs/tasks.yaml
#   mcpproxy call -c examples/configs/tasks.yaml --mock export_report '{"report": "sales"}'
server: {name: tasks}

upstreams:
  jobs:
    type: http
    url: ${{ env.JOBS_URL ?? "http://127.0.0.1:9000" }}

triggers:
  job_done:
    description: The job service reports that an export has ended.
    webhook:
      # The fallback lets the example run as it is. In a real config, write ${{ secrets.hook }}.
      hmac_sha256: ${{ env.HOOK_SECRET ?? "example-signing-secret" }}
      header: X-Signature
    params: {id: string, file: string}
    steps:
      - state: {set: "job/${{ params.id }}", value: "${{ params.file }}", shared: true, ttl: 1h}

tools:
  export_report:
    description: Export a report, and give the address of the finished file.
    task: true
    params: {report: string}
    result: {file: string}
    steps:
      - {http: {upstream: jobs, path: /jobs, json: "${{ params }}"}, as: job}
      - {state: {wait: "job/${{ job.body.id }}", shared: true}, as: file}
    respond: {file: "${{ file }}"}
    on_cancel:
      - if: job != nil
        http: {upstream: jobs, method: DELETE, path: "/jobs/${{ job.body.id }}"}
    mock:
      steps:
        - notify: {method: notifications/progress, params: {progress: 0, message: Exporting}}
        - sleep: 3s
      respond: {file: "${{ params.report }}.csv"}

  reindex:
    description: Rebuild the search index, and give the number of its documents.
    task: {poll: 10s}
    timeout: 2h
    result: {documents: integer}
    steps:
      - {http: {upstream: jobs, method: POST, path: /index/builds}, as: build}
      - let: {percent: -1}
      - repeat:
          steps:
            - http: {upstream: jobs, path: "/index/builds/${{ build.body.id }}"}
            - if: response.body.percent > percent # progress must grow from one notification to the next
              notify:
                method: notifications/progress
                params: {progress: "${{ response.body.percent }}", total: 100}
            - let: {percent: "${{ max(percent, response.body.percent) }}"}
          until: response.body.percent == 100
          every: 30s
          max: 200
    respond: {documents: "${{ response.body.documents }}"}

tests:
  - name: the webhook completes the export
    call: export_report
    params: {report: sales}
    upstreams:
      jobs: [&accepted {status: 202, json: {id: "17"}}]
    during:
      - {advance: 70s, trigger: job_done, params: {id: "17", file: sales.csv}}
    expect:
      result: {file: sales.csv}
      requests: [{method: POST, json: {report: sales}}]
      that: elapsed_ms == 70000

  - name: a cancel takes the job back
    call: export_report
    params: {report: sales}
    cancel_after: 5m
    upstreams:
      jobs: [*accepted, {status: 204}]
    expect:
      error: {code: 499}
      requests: [{method: POST}, {method: DELETE, path: /jobs/17}]

  - name: a client without the tasks extension hears that the export is still running
    call: export_report
    params: {report: sales}
    client: {capabilities: {}}
    upstreams:
      jobs: [*accepted]
    expect:
      result: {status: working}
      that: elapsed_ms == 45000

  - name: the mock needs no service
    mock: true
    call: export_report
    params: {report: sales}
    expect: {result: {file: sales.csv}}

  - name: the build is polled until it is done
    call: reindex
    upstreams:
      jobs:
        - *accepted
        - json: {percent: 40}
        - json: {percent: 40}
        - json: {percent: 100, documents: 1200}
    expect:
      result: {documents: 1200}
      notifications: [{params: {progress: 40}}, {params: {progress: 100}}]
      that: elapsed_ms == 60000
