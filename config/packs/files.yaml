pack:
  description: A folder as resources, with a notice to subscribers when a file changes.
  params:
    dir: {type: string, format: path, description: The folder. Hidden files are left out.}
    uri: {type: string, pattern: "^[A-Za-z][A-Za-z0-9+.-]*:[^{}]*$", default: "file:///", description: What each file's URI starts with.}
    glob: {type: string, default: "**", description: "Which files to serve. ** crosses folders."}

data:
  base: '${{ with.uri matches "[/:]$" ? with.uri : with.uri + "/" }}'
  files: '${{ fromPairs(map(files(with.dir, with.glob), [.path, #])) }}'

resources:
  "${{ data.base }}{+path}":
    name: ${{ data.base }}
    description: A file, by its path
    list: |-
      ${{ map(values(data.files), ({uri: data.base + urlPath(.path), name: .path, mimeType: .mime_type, size: .size})) }}
    steps:
      - if: params.path not in data.files
        fail: {code: -32002, message: "Resource not found: ${{ request.name }}", data: {uri: "${{ request.name }}"}}
    respond: ${{ data.files[params.path].content }}

tests:
  - name: a hidden file is not found
    resource: ${{ data.base }}.hidden
    expect:
      error: {code: -32002}
  - name: nothing above the folder is served
    resource: ${{ data.base }}../outside
    expect:
      error: {code: -32002}
