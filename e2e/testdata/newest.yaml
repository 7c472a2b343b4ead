# A layer over conformance.yaml, with what the older revisions lack.
x-described: &described
  title: Described
  icons: [{src: "https://example.com/icon.png"}]
  meta: {com.example/tag: 1}
tools:
  described:
    <<: *described
    annotations: {readOnlyHint: true}
    params: {type: object, properties: {anything: true}}
    result: {n: integer}
    steps:
      - notify: {method: notifications/progress, params: {progress: 1, message: nearly}}
      - notify: {method: acme/note, params: {n: 1}}
    respond: {n: 1}
  link:
    respond_raw:
      content: [{type: resource_link, uri: "test://static-text", name: text, title: Text}]
  list:
    respond_raw: {structuredContent: [1, 2]}
  visit:
    steps:
      - ask:
          page: {method: elicitation/create, optional: true, params: {mode: url, message: Sign in, url: "https://example.com/"}}
          model:
            method: sampling/createMessage
            params:
              maxTokens: 5
              messages:
                - role: user
                  content: [{type: text, text: Listen}, {type: audio, mimeType: audio/wav, data: "${{ data.wav }}"}]
    respond: done
  announce:
    steps:
      - notify: {method: notifications/tools/list_changed}
      - notify: {method: notifications/prompts/list_changed}
      - notify: {method: notifications/resources/list_changed}
      - notify: {method: notifications/resources/updated, params: {uri: "test://static-text"}}
    respond: done
prompts:
  sound: {<<: *described, respond: "${{ bytes(fromBase64(data.wav)) }}"}
resources:
  test://described: {<<: *described, annotations: {priority: 1, lastModified: "2026-01-01T00:00:00Z"}, respond: hi}
  test://described/{id}: {<<: *described, respond: hi}
methods:
  acme/status: {respond: {ok: true}}
