# A service that works in the background: start a job, poll it, and report its progress. JOBS_URL says where it is.
upstreams:
  jobs:
    type: http
    url: ${{ env.JOBS_URL ?? "http://127.0.0.1:8084" }}

tools:
  export_report:
    description: Export a report, and give the address of the finished file
    params: {report: string}
    timeout: 5m
    steps:
      - as: started
        http: {upstream: jobs, path: /jobs, json: {report: "${{ params.report }}"}}
      - let: {percent: -1}
      - repeat:
          steps:
            - http: {upstream: jobs, url: "${{ started.headers.location }}"}
            - if: response.body.percent > percent # progress must grow from one notification to the next
              notify:
                method: notifications/progress
                params: {progress: "${{ response.body.percent }}", total: 100}
            - let: {percent: "${{ max(percent, response.body.percent) }}"}
          until: response.body.state != "running"
          every: 250ms
          max: 1000
      - if: response.body.state == "failed"
        fail: "The export failed: ${{ response.body.reason }}"
    respond:
      file: ${{ response.body.file }}

tests:
  - name: the job is polled until it is done, and each advance is reported once
    call: export_report
    params: {report: sales}
    upstreams:
      jobs:
        - &accepted
          status: 202
          headers: {Location: jobs/7}
        - json: {state: running, percent: 40}
        - json: {state: running, percent: 40}
        - json: {state: done, percent: 100, file: sales.csv}
    expect:
      result: {file: sales.csv}
      notifications: [{params: {progress: 40}}, {params: {progress: 100}}]
      requests: [{method: POST, json: {report: sales}}, {path: /jobs/7}, {path: /jobs/7}, {path: /jobs/7}]
  - name: a failed job gives its reason
    call: export_report
    params: {report: sales}
    upstreams:
      jobs:
        - *accepted
        - json: {state: failed, percent: 0, reason: the disk is full}
    expect:
      error: {message: "The export failed: the disk is full"}
