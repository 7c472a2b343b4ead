# A job service that calls back, a nightly clean-up, and a tool that takes its job back when the caller cancels.
#
#   mcpproxy test -c examples/configs/triggers.yaml
#   mcpproxy call -c examples/configs/triggers.yaml --trigger job_done '{"id": "17", "status": "done"}'
server: {name: jobs}

upstreams:
  jobs:
    type: http
    url: ${{ env.JOBS_URL ?? "http://127.0.0.1:9000" }}

notifications:
  acme/jobDone:
    description: A job has ended.
    params: {id: string, status: string}

triggers:
  job_done:
    description: The job service reports that a job has ended.
    webhook:
      # The fallback lets the example run as it is. In a real config, write ${{ secrets.hook }}.
      hmac_sha256: ${{ env.HOOK_SECRET ?? "example-signing-secret" }}
      header: X-Signature
    params: {id: string, status: string}
    dedupe: params.id
    steps:
      - notify: {method: acme/jobDone, params: "${{ params }}", to: all}
    respond: {received: "${{ params.id }}"}

  purge:
    description: Delete the jobs that have ended.
    cron: "0 3 * * *"
    timezone: Europe/Paris
    http: {upstream: jobs, method: DELETE, path: /jobs, query: {status: done}}
    result: {deleted: integer}

tools:
  run_report:
    description: Start a report, and wait for it.
    params: {report: string}
    result: {status: string}
    timeout: 2m
    steps:
      - {http: {upstream: jobs, path: /jobs, json: "${{ params }}"}, as: job}
      - repeat:
          every: 2s
          until: response.body.status == "done"
          steps:
            - http: {upstream: jobs, path: "/jobs/${{ job.body.id }}"}
    on_cancel:
      - if: job != nil
        http: {upstream: jobs, method: DELETE, path: "/jobs/${{ job.body.id }}"}

tests:
  - name: listeners hear once of a job that is reported twice
    calls:
      - trigger: job_done
        params: {id: "17", status: done}
        expect:
          notifications: [{method: acme/jobDone, params: {id: "17"}, to: all}]
      - trigger: job_done
        params: {id: "17", status: done}
        expect: {result: {received: "17"}, notifications: []}
      - advance: 25h
        trigger: job_done
        params: {id: "17", status: done}
        expect:
          notifications: [{method: acme/jobDone}]

  - name: the purge deletes the jobs that have ended
    trigger: purge
    upstreams:
      jobs: [{json: {deleted: 3}}]
    expect:
      result: {deleted: 3}
      requests: [{method: DELETE, path: /jobs}]

  - name: a cancelled report takes its job back
    call: run_report
    params: {report: sales}
    cancel_after: 1s
    upstreams:
      jobs: [{json: {id: "17"}}, {json: {status: running}}, {status: 204}]
    expect:
      error: {code: 499}
      requests: [{method: POST}, {method: GET}, {method: DELETE, path: /jobs/17}]
