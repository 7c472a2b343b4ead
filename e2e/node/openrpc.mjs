// Prints OpenRPC's meta-schema, and the schema of schemas that it refers to.
import jsonSchema from "@json-schema-tools/meta-schema";
import openrpc from "@open-rpc/meta-schema";

console.log(JSON.stringify([openrpc.openrpcDocument, jsonSchema.jsonSchema]));
