package protocol

// The _meta keys that belong to one hop.
const (
	MetaVersion       = "io.modelcontextprotocol/protocolVersion"
	MetaClientInfo    = "io.modelcontextprotocol/clientInfo"
	MetaCapabilities  = "io.modelcontextprotocol/clientCapabilities"
	MetaLogLevel      = "io.modelcontextprotocol/logLevel"
	MetaServerInfo    = "io.modelcontextprotocol/serverInfo"
	MetaSubscription  = "io.modelcontextprotocol/subscriptionId"
	MetaRelatedTask   = "io.modelcontextprotocol/related-task"
	MetaProgressToken = "progressToken"
)

// EndToEnd gives the part of a _meta that is passed from one hop to the next.
func EndToEnd(meta Object) Object {
	return meta.Without(MetaVersion, MetaClientInfo, MetaCapabilities, MetaLogLevel, MetaServerInfo,
		MetaSubscription, MetaRelatedTask, MetaProgressToken)
}

// SplitMeta takes _meta out of params or a result, and keeps its end-to-end part.
func SplitMeta(whole Object) (fields, meta Object) {
	return whole.Without("_meta"), EndToEnd(whole.Object("_meta"))
}

// JoinMeta gives params or a result with their _meta in its place, unless that is empty.
func JoinMeta(fields, meta Object) Object {
	if len(meta) == 0 {
		return fields
	}
	return fields.With("_meta", meta.Raw())
}
