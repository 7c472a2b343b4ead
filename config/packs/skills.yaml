pack:
  description: The Skills extension, with directory reads, from a folder of skills.
  params:
    dir: {type: string, format: path, description: "The folder. Each folder in it, at any depth, that has a SKILL.md is a skill."}

extensions:
  io.modelcontextprotocol/skills: {directoryRead: true}

data:
  # A skill's folder, such as "billing/refunds", to its front matter.
  front: |-
    ${{ fromPairs(map(files(with.dir, "**/SKILL.md"),
      let folder = trimSuffix(.path, "/SKILL.md");
      let name = last(split(folder, "/"));
      let text = type(.content) == "string" ? replace(trimPrefix(.content, "\uFEFF"), "\r\n", "\n") : fail(.path + " is not UTF-8 text");
      let front = text matches "^---[ \\t]*\\n(?s:.*)\\n---[ \\t]*(\\n|$)" ? fromYAML(split(text, "\n---")[0], .path) : nil;
      if .path == "SKILL.md" {
        fail("dir is itself a skill; name the folder that holds it")
      } else if type(front) != "map" {
        fail(.path + " must start with front matter: a name and a description between two --- lines")
      } else if front.name != name {
        fail(.path + " must have \"name: " + name + "\" in its front matter, as its folder is called")
      } else if len(name) > 64 || !(name matches "^[a-z0-9]+(-[a-z0-9]+)*$") {
        fail(.path + ": a skill's name has up to 64 lower-case letters and digits, with single hyphens between them")
      } else if type(front.description) != "string" || trim(front.description) == "" {
        fail(.path + " must have a description in its front matter")
      } else {
        [folder, front]
      }
    )) }}

  # The path of each file of a skill, to the file. Its folders are those that it lies in, outermost first.
  files: |-
    ${{ fromPairs(filter(map(files(with.dir, "**"),
      let parts = split(.path, "/");
      let front = last(parts) == "SKILL.md" ? data.front[trimSuffix(.path, "/SKILL.md")] : nil;
      let resource = {uri: "skill://" + urlPath(.path), mimeType: .mime_type, size: .size};
      [.path, {
        content: .content,
        folders: map(1..len(parts) - 1, join(parts[:#], "/")),
        resource: merge(resource, front == nil ? {name: last(parts)} : {name: front.name, description: front.description}),
        manifest: {uri: resource.uri, digest: "sha256:" + .sha256, size: .size},
      }]
    ), any(#[1].folders, # in data.front))) }}

  # The URI of each SKILL.md, to the skill's entry. A skill's files include those of the skills inside it.
  skills: |-
    ${{
      let owned = flatten(map(values(data.files), let file = #; map(filter(file.folders, # in data.front), ({skill: #, file: file.manifest}))));
      fromPairs(map(toPairs(groupBy(owned, .skill)),
        let uri = "skill://" + urlPath(#[0]) + "/SKILL.md";
        [uri, {uri: uri, frontmatter: data.front[#[0]], resources: map(#[1], .file)}]
      ))
    }}

  # The URI of each folder, to what is directly in it.
  folders: |-
    ${{
      let children = flatten(map(values(data.files), let file = #; map(file.folders,
        let next = file.folders[#index + 1];
        {parent: #, resource: next == nil ? file.resource : {uri: "skill://" + urlPath(next), name: last(split(next, "/")), mimeType: "inode/directory"}}
      )));
      fromPairs(map(toPairs(groupBy(children, .parent)), ["skill://" + urlPath(#[0]), uniq(map(#[1], .resource))]))
    }}

methods:
  skills/list:
    extension: io.modelcontextprotocol/skills
    description: List the skills, each with its front matter and its files
    respond: {skills: "${{ values(data.skills) }}", ttlMs: 0, cacheScope: private}

  skills/get:
    extension: io.modelcontextprotocol/skills
    description: Get one skill, by the URI of its SKILL.md
    params: {type: object, properties: {uri: {type: string}}, required: [uri]}
    steps:
      - if: params.uri not in data.skills
        fail: {code: -32602, message: "No skill is served at ${{ params.uri[:200] }}"}
    respond: {skill: "${{ data.skills[params.uri] }}", ttlMs: 0, cacheScope: private}

  resources/directory/read:
    extension: io.modelcontextprotocol/skills
    description: List what is directly in a folder of a skill
    params: {type: object, properties: {uri: {type: string}}, required: [uri]}
    steps:
      - if: params.uri not in data.folders
        fail: {code: -32602, message: "${{ params.uri[:200] }} is not a directory resource"}
    respond: {resources: "${{ data.folders[params.uri] }}", ttlMs: 0, cacheScope: private}

resources:
  skill://{+path}:
    extension: io.modelcontextprotocol/skills
    name: skills
    description: A file of a skill
    list: ${{ map(values(data.files), .resource) }}
    steps:
      - if: params.path not in data.files
        fail: {code: -32002, message: "Resource not found: ${{ request.name }}", data: {uri: "${{ request.name }}"}}
    respond: ${{ data.files[params.path].content }}

tests:
  - name: each skill lists its own SKILL.md
    call: skills/list
    expect:
      that: |
        all(result.skills, let uri = .uri; any(.resources, .uri == uri))
  - name: an unknown skill is invalid params
    call: skills/get
    params: {uri: skill://.none/SKILL.md}
    expect:
      error: {code: -32602}
  - name: an unknown folder is invalid params
    call: resources/directory/read
    params: {uri: skill://.none}
    expect:
      error: {code: -32602}
  - name: an unknown file is not found
    resource: skill://.none/SKILL.md
    expect:
      error: {code: -32002}
