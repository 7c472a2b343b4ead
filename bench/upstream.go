package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"mcpproxy/bench/peers/work"
)

// The sizes of the REST upstream's two orders.
const smallOrder, largeOrder = 1_000, 1_000_000

// order makes an order's JSON, of about size bytes.
func order(id string, size int) []byte {
	return encode(map[string]any{"order_id": id, "total_cents": 1250, "lines": records(size - 100)})
}

// xmlOrder makes an order with the lines whose JSON has about size bytes.
func xmlOrder(size int) []byte {
	document := []byte(`<?xml version="1.0"?><order xmlns="urn:shop">`)
	for _, r := range records(size) {
		document = fmt.Appendf(document, `<line id="%d"><name>%s</name><tag>%s</tag></line>`, r.ID, r.Name, strings.Join(r.Tags, "</tag><tag>"))
	}
	return append(document, "</order>"...)
}

// upstreams serves the REST API and a 2026-07-28 MCP server. Their answers are made in advance, as they share a core
// with the load.
func upstreams() http.Handler {
	mux := http.NewServeMux()
	for id, size := range map[string]int{"small": smallOrder, "large": largeOrder} {
		body := order(id, size)
		mux.HandleFunc("GET /orders/"+id, func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, body) })
		document := xmlOrder(size)
		mux.HandleFunc("GET /xml/"+id, func(w http.ResponseWriter, _ *http.Request) { write(w, http.StatusOK, "application/xml", document) })
	}
	mux.Handle("POST /mcp", mcpUpstream())
	return mux
}

func mcpUpstream() http.HandlerFunc {
	const (
		complete = `"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{"name":"backend","version":"1.0.0"}}`
		hints    = `"ttlMs":0,"cacheScope":"private",` + complete
	)
	hits := encode(work.Search(work.SearchArgs{Query: "mcp"}))
	results := map[string]string{
		"server/discover": `{"supportedVersions":["` + modernVersion + `"],"capabilities":{"tools":{}},` + hints + `}`,
		"tools/list":      `{"tools":[{"name":"search","inputSchema":` + work.SearchSchema + `}],` + hints + `}`,
		"tools/call": fmt.Sprintf(`{"content":[{"type":"text","text":%s}],"structuredContent":%s,%s}`,
			encode(string(hits)), hits, complete),
	}
	return func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments work.SearchArgs }
		}
		answer := func(status int, key, value string) {
			writeJSON(w, status, fmt.Appendf(nil, `{"jsonrpc":"2.0","id":%s,"%s":%s}`, m.ID, key, value))
		}
		switch err := json.NewDecoder(r.Body).Decode(&m); {
		case err != nil:
			http.Error(w, err.Error(), http.StatusBadRequest)
		case m.ID == nil:
			w.WriteHeader(http.StatusAccepted)
		case results[m.Method] == "":
			answer(http.StatusNotFound, "error", `{"code":-32601,"message":"no such method"}`)
		case m.Method == "tools/call" && m.Params.Arguments.Query != "mcp":
			answer(http.StatusOK, "error", `{"code":-32602,"message":"the query did not arrive"}`)
		default:
			answer(http.StatusOK, "result", results[m.Method])
		}
	}
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	write(w, status, "application/json", body)
}

func write(w http.ResponseWriter, status int, mediaType string, body []byte) {
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // the caller reports a broken answer
}
