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
