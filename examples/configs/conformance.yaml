# Every server feature of MCP, with no upstream. The names are those that the official conformance suite calls:
#
#   mcpproxy serve -c examples/configs/conformance.yaml
#   conformance server --url http://127.0.0.1:8080/mcp --requirements 2026-07-28    # and 2025-11-25
server:
  name: conformance
  version: 1.0.0

data:
  # One teal pixel, and four samples of a tone.
  png: iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGMQmtUDAAH6ATmqOVHLAAAAAElFTkSuQmCC
  wav: UklGRigAAABXQVZFZm10IBAAAAABAAEAQB8AAEAfAAABAAgAZGF0YQQAAACAyIA4

x-parts:
  image: &image {type: image, mimeType: image/png, data: "${{ data.png }}"}
  name: &name
    method: elicitation/create
    params:
      message: Who is calling?
      requestedSchema: {type: object, properties: {name: {type: string}}, required: [name]}
  confirm: &confirm
    method: elicitation/create
    params:
      message: Go ahead?
      requestedSchema: {type: object, properties: {ok: {type: boolean}}, required: [ok]}
  sample: &sample
    method: sampling/createMessage
    params:
      messages: [{role: user, content: {type: text, text: Say a few words.}}]
      maxTokens: 100
  logs: &logs
    description: Logs three lines as it works
    steps:
      - each:
          in: [starting, halfway, finished]
          steps:
            - notify: {method: notifications/message, params: {level: info, data: "${{ item }}"}}
            - sleep: 50ms
    respond: Logged three lines.
  greets: &greets
    description: Asks for a name and greets it
    steps:
      - ask: {user_name: *name}
    respond: Hello, ${{ user_name.content.name }}!
  confirms: &confirms
    description: Asks for a confirmation, and resumes from sealed state
    steps:
      - let: {kept: state-ok}
      - ask: {confirm: *confirm}
    respond: "${{ kept }}: ${{ confirm.content.ok }}"

tools:
  # Content
  test_simple_text:
    description: Gives text
    respond: Plain text, straight from the config.
  test_image_content:
    description: Gives an image
    respond: ${{ bytes(fromBase64(data.png)) }}
  test_audio_content:
    description: Gives a sound
    respond: ${{ bytes(fromBase64(data.wav)) }}
  test_embedded_resource:
    description: Gives a resource inside its result
    respond_raw:
      content:
        - {type: resource, resource: {uri: "test://embedded-resource", mimeType: text/plain, text: Carried along.}}
  test_multiple_content_types:
    description: Gives text, an image and a resource
    respond_raw:
      content:
        - {type: text, text: Two more kinds follow.}
        - *image
        - {type: resource, resource: {uri: "test://mixed-content-resource", mimeType: application/json, text: '{"kinds":3}'}}
  test_error_handling:
    description: Always fails
    fail: This tool never works.

  # Schemas and headers
  json_schema_2020_12_tool:
    description: Takes a contact, described with keywords of JSON Schema 2020-12
    params:
      $schema: https://json-schema.org/draft/2020-12/schema
      type: object
      $defs:
        address:
          $anchor: addressDef
          type: object
          properties: {street: {type: string}, city: {type: string}}
      properties:
        name: {type: string}
        address: {$ref: "#/$defs/address"}
        contactMethod: {type: string, enum: [phone, email]}
        phone: {type: string}
        email: {type: string}
      allOf:
        - anyOf: [{required: [phone]}, {required: [email]}]
      if: {properties: {contactMethod: {const: phone}}, required: [contactMethod]}
      then: {required: [phone]}
      else: {required: [email]}
      additionalProperties: false
    respond: The contact is sound.
  test_custom_header:
    description: Takes an argument that modern clients repeat in the header Mcp-Param-Region
    params:
      region: {type: string, x-mcp-header: Region}
    respond: Routed to ${{ params.region }}.

  # Notifications
  test_tool_with_logging: *logs
  test_logging_tool: *logs
  test_tool_with_progress:
    description: Reports its progress
    steps:
      - each:
          in: [0, 50, 100]
          steps:
            - notify: {method: notifications/progress, params: {progress: "${{ item }}", total: 100}}
            - sleep: 50ms
    respond: All done.
  test_trigger_tool_change:
    description: Tells listeners to list the tools again
    steps:
      - notify: {method: notifications/tools/list_changed}
    respond: Announced.
  test_trigger_prompt_change:
    description: Tells listeners to list the prompts again
    steps:
      - notify: {method: notifications/prompts/list_changed}
    respond: Announced.

  # Questions
  test_missing_capability:
    description: Serves only clients that can sample
    requires: [sampling]
    respond: This client can sample.
  test_sampling:
    description: Puts a prompt to the client's model
    params: {prompt: string}
    steps:
      - ask:
          model:
            method: sampling/createMessage
            params:
              messages: [{role: user, content: {type: text, text: "${{ params.prompt }}"}}]
              maxTokens: 100
    respond: The model said ${{ model.content }}
  test_elicitation:
    description: Shows a message and asks for an account
    params: {message: string}
    steps:
      - ask:
          account:
            method: elicitation/create
            params:
              message: ${{ params.message }}
              requestedSchema:
                type: object
                properties: {username: {type: string}, email: {type: string}}
                required: [username, email]
    respond: The user said ${{ account }}
  test_elicitation_sep1034_defaults:
    description: Shows a form whose fields all have defaults
    steps:
      - ask:
          profile:
            method: elicitation/create
            params:
              message: Change what is wrong.
              requestedSchema:
                type: object
                properties:
                  name: {type: string, default: John Doe}
                  age: {type: integer, default: 30}
                  score: {type: number, default: 95.5}
                  status: {type: string, enum: [active, inactive, pending], default: active}
                  verified: {type: boolean, default: true}
    respond: The user said ${{ profile }}
  test_elicitation_sep1330_enums:
    description: Shows a form with each way to offer a choice
    steps:
      - ask:
          choices:
            method: elicitation/create
            params:
              message: Take your pick.
              requestedSchema:
                type: object
                properties:
                  untitledSingle: {type: string, enum: [option1, option2, option3]}
                  titledSingle:
                    type: string
                    oneOf: &titled [{const: value1, title: Small}, {const: value2, title: Medium}, {const: value3, title: Large}]
                  legacyEnum: {type: string, enum: [opt1, opt2, opt3], enumNames: [Small, Medium, Large]}
                  untitledMulti: {type: array, items: {type: string, enum: [option1, option2, option3]}}
                  titledMulti: {type: array, items: {anyOf: *titled}}
    respond: The user said ${{ choices }}
  test_streaming_elicitation: *greets
  test_input_required_result_elicitation: *greets
  test_input_required_result_request_state: *confirms
  test_input_required_result_tampered_state: *confirms
  test_input_required_result_sampling:
    description: Asks the client's model
    steps:
      - ask: {capital_question: *sample}
    respond: The model said ${{ capital_question.content }}
  test_input_required_result_list_roots:
    description: Asks for the client's roots
    steps:
      - ask: {client_roots: {method: roots/list}}
    respond: The roots are ${{ map(client_roots.roots, .uri) }}
  test_input_required_result_multiple_inputs:
    description: Asks three things in one round
    steps:
      - ask: {user_name: *name, greeting: *sample, client_roots: {method: roots/list}}
    respond: ${{ user_name.content.name }} has ${{ len(client_roots.roots) }} roots, and the model said ${{ greeting.content }}
  test_input_required_result_multi_round:
    description: Asks two things, one after the other
    steps:
      - ask: {step1: *name}
      - ask:
          step2:
            method: elicitation/create
            params:
              message: Which color, ${{ step1.content.name }}?
              requestedSchema: {type: object, properties: {color: {type: string}}, required: [color]}
    respond: ${{ step1.content.name }} likes ${{ step2.content.color }}.
  test_input_required_result_capabilities:
    description: Asks only what the client can answer
    steps:
      - ask:
          user: {<<: *name, optional: true}
          model: {<<: *sample, optional: true}
    respond: {user: "${{ user }}", model: "${{ model }}"}

  # The tasks extension.
  greet:
    description: Greets at once, and is never a task.
    params: {name: string}
    respond: Hello, ${{ params.name }}!
  slow_compute:
    description: Sleeps for a number of seconds, as a task.
    task: {poll: 200ms}
    params: {seconds: number, label: {type: string, default: it}}
    steps:
      - sleep: ${{ params.seconds }}s
    respond: Computed ${{ params.label }}.
  failing_job:
    description: A task that ends in a tool's error.
    task: {required: true, poll: 200ms}
    steps:
      - sleep: 1s
    fail: The job failed.
  protocol_error_job:
    description: A task that ends in an error of the protocol.
    task: {poll: 200ms}
    fail: {code: -32603, message: The job broke.}
  confirm_delete:
    description: A task that asks one question.
    task: {poll: 200ms}
    params: {filename: string}
    steps:
      - ask:
          sure:
            method: elicitation/create
            params:
              message: Delete ${{ params.filename }}?
              requestedSchema: {type: object, properties: {confirm: {type: boolean}}}
    respond: Deleted ${{ params.filename }}.
  multi_input:
    description: A task that asks two questions at once.
    task: {poll: 200ms}
    steps:
      - ask:
          who:
            method: elicitation/create
            params: {message: Who is it?, requestedSchema: {type: object, properties: {name: {type: string}}}}
          sure:
            method: elicitation/create
            params: {message: Go on?, requestedSchema: {type: object, properties: {confirm: {type: boolean}}}}
    respond: Both were answered.
  test_tool_with_task:
    description: Asks within the call, and then becomes a task.
    steps:
      - ask:
          user_name:
            method: elicitation/create
            params: {message: Who is it?, requestedSchema: {type: object, properties: {name: {type: string}}, required: [name]}}
      - task: {required: true, poll: 200ms}
    respond: Hello, ${{ user_name.content.name }}!

resources:
  test://static-text:
    name: text
    description: Fixed text
    respond: A line of text.
  test://static-binary:
    name: pixel
    description: A fixed image
    respond: ${{ bytes(fromBase64(data.png)) }}
  test://watched-resource:
    name: watched
    description: Something to subscribe to
    respond: Nothing has changed yet.
  test://template/{id}/data:
    name: record
    description: The record with any id
    complete: {id: ["123", "124"]}
    respond: {id: "${{ params.id }}"}

prompts:
  test_simple_prompt:
    description: Has no arguments
    respond: Tell me something new.
  test_prompt_with_arguments:
    description: Has two arguments
    params: {arg1: string, arg2: string}
    complete: {arg1: [parcel, parrot, test]}
    respond: Compare ${{ params.arg1 }} with ${{ params.arg2 }}.
  test_prompt_with_embedded_resource:
    description: Carries a resource
    params: {resourceUri: string}
    respond_raw:
      messages:
        - role: user
          content: {type: resource, resource: {uri: "${{ params.resourceUri }}", mimeType: text/plain, text: Carried along.}}
        - {role: user, content: {type: text, text: Sum that up.}}
  test_prompt_with_image:
    description: Carries an image
    respond_raw:
      messages:
        - {role: user, content: *image}
        - {role: user, content: {type: text, text: Name that color.}}
  test_input_required_result_prompt:
    description: Asks what it should be about
    steps:
      - ask:
          user_context:
            method: elicitation/create
            params:
              message: What is this about?
              requestedSchema: {type: object, properties: {context: {type: string}}, required: [context]}
    respond: Write about ${{ user_context.content.context }}.

tests:
  - name: progress is reported as the work goes on
    call: test_tool_with_progress
    expect:
      notifications: [{params: {progress: 0}}, {params: {progress: 50}}, {params: {progress: 100}}]
      that: elapsed_ms == 150
  - name: a change to the tools is announced
    call: test_trigger_tool_change
    expect: {notifications: [{method: notifications/tools/list_changed}]}
  - name: a client that can't sample is refused
    call: test_missing_capability
    client: {capabilities: {}}
    expect: {error: {code: -32021}}
  - name: the second question builds on the first
    call: test_input_required_result_multi_round
    answers:
      step1: {action: accept, content: {name: The caller}}
      step2: {action: accept, content: {color: teal}}
    expect: {result: The caller likes teal.}
  - name: a template's variable reaches the route
    resource: test://template/7/data
    expect: {result: {id: "7"}}
  - name: a prompt takes its arguments
    prompt: test_prompt_with_arguments
    params: {arg1: tea, arg2: coffee}
    expect: {result: Compare tea with coffee.}
