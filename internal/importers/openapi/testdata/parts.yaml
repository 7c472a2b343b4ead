id: {name: id, in: path, schema: {type: string}}
Folder:
  properties: {parent: {$ref: "#/Folder"}}
